package run

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

var person = Actor{By: "tester", At: time.Unix(1000, 0)}

// behaviour is what one component of a made-up stack does when its steps run.
type behaviour struct {
	preview, final change.Action // "" changes nothing
	defers, fails  bool
}

func summaryOf(action change.Action) change.Summary {
	if action == "" {
		return change.Summary{}
	}
	return change.Summary{Resources: []change.Resource{{Address: "thing.x", Action: action}}}
}

// world plays the pipeline's part, and checks each apply against what has been approved.
type world struct {
	t       *rapid.T
	r       *Run
	d       *Deployment
	does    map[addr.Component]behaviour
	seen    map[addr.Component]change.Action // what the last person to approve was shown; Create for a deferred unit
	applied []addr.Component
	plans   int
}

func newWorld(t *rapid.T) *world {
	d := &Deployment{Name: "prd", Status: Queued, Scan: Scan{Status: Skipped}, Approval: stack.Approval{Auto: stack.AutoNoDestroy, Timeout: time.Hour}}
	w := &world{t: t, d: d, r: &Run{Request: Request{Kind: KindApply}, Deployments: []*Deployment{d}}, does: map[addr.Component]behaviour{}}
	actions := rapid.SampledFrom([]change.Action{"", change.Create, change.Update, change.Replace, change.Delete, change.Unknown})
	rarely := rapid.SampledFrom([]bool{false, false, false, true})
	for i := range rapid.IntRange(1, 6).Draw(t, "components") {
		b := &Block{Addr: addr.Component(fmt.Sprint("c", i)), Status: Queued}
		for _, earlier := range d.Blocks {
			if rapid.Bool().Draw(t, "edge") {
				b.Needs = append(b.Needs, earlier.Addr)
			}
		}
		d.Blocks = append(d.Blocks, b)
		w.does[b.Addr] = behaviour{actions.Draw(t, "preview"), actions.Draw(t, "final"), rarely.Draw(t, "defers"), rarely.Draw(t, "fails")}
	}
	return w
}

// drive starts every ready step, and finishes them in a random order.
func (w *world) drive() {
	var started []Step
	for {
		for _, step := range w.r.Ready() {
			w.r.Start(step)
			started = append(started, step)
		}
		if len(started) == 0 {
			return
		}
		i := rapid.IntRange(0, len(started)-1).Draw(w.t, "next")
		w.finish(started[i])
		started = slices.Delete(started, i, i+1)
	}
}

func (w *world) finish(step Step) {
	c, does := step.Component, w.does[step.Component]
	switch step.Kind {
	case StepExpand:
		w.d.Expanded(c, []*Unit{{Addr: c}}, "", nil)
	case StepPlan:
		w.plans++
		res := PlanResult{Plan: &Plan{JSON: source.Hash(fmt.Sprint(w.plans)), Summary: summaryOf(does.final)}}
		switch u := w.d.Unit(c); {
		case u.Preview && does.defers:
			res = PlanResult{Deferred: "not yet"}
		case u.Preview:
			res.Plan.Summary = summaryOf(does.preview)
		case u.Shown != nil && w.seen[c] != does.final:
			res.Uncovered = []string{"it differs"}
		}
		w.d.Planned(c, res)
	case StepGate:
		w.r.Decide(w.d, Facts{LastSettings: "known"}, person)
	case StepBegin:
		w.r.Began(w.d, "")
	case StepApply:
		w.checkApply(c)
		res := ApplyResult{Status: Applied}
		w.applied = append(w.applied, c)
		if does.fails {
			res = ApplyResult{Status: Failed, Diagnostics: diag.List{diag.Errorf("failed", "")}}
		}
		w.r.Applied(w.d, c, res, person)
	default:
		w.r.Finished(w.d, false, nil, person)
	}
}

func (w *world) checkApply(c addr.Component) {
	action := w.does[c].final
	switch {
	case w.d.Unit(c).Preview:
		w.t.Fatalf("a preview of %s is applied", c)
	case slices.Contains(w.applied, c):
		w.t.Fatalf("%s is applied twice", c)
	case action.Destroys() && w.seen[c] != action:
		w.t.Fatalf("%s does a %s that no person was shown", c, action)
	}
	for _, up := range w.d.Upstream(c) {
		if !w.d.Unit(up).upToDate() {
			w.t.Fatalf("%s is applied before %s has settled", c, up)
		}
	}
}

func (w *world) approve() {
	w.seen = map[addr.Component]change.Action{}
	for _, u := range w.d.Units {
		if u.Status == Deferred {
			w.seen[u.Addr] = change.Create
		}
		for _, res := range u.Summary().Resources {
			w.seen[u.Addr] = res.Action
		}
	}
	if err := w.r.Approve(w.d, w.d.Gate.Digest, "", person); err != nil {
		w.t.Fatal(err)
	}
}

func TestAnyStackEndsAndAppliesOnlyWhatWasApproved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.d.Settings = "known"
		for approvals := 0; ; approvals++ {
			w.drive()
			if w.d.Status != Waiting {
				break
			}
			if approvals > len(w.d.Blocks) {
				t.Fatal("it keeps returning to the gate")
			}
			w.approve()
		}
		// A failure stops what depends on it, and nothing else.
		want := NoChanges
		for _, b := range w.d.Blocks {
			does := w.does[b.Addr]
			reached := !slices.ContainsFunc(w.d.Upstream(b.Addr), func(up addr.Component) bool { return w.does[up].fails && w.does[up].final != "" })
			if got := slices.Contains(w.applied, b.Addr); got != (reached && does.final != "") {
				t.Fatalf("%s applied: %t", b.Addr, got)
			}
			switch {
			case !reached || does.final == "":
			case does.fails:
				want = Failed
			case want != Failed:
				want = Applied
			}
		}
		if w.d.Status != want {
			t.Fatalf("it ends %s, want %s", w.d.Status, want)
		}
	})
}
