package run

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// made is a plan as the trial knows it. The rules below are written from docs/guides/approvals.md, and read nothing of the gate's.
type made struct {
	id                int
	action            change.Action
	level             change.Level
	preview, deferred bool
}

func (m made) real() bool { return !m.preview && m.action != "" }

func (m made) covers(now made) bool {
	sameChange := m.action == now.action || m.deferred && now.action == change.Create
	return m.id != 0 && sameChange && (now.level != change.Warn || m.level == change.Warn)
}

var allowedBy = map[stack.Auto][]change.Action{
	stack.AutoCreateOnly: {"", change.Create},
	stack.AutoNoDestroy:  {"", change.Create, change.Update, change.Import, change.Move},
	stack.AutoAll:        {"", change.Create, change.Update, change.Import, change.Move, change.Replace, change.Delete, change.Forget, change.Unknown},
}

// trial drives a run through anything that a pipeline, people and crashes can do to it.
type trial struct {
	t     *rapid.T
	r     *Run
	facts Facts
	own   *bool // what the stack's own rule says, if it has one

	plans, shown, ballot map[addr.Component]made // in hand; last approved by people; being voted on
	earlier              []made                  // applied before a replan
	voters               map[string]bool
	byRule, applied      map[int]bool
	denied               bool
	count                int
}

func (w *trial) d() *Deployment { return w.r.Deployments[0] }

