package run

import (
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

func atGate(auto stack.Auto, action change.Action) (*Run, *Deployment) {
	d := &Deployment{
		Name: "prd", Status: Running, Settings: "today", Approval: stack.Approval{Auto: auto, Timeout: time.Hour},
		Units: []*Unit{{Addr: addr.Main, Status: Planned, Plan: &Plan{Summary: summaryOf(action)}}},
	}
	return &Run{Request: Request{Kind: KindApply}, Deployments: []*Deployment{d}}, d
}

func TestWhatEachRuleApproves(t *testing.T) {
	for action, strictest := range map[change.Action]int{
		change.Create: 1, change.Update: 2, change.Import: 2, change.Move: 2,
		change.Delete: 3, change.Replace: 3, change.Forget: 3, change.Invoke: 3, change.Unknown: 3, "transmute": 3,
	} {
		for i, auto := range []stack.Auto{stack.AutoNone, stack.AutoCreateOnly, stack.AutoNoDestroy, stack.AutoAll} {
			r, d := atGate(auto, action)
			r.Decide(d, Facts{LastSettings: "today"}, person)
			if got := d.Gate.Decision == GateApproved; got != (i >= strictest) || got != d.Units[0].Cleared {
				t.Errorf("%s under %s: %s", action, auto, d.Gate.Decision)
			}
		}
	}
}

func TestAStacksOwnRuleApprovesNoAction(t *testing.T) {
	rules := &stack.Rules{Approve: func(stack.RuleContext) (stack.Verdict, diag.List) {
		return stack.Verdict{Passed: true, Rule: "safe"}, nil
	}}
	for action, want := range map[change.Action]Decision{change.Create: GateApproved, change.Invoke: GateWaiting} {
		r, d := atGate(stack.AutoNone, action)
		r.Decide(d, Facts{LastSettings: "today", Rules: rules}, person)
		if d.Gate.Decision != want {
			t.Errorf("%s: %s", action, d.Gate.Decision)
		}
	}
}

func TestWhatOverridesARule(t *testing.T) {
	finding := func(level change.Level) func(*Run, *Deployment, *Facts) {
		return func(_ *Run, d *Deployment, _ *Facts) { d.Units[0].Checks.Findings = []change.Finding{{Level: level}} }
	}
	for name, c := range map[string]struct {
		set                  func(*Run, *Deployment, *Facts)
		alone, withAnAdvance Status
	}{
		"a note":             {finding(change.Note), Running, Running},
		"a warning":          {finding(change.Warn), Waiting, Running},
		"a denial":           {finding(change.Deny), Blocked, Blocked},
		"protect":            {func(_ *Run, d *Deployment, _ *Facts) { d.Approval.Protect = []addr.Pattern{"thing.*"} }, Blocked, Blocked},
		"a target":           {func(r *Run, _ *Deployment, _ *Facts) { r.Request.Targets = []string{"thing.x"} }, Waiting, Running},
		"an interruption":    {func(_ *Run, _ *Deployment, f *Facts) { f.Interrupted = true }, Waiting, Running},
		"other settings":     {func(_ *Run, _ *Deployment, f *Facts) { f.LastSettings = "yesterday" }, Waiting, Running},
		"no settings":        {func(_ *Run, _ *Deployment, f *Facts) { f.LastSettings = "" }, Waiting, Running},
		"outdated settings":  {func(_ *Run, _ *Deployment, f *Facts) { f.Outdated = true }, Waiting, Running},
		"a scan that failed": {func(_ *Run, d *Deployment, _ *Facts) { d.Diagnostics = diag.List{diag.Errorf("crash", "")} }, Failed, Failed},
		"a rule that errs": {func(_ *Run, _ *Deployment, f *Facts) {
			f.Rules = &stack.Rules{Approve: func(stack.RuleContext) (stack.Verdict, diag.List) {
				return stack.Verdict{Passed: true, Rule: "r"}, diag.List{diag.Errorf("no such key", "")}
			}}
		}, Waiting, Running},
	} {
		for advance, want := range map[*Approval]Status{nil: c.alone, {Advance: true}: c.withAnAdvance} {
			r, d := atGate(stack.AutoAll, change.Delete)
			facts := Facts{LastSettings: "today", Advance: advance}
			c.set(r, d, &facts)
			r.Decide(d, facts, person)
			if d.Status != want || d.Units[0].Cleared != (want == Running) {
				t.Errorf("%s, approved in advance %t: %s, want %s", name, advance != nil, d.Status, want)
			}
		}
	}
}

func TestAnApprovalOfAFileHoldsOnlyForItsDigest(t *testing.T) {
	r, d := atGate(stack.AutoNone, change.Create)
	r.Decide(d, Facts{Advance: &Approval{Digest: "another"}}, person)
	if d.Status != Waiting {
		t.Fatalf("it is %s", d.Status)
	}
	r.Resume(d, person)
	r.Decide(d, Facts{Advance: &Approval{Digest: d.Gate.Digest}}, person)
	if d.Gate.Decision != GateApproved {
		t.Errorf("the decision is %s", d.Gate.Decision)
	}
}

func TestTheDigestCoversAllThatIsApplied(t *testing.T) {
	digests := map[string]string{}
	for name, edit := range map[string]func(*Unit){
		"nothing": func(*Unit) {}, "file": func(u *Unit) { u.Plan.File = "x" }, "values": func(u *Unit) { u.Values = "x" },
		"state": func(u *Unit) { u.Plan.State = "x" }, "providers": func(u *Unit) { u.Plan.LockFile = "x" },
		"source": func(u *Unit) { u.Plan.Snapshot = "x" },
	} {
		r, d := atGate(stack.AutoNone, change.Create)
		edit(d.Units[0])
		r.Decide(d, Facts{}, person)
		if other, taken := digests[d.Gate.Digest]; taken {
			t.Errorf("changing %s and %s give one digest", name, other)
		}
		digests[d.Gate.Digest] = name
	}
}
