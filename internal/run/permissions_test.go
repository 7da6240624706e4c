package run

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/stack"
)

var (
	viewerRights   = Rights{View: true}
	plannerRights  = Rights{View: true, Plan: true}
	approverRights = Rights{View: true, Plan: true, Approve: true}
)

// situation is a server's run in which prd waits for two approvals, and an approver who looks at it.
type situation struct {
	r      *Run
	prd    *Deployment
	person Person
	rights map[string]Rights
	facts  ServerFacts
}

func newSituation() *situation {
	now := time.Unix(1000, 0)
	prd := &Deployment{
		Name: "prd", Status: Waiting, Approval: stack.Approval{Required: 2, Timeout: time.Hour},
		Gate: Gate{Decision: GateWaiting, Digest: "d1", Deadline: now.Add(time.Hour)},
	}
	s := &situation{
		r:   &Run{ID: "r1", By: "starter", Request: Request{Kind: KindApply}, Trigger: Trigger{Kind: ByPush}, Deployments: []*Deployment{prd}},
		prd: prd, rights: map[string]Rights{"prd": approverRights}, facts: ServerFacts{Stack: "shop", Now: now},
	}
	s.person = Person{Name: "ann", Email: "ann@example.com", Rights: func(name string) Rights { return s.rights[name] }}
	return s
}

func (s *situation) planned(kind Kind) {
	s.r.Request.Kind = kind
	s.prd.Status = Planned
}

func (s *situation) approved(status Status) {
	s.prd.Status = status
	s.prd.Gate.Decision = GateApproved
	s.prd.Gate.Approvals = []Approval{{By: "bob", Digest: "d1"}}
}

func (s *situation) withOpenRun(kind Kind, deployment string, status Status) {
	s.planned(KindDriftCheck)
	other := &Run{ID: "r2", Request: Request{Kind: kind}, Deployments: []*Deployment{{Name: deployment, Status: status}}}
	s.facts.OpenRuns = []*Run{s.r, other}
}

func TestPermissions(t *testing.T) {
	no := ErrNotWaiting
	for _, c := range []struct {
		name                           string
		arrange                        func(*situation)
		approve, reject, apply, cancel error
	}{
		{"an approver", func(*situation) {}, nil, nil, no, nil},
		{"a planner", func(s *situation) { s.rights["prd"] = plannerRights }, ErrNoRole, ErrNoRole, no, nil},
		{"a viewer", func(s *situation) { s.rights["prd"] = viewerRights }, ErrNoRole, ErrNoRole, ErrNoRole, ErrNoRole},
		{"a run of the command line", func(s *situation) { s.r.Trigger = Trigger{} }, ErrLocalRun, ErrLocalRun, ErrLocalRun, ErrLocalRun},
		{"has voted", func(s *situation) { s.prd.Gate.Votes = []Approval{{By: "Ann", Digest: "d1"}} }, ErrVoted, nil, no, nil},
		{"started it", func(s *situation) { s.r.By = "ann" }, nil, nil, no, nil},
		{"an excluded author", func(s *situation) {
			s.prd.Approval.ExcludeAuthor = true
			s.prd.Authors = []string{"Ann@example.com"}
		}, ErrOwnRun, nil, no, nil},
		{"an author whom the server has excluded since the plan", func(s *situation) {
			s.r.By = "ann"
			s.facts.Oversight.ExcludeAuthor = true
		}, ErrOwnRun, nil, no, nil},
		{"past the deadline", func(s *situation) { s.facts.Now = s.prd.Gate.Deadline.Add(time.Second) }, no, no, no, no},
		{"approved, and waits for an earlier deployment", func(s *situation) { s.approved(Waiting) }, no, nil, no, nil},
		{"a planner during the apply", func(s *situation) {
			s.approved(Running)
			s.rights["prd"] = plannerRights
		}, ErrNoRole, ErrNoRole, no, ErrNoRole},
		{"applied", func(s *situation) { s.approved(Applied) }, no, no, no, no},
		{"only planned", func(s *situation) { s.planned(KindPlan) }, no, no, nil, nil},
		{"speculative", func(s *situation) { s.planned(KindSpeculative) }, no, no, no, nil},
		{"a hidden deployment is still planning", func(s *situation) {
			s.planned(KindPlan)
			s.r.Deployments = append(s.r.Deployments, &Deployment{Name: "hidden", Status: Running})
		}, no, no, no, ErrNoRole},
		{"drift", func(s *situation) {
			s.planned(KindDriftCheck)
			s.facts.LatestDrift = map[string]DriftCheck{"prd": {"r2", s.prd.DriftKey()}}
		}, no, no, nil, nil},
		{"a later check found other drift", func(s *situation) {
			s.planned(KindDriftCheck)
			s.facts.LatestDrift = map[string]DriftCheck{"prd": {"r2", "other"}}
		}, no, no, ErrOtherRun, nil},
		{"drift while an apply waits", func(s *situation) { s.withOpenRun(KindApply, "prd", Waiting) }, no, no, ErrOtherRun, nil},
		{"drift while an apply runs", func(s *situation) { s.withOpenRun(KindApply, "prd", Running) }, no, no, ErrOtherRun, nil},
		{"drift while a plan runs", func(s *situation) { s.withOpenRun(KindPlan, "prd", Running) }, no, no, nil, nil},
		{"drift while another deployment waits", func(s *situation) { s.withOpenRun(KindApply, "dev", Waiting) }, no, no, nil, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSituation()
			c.arrange(s)
			before := s.prd.Approval.ExcludeAuthor
			got := s.r.Permissions(s.person, s.facts)
			want := Permissions{{OpApprove, "prd", c.approve}, {OpReject, "prd", c.reject}, {OpApply, "prd", c.apply}, {OpCancel, "", c.cancel}}
			if len(got) != len(want) {
				t.Fatalf("got %v", got)
			}
			for _, p := range want {
				err := got.Check(p.Operation, p.Deployment)
				if !errors.Is(err, p.Refusal) {
					t.Errorf("%s: got %v, want %v", p.Operation, err, p.Refusal)
				}
				if err != nil && strings.Contains(err.Error(), "hidden") {
					t.Errorf("%s names a hidden deployment: %v", p.Operation, err)
				}
			}
			if s.prd.Approval.ExcludeAuthor != before {
				t.Error("the run was changed")
			}
		})
	}
}