func oneOf[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

// seldom avoids the ends of the range, which rapid favours.
func seldom(t *rapid.T, label string) bool { return rapid.IntRange(0, 15).Draw(t, label) == 5 }

func newTrial(t *rapid.T) *trial {
	d := &Deployment{Name: "prd", Status: Queued, Settings: "now", Scan: Scan{Status: oneOf(t, "scan", Skipped, Queued)}}
	d.Approval = stack.Approval{
		Auto: oneOf(t, "auto", stack.AutoNoDestroy, "none", stack.AutoCreateOnly, stack.AutoAll), Timeout: time.Hour,
		Required: rapid.IntRange(0, 3).Draw(t, "required"), ExcludeAuthor: rapid.Bool().Draw(t, "no author"),
	}
	if seldom(t, "protect") {
		d.Approval.Protect = []addr.Pattern{"thing.*"}
	}
	for i := range rapid.IntRange(1, 4).Draw(t, "components") {
		b := &Block{Addr: addr.Component(fmt.Sprint("c", i)), Status: Queued}
		for _, earlier := range d.Blocks {
			if rapid.Bool().Draw(t, "edge") {
				b.Needs = append(b.Needs, earlier.Addr)
			}
		}
		d.Blocks = append(d.Blocks, b)
	}
	kind := KindApply
	if seldom(t, "plan only") {
		kind = KindPlan
	}
	if seldom(t, "speculative") {
		kind = KindSpeculative
	}
	r := &Run{By: "author", Request: Request{Kind: kind}, Deployments: []*Deployment{d}}
	if seldom(t, "targeted") {
		r.Request.Targets = []string{"thing.x"}
	}
	w := &trial{t: t, r: r, plans: map[addr.Component]made{}, byRule: map[int]bool{}, applied: map[int]bool{}}
	w.facts = Facts{
		LastSettings: oneOf(t, "settings", "now", "now", "now", "now", "other", ""), Interrupted: seldom(t, "interrupted"), Outdated: seldom(t, "outdated"),
		Rule:    oneOf(t, "flag", "", "", "", stack.AutoNoDestroy, stack.AutoCreateOnly),
		Ceiling: oneOf(t, "ceiling", "", "", stack.AutoAll, stack.AutoNoDestroy, stack.AutoCreateOnly, "none", "invented"),
	}
	if seldom(t, "own rule") {
		w.own = new(rapid.Bool().Draw(t, "passes"))
		w.facts.Rules = &stack.Rules{Approve: func(stack.RuleContext) (stack.Verdict, diag.List) {
			return stack.Verdict{Passed: *w.own, Rule: "own"}, nil
		}}
	}
	return w
}

func (w *trial) all() []made { return slices.AppendSeq(slices.Clone(w.earlier), maps.Values(w.plans)) }

func (w *trial) ruleApproves() bool {
	f := w.facts
	allows := func(auto stack.Auto) bool {
		return allowedBy[auto] != nil && all(w.all(), func(m made) bool { return slices.Contains(allowedBy[auto], m.action) })
	}
	passes := allows(w.d().Approval.Auto)
	if f.Rule != "" {
		passes = allows(f.Rule)
	} else if w.own != nil {
		passes = *w.own
	}
	return passes && (f.Ceiling == "" || allows(f.Ceiling)) && !f.Interrupted && !f.Outdated && len(w.r.Request.Targets) == 0 &&
		(f.LastSettings == "now" || f.LastSettings == "" && allows(stack.AutoNoDestroy)) &&
		all(w.all(), func(m made) bool { return m.level != change.Warn })
}

// tally counts a vote that the run has accepted.
func (w *trial) tally(by string) {
	if !maps.Equal(w.ballot, w.plans) {
		w.ballot, w.voters = maps.Clone(w.plans), map[string]bool{}
	}
	by = strings.ToLower(by)
	if by != "author" || !w.d().Approval.ExcludeAuthor {
		w.voters[by] = true
	}
	if len(w.voters) >= max(1, w.d().Approval.Required) {
		w.shown = w.ballot
	}
}

func (w *trial) someone() Actor {
	return Actor{By: oneOf(w.t, "who", "first", "second", "third", "FIRST", "Author"), At: person.At}
}

func (w *trial) plan(c addr.Component) {
	w.count++
	u, old := w.d().Unit(c), w.plans[c]
	m := made{id: w.count, preview: u.Preview, deferred: u.Preview && rapid.Bool().Draw(w.t, "defers")}
	res := PlanResult{Values: source.Hash(fmt.Sprint(m.id))}
	switch {
	case seldom(w.t, "plan fails"):
		res.Diagnostics, m.deferred = diag.List{diag.Errorf("failed", "")}, false
	case m.deferred:
		res.Deferred = "not yet"
	default:
		m.action = oneOf(w.t, "action", append([]change.Action{change.Create, old.action, old.action}, allowedBy[stack.AutoAll]...)...)
		if seldom(w.t, "finding") {
			m.level = oneOf(w.t, "level", change.Warn, change.Deny, change.Note)
			u.Checks.Findings = []change.Finding{{ID: string(c), Level: m.level}}
		}
		res.Plan = &Plan{JSON: source.Hash(fmt.Sprint(m.id)), Summary: summaryOf(m.action)}
		if u.Shown != nil && !w.shown[c].covers(made{action: m.action}) {
			res.Uncovered = []string{"it differs"}
		}
	}
	w.plans[c] = m
	w.d().Planned(c, res)
}

func (w *trial) gate() {
	d, facts, a := w.d(), w.facts, w.someone()
	if seldom(w.t, "in advance") {
		facts.Advance = &Approval{Advance: true}
	}
	w.denied = w.denied || slices.ContainsFunc(w.all(), func(m made) bool {
		return m.level == change.Deny || len(d.Approval.Protect) > 0 && !slices.Contains(allowedBy[stack.AutoNoDestroy], m.action)
	})
	approves := w.ruleApproves()
	for _, m := range w.plans {
		w.byRule[m.id] = w.byRule[m.id] || approves
	}
	if w.r.Decide(d, facts, a) {
		w.tally(a.By)
	}
	if w.denied && d.Status != Blocked && d.Status != Failed {
		w.t.Fatalf("a denial leaves the deployment %s", d.Status)
	}
}

func (w *trial) checkApply(c addr.Component) {
	switch m := w.plans[c]; {
	case !w.r.Request.Kind.Applies():
		w.t.Fatal("a run that only plans is applied")
	case w.denied || m.level == change.Deny:
		w.t.Fatal("a denied run is applied")
	case !m.real() || w.applied[m.id]:
		w.t.Fatalf("%+v is a preview, is empty or was applied before", m)
	case !w.byRule[m.id] && !w.shown[c].covers(m):
		w.t.Fatalf("%+v is approved by no rule, and people approved %+v", m, w.shown[c])
	default:
		w.applied[m.id] = true
	}
}

func (w *trial) finish(step Step) {
	switch d := w.d(); step.Kind {
	case StepScan:
		var checks map[string]change.Checks
		w.denied = seldom(w.t, "scan denies")
		if w.denied {
			checks = map[string]change.Checks{"module": {Findings: []change.Finding{{ID: "scan", Level: change.Deny}}}}
		}
		w.r.Scanned(d, checks, nil, person)
	case StepExpand:
		d.Expanded(step.Component, []*Unit{{Addr: step.Component}}, "", nil)
	case StepPlan:
		w.plan(step.Component)
	case StepGate:
		w.gate()
	case StepBegin:
		w.r.Began(d, map[bool]string{true: "it comes after dev"}[seldom(w.t, "held")])
	case StepApply:
		w.r.Applied(d, step.Component, ApplyResult{Status: oneOf(w.t, "result", Applied, Applied, Applied, Applied, Applied, Failed, Interrupted, Stale)}, person)
	case StepFinish:
		before := d.Replans
		w.r.Finished(d, rapid.Bool().Draw(w.t, "replan"), nil, person)
		if d.Replans > before {
			w.earlier = slices.DeleteFunc(w.all(), func(m made) bool { return !w.applied[m.id] })
			w.plans, w.shown = map[addr.Component]made{}, nil
		}
	}
}

// crash loses the steps under way, and all of the run that is not stored.
func (w *trial) crash() {
	stored, err := json.Marshal(w.r)
	w.r = new(Run)
	if err != nil || json.Unmarshal(stored, w.r) != nil {
		w.t.Fatal("the run cannot be stored", err)
	}
	if d := w.d(); rapid.Bool().Draw(w.t, "on a server") && w.r.Retry(d, true, person) {
		if d.Status == Queued { // the next worker sets it up again
			for _, b := range d.Blocks {
				*b = Block{Addr: b.Addr, Needs: b.Needs, Status: Queued}
			}
			d.Scan.Status, w.denied = Queued, false
			clear(w.plans)
		}
		return
	}
	w.r.Halt(w.r.Deployments, "it died", true, person)
}

// decide is what people do to a run that waits. It reports false once they have left it for good.
func (w *trial) decide() bool {
	d, a := w.d(), w.someone()
	switch {
	case seldom(w.t, "gives up"):
		if rapid.Bool().Draw(w.t, "rejects") {
			_ = w.r.Reject(d, "", a)
		} else {
			w.r.Expire(Actor{At: a.At.Add(2 * time.Hour)})
		}
		return false
	case d.Status == Planned || d.Gate.Decision == GateApproved || seldom(w.t, "resumes"):
		w.r.Resume(d, a)
		return w.r.Request.Kind.CanApply()
	case seldom(w.t, "wrong digest"):
		if w.r.Approve(d, "another", "", a) == nil {
			w.t.Fatal("an approval of another digest is accepted")
		}
	case w.r.Approve(d, d.Gate.Digest, "", a) == nil:
		w.tally(a.By)
	}
	return true
}

func (w *trial) play() {
	const mostSteps, patience = 400, 30 // between two decisions; decisions in all
	var started []Step
	for steps, decisions := 0, 0; ; steps++ {
		for _, step := range w.r.Ready() {
			if step.Kind == StepApply {
				w.checkApply(step.Component)
			}
			w.r.Start(step)
			started = append(started, step)
		}
		switch status := w.d().Status; {
		case steps > mostSteps:
			w.t.Fatal("the run does not end")
		case len(started) > 0 && seldom(w.t, "falters") && rapid.Bool().Draw(w.t, "crashes"):
			w.crash()
			started = nil
		case len(started) > 0:
			i := rapid.IntRange(0, len(started)-1).Draw(w.t, "next")
			w.finish(started[i])
			started = slices.Delete(started, i, i+1)
		case status.Active():
			w.t.Fatalf("the run is %s, and has no step", status)
		case status != Waiting && status != Planned || decisions == patience || !w.decide():
			return
		default:
			steps, decisions = 0, decisions+1
		}
	}
}

func TestOnlyWhatARuleOrEnoughPeopleApprovedIsApplied(t *testing.T) {
	applies := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			w := newTrial(t)
			w.play()
			if steps := w.r.Ready(); len(steps) > 0 {
				t.Fatalf("a run that has ended has steps: %v", steps)
			}
			if w.d().Status == Applied && slices.ContainsFunc(w.all(), func(m made) bool { return m.action != "" && !w.applied[m.id] }) {
				t.Fatalf("the run is applied, but not all of %+v", w.all())
			}
			applies += len(w.applied)
		}
	})
	if applies == 0 {
		t.Error("no trial reached an apply")
	}
}
