package run

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

func named(by string) Actor { return Actor{By: by, Email: by + "@example.com", At: person.At} }

func waitingFor(required int) (*Run, *Deployment) {
	r, d := atGate(stack.AutoNone, change.Create)
	r.By, r.Trigger.Authors, d.Approval.Required = "starter", []string{"Writer@example.com"}, required
	r.Decide(d, Facts{}, person)
	return r, d
}

func TestWhoseVotesCount(t *testing.T) {
	for name, c := range map[string]struct {
		required int
		exclude  bool
		voters   []string
		last     error
		votes    int
		status   Status
	}{
		"one of one":         {1, false, []string{"a"}, nil, 1, Running},
		"an unset number":    {0, false, []string{"a"}, nil, 1, Running},
		"two of three":       {3, false, []string{"a", "b"}, nil, 2, Waiting},
		"three of three":     {3, false, []string{"a", "b", "c"}, nil, 3, Running},
		"one person twice":   {2, false, []string{"a", "A"}, ErrVoted, 1, Waiting},
		"one too many":       {2, false, []string{"a", "b", "c"}, ErrNotWaiting, 2, Running},
		"authors, allowed":   {2, false, []string{"starter", "writer"}, nil, 2, Running},
		"who started it":     {1, true, []string{"STARTER"}, ErrOwnRun, 0, Waiting},
		"who wrote a commit": {2, true, []string{"a", "writer"}, ErrOwnRun, 1, Waiting},
		"others":             {2, true, []string{"a", "b"}, nil, 2, Running},
	} {
		r, d := waitingFor(c.required)
		d.Approval.ExcludeAuthor = c.exclude
		var err error
		for _, by := range c.voters {
			err = r.Approve(d, d.Gate.Digest, "", named(by))
		}
		if !errors.Is(err, c.last) || len(d.Votes()) != c.votes || d.Status != c.status {
			t.Errorf("%s: %v, %d votes, %s", name, err, len(d.Votes()), d.Status)
		}
		u, approved := d.Units[0], c.status == Running
		if u.Cleared != approved || (u.Shown != nil) != approved || d.approvedByPerson() != approved {
			t.Errorf("%s: cleared %t, shown %v, approved %t", name, u.Cleared, u.Shown, d.approvedByPerson())
		}
	}
}

func TestRefusalsStayDiagnostics(t *testing.T) {
	r, d := waitingFor(1)
	err := r.Approve(d, "another", "", person)
	if got := diag.From(err); !errors.Is(err, ErrDigest) || errors.Is(err, ErrNotWaiting) || len(got) != 1 ||
		got[0].Summary != "That digest is not the one waiting" || !strings.Contains(got[0].Detail, d.Gate.Digest) {
		t.Errorf("got %#v", got)
	}
}

func TestAVoteIsNoApproval(t *testing.T) {
	voted := func() (*Run, *Deployment) {
		r, d := waitingFor(2)
		if err := r.Approve(d, "", "", named("a")); err != nil {
			t.Fatal(err)
		}
		return r, d
	}
	r, d := voted()
	r.Resume(d, person)
	r.Decide(d, Facts{}, person)
	if d.Status != Waiting || len(d.Votes()) != 1 {
		t.Errorf("back at the gate it is %s with %d votes", d.Status, len(d.Votes()))
	}
	if slices.ContainsFunc(r.TakeEvents(), func(e Event) bool { return e.Action == ActionApproved }) {
		t.Error("the audit record has an approval")
	}

	r, d = voted()
	d.Units[0].Plan.File = "newer"
	r.Decide(d, Facts{}, person)
	if err := r.Approve(d, "", "", named("b")); err != nil || d.Status != Waiting || len(d.Votes()) != 1 {
		t.Errorf("with a vote for an older digest: %v, %s, %d votes", err, d.Status, len(d.Votes()))
	}

	r, d = voted()
	if err := r.Reject(d, "", named("b")); err != nil || d.Status != Rejected || d.Units[0].Summary().Resources[0].Outcome != "" {
		t.Errorf("after one rejection: %v, %s, %v", err, d.Status, d.Units[0].Summary())
	}
}

func TestAnApprovalInAdvanceIsAtMostOneVote(t *testing.T) {
	for by, votes := range map[string]int{"a": 1, "starter": 0} {
		r, d := waitingFor(2)
		d.Approval.ExcludeAuthor = true
		for range 2 {
			r.Resume(d, person)
			r.Decide(d, Facts{Advance: &Approval{Advance: true}}, named(by))
		}
		if d.Status != Waiting || len(d.Votes()) != votes {
			t.Errorf("%s: %s with %d votes", by, d.Status, len(d.Votes()))
		}
	}
}

func TestARuleNeedsNoVotes(t *testing.T) {
	r, d := atGate(stack.AutoAll, change.Create)
	d.Approval.Required, d.Approval.ExcludeAuthor = 3, true
	r.Decide(d, Facts{}, person)
	if d.Gate.Decision != GateApproved || len(d.Votes()) != 0 {
		t.Errorf("%s with %d votes", d.Gate.Decision, len(d.Votes()))
	}
}

func TestASpeculativeRunIsNeverCleared(t *testing.T) {
	r, d := atGate(stack.AutoAll, change.Create)
	r.Request.Kind = KindSpeculative
	r.Decide(d, Facts{Advance: &Approval{Advance: true}}, person)
	r.Resume(d, person)
	if err := r.Approve(d, "", "", person); !errors.Is(err, ErrNotWaiting) || d.Status != Planned || d.Units[0].Cleared {
		t.Errorf("%v, %s, cleared %t", err, d.Status, d.Units[0].Cleared)
	}
}