func TestAnUnlistedOperationIsRefused(t *testing.T) {
	s := newSituation()
	s.r.Deployments = append(s.r.Deployments, &Deployment{Name: "hidden", Status: Waiting})
	for _, name := range []string{"hidden", "unknown", ""} {
		if err := s.r.Permissions(s.person, s.facts).Check(OpApprove, name); !errors.Is(err, ErrNoRole) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestAListAwaitsThoseWhoMayApprove(t *testing.T) {
	var awaited []string
	for name, arrange := range map[string]func(*situation){
		"approver": func(*situation) {},
		"starter":  func(s *situation) { s.r.By = "ann" },
		"planner":  func(s *situation) { s.rights["prd"] = plannerRights },
		"voter":    func(s *situation) { s.prd.Gate.Votes = []Approval{{By: "ANN", Digest: "d1"}} },
		"too late": func(s *situation) { s.approved(Waiting) },
		"excluded author": func(s *situation) {
			s.prd.Approval.ExcludeAuthor = true
			s.r.Trigger.Authors = []string{"ann@example.com"}
		},
		"author of another deployment": func(s *situation) {
			s.prd.Approval.ExcludeAuthor = true
			s.prd.Authors = []string{"bob@example.com"}
			s.r.Trigger.Authors = []string{"ann@example.com", "bob@example.com"}
		},
	} {
		s := newSituation()
		arrange(s)
		brief := s.r.Brief()
		got := brief.AwaitsVoteOf(brief.Deployments[0], s.person)
		if refusal := s.r.Permissions(s.person, s.facts).Check(OpApprove, "prd"); got != (refusal == nil) {
			t.Errorf("%s: awaited is %t, but the refusal is %v", name, got, refusal)
		}
		if got {
			awaited = append(awaited, name)
		}
	}
	slices.Sort(awaited)
	if want := []string{"approver", "author of another deployment", "starter"}; !slices.Equal(awaited, want) {
		t.Errorf("awaited: %q", awaited)
	}
}
