package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

const editsGate = "this change edits the gate's settings or policies, so those of its base were used instead"

// byRule returns the rule that approves all the run's changes so far, or else why a person must.
func (r *Run) byRule(d *Deployment, f Facts) (rule string, objections []string) {
	objections = slices.Concat(d.Holds, f.Holds, d.stateHolds(f))
	for _, w := range atLevel(d.findingsAtGate(), change.Warn) {
		objections = append(objections, describe(w))
	}
	if d.ChangesOutputs() {
		for _, reader := range d.ReadersLeftOut {
			objections = append(objections, reader+" reads its outputs, and has no preview because -d leaves it out")
		}
	}
	if len(r.Request.Targets) > 0 {
		objections = append(objections, "no rule approves a targeted run")
	}
	if r.Request.Commit != "" && r.Trigger.Kind != "" {
		objections = append(objections, "on a server, no rule approves a run of a chosen commit")
	}
	if d.Uploaded {
		objections = append(objections, "no rule approves uploaded files")
	}
	if f.Interrupted {
		objections = append(objections, "the last apply was interrupted, so check the plan against the real world")
	}
	if f.LastSettings != "" && f.LastSettings != d.Settings {
		objections = append(objections, "the gate's settings or policies differ from the last applied ones")
	}
	if f.Outdated {
		objections = append(objections, "the gate's settings or policies have changed since the plan")
	}
	if d.EditsGate {
		objections = append(objections, editsGate)
	}
	if d.From != nil && d.From.Unfinished {
		objections = append(objections, "the last apply is not recorded as complete, so the plan may do more than correct drift")
	}
	verdict := d.capped(d.verdict(f), f.Ceiling)
	// There are resources to destroy, so something was applied under settings that are not known here.
	if f.LastSettings == "" && d.Counts().Destroys() > 0 && verdict.Passed && len(objections) == 0 {
		objections = append(objections, "the gate's settings at the last apply are not on record, so no rule approves a destroy")
	}
	if verdict.Passed && len(objections) == 0 {
		return verdict.Rule, nil
	}
	return "", append(objections, verdict.Reasons...)
}

// stateHolds returns the reasons why a person must approve that come from the states that the plans were made from.
func (d *Deployment) stateHolds(f Facts) (holds []string) {
	add := func(hold string) {
		if !slices.Contains(holds, hold) {
			holds = append(holds, hold)
		}
	}
	for _, u := range d.Units {
		if u.Plan == nil || u.Status == Applied {
			continue
		}
		for _, hold := range u.Plan.Holds {
			add(hold)
		}
		switch {
		case u.Location != "" && u.Plan.Existing && f.LastSettings == "":
			add("the state exists, but the settings of its last apply are not on record")
		case u.Plan.Foreign:
			add("the state has been changed since the last apply on record, so this configuration may undo someone else's work")
		}
	}
	return holds
}

func (d *Deployment) verdict(f Facts) stack.Verdict {
	if f.Rule != "" {
		return d.builtIn(f.Rule, "--auto-approve="+string(f.Rule))
	}
	if f.Rules == nil || f.Rules.Approve == nil {
		return d.builtIn(d.Approval.Auto, fmt.Sprintf("approval.auto = %q", d.Approval.Auto))
	}
	verdict, diags := f.Rules.Approve(d.RuleContext(stack.Planning))
	for _, e := range diags.Only(diag.Error) {
		verdict.Passed, verdict.Reasons = false, append(verdict.Reasons, "a rule could not be evaluated: "+e.Error())
	}
	if verdict.Passed && d.Counts().Invoke > 0 {
		return stack.Verdict{Reasons: []string{"the plan invokes an action, which " + verdict.Rule + " cannot see"}}
	}
	if verdict.Passed {
		verdict.Reasons = nil
	}
	return verdict
}

func (d *Deployment) builtIn(auto stack.Auto, name string) stack.Verdict {
	var allows func(change.Resource) bool
	switch auto {
	case stack.AutoAll:
		allows = func(change.Resource) bool { return true }
	case stack.AutoNoDestroy:
		allows = func(res change.Resource) bool { return res.Action.Harmless() }
	case stack.AutoCreateOnly:
		allows = func(res change.Resource) bool { return res.Action == change.Create && res.Previous == "" }
	default:
		return stack.Verdict{Reasons: []string{"no rule approves changes here (" + name + ")"}}
	}
	var refused []string
	for _, u := range d.AllUnits() {
		for _, res := range u.Summary().Resources {
			if !allows(res) {
				refused = append(refused, fmt.Sprintf("%s %s", res.Action, qualified(u.Addr, res.Address)))
			}
		}
		if auto == stack.AutoCreateOnly {
			for _, address := range u.Summary().Drifted {
				refused = append(refused, "refresh "+qualified(u.Addr, address))
			}
		}
	}
	const named = 5
	if len(refused) > named {
		refused = append(refused[:named], fmt.Sprintf("and %d more", len(refused)-named))
	}
	if len(refused) > 0 {
		return stack.Verdict{Reasons: []string{name + " does not allow: " + strings.Join(refused, ", ")}}
	}
	return stack.Verdict{Passed: true, Rule: name}
}

func qualified(c addr.Component, address string) string {
	if c == addr.Main {
		return address
	}
	return fmt.Sprintf("%s in %s", address, c)
}

// RuleContext describes all the run's changes so far to a stack's own rules.
func (d *Deployment) RuleContext(operation stack.Phase) stack.RuleContext {
	ctx := stack.RuleContext{
		Operation: operation, Mode: d.Mode, Replans: d.Replans, Applyable: true,
		Diagnostics: slices.Clone(d.Diagnostics), Changes: map[addr.Component]stack.Tally{},
	}
	for _, u := range d.AllUnits() {
		c, t := u.Summary().Counts(), ctx.Changes[u.Addr]
		t.Add += c.Create + c.Replace
		t.Change += c.Update
		t.Remove += c.Destroys()
		t.Import += c.Import
		t.Move += c.Move
		t.Forget += c.Forget
		if u.Status == Deferred {
			t.Defer++
		} else {
			t.Defer += len(u.StillDeferred())
		}
		ctx.Changes[u.Addr] = t
		ctx.Diagnostics = append(ctx.Diagnostics, u.Diagnostics...)
	}
	for _, b := range d.Blocks {
		if b.Status == Deferred {
			ctx.Changes[b.Addr] = stack.Tally{Defer: 1}
		}
	}
	ctx.Success = !ctx.Diagnostics.HasErrors()
	return ctx
}
