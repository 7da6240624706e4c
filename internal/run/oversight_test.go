package run

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

func TestNoRuleApprovesBeyondTheCeiling(t *testing.T) {
	anything := &stack.Rules{Approve: func(stack.RuleContext) (stack.Verdict, diag.List) {
		return stack.Verdict{Passed: true, Rule: "anything"}, nil
	}}
	for rule, facts := range map[string]Facts{"auto": {}, "a flag": {Rule: stack.AutoAll}, "a stack's own": {Rules: anything}} {
		for action, least := range map[change.Action]int{change.Create: 2, change.Update: 3, change.Delete: 4} {
			for i, ceiling := range []stack.Auto{"misspelt", stack.AutoNone, stack.AutoCreateOnly, stack.AutoNoDestroy, stack.AutoAll, ""} {
				r, d := atGate(stack.AutoAll, action)
				facts.LastSettings, facts.Ceiling = "today", ceiling
				r.Decide(d, facts, person)
				if held := i < least; held != (d.Status == Waiting) || held != strings.Contains(d.Gate.Reasons[0], "the server's ceiling") {
					t.Errorf("%s, %s under %q: %s, %q", rule, action, ceiling, d.Status, d.Gate.Reasons)
				}
			}
		}
	}
	r, d := atGate(stack.AutoNone, change.Create)
	r.Decide(d, Facts{Ceiling: stack.AutoAll}, person)
	if d.Status != Waiting {
		t.Error("the ceiling approved by itself")
	}
}

func TestTightenNeverLoosens(t *testing.T) {
	for _, c := range []struct {
		o          Oversight
		have, want stack.Approval
	}{
		{Oversight{}, stack.Approval{Required: 2, ExcludeAuthor: true}, stack.Approval{Required: 2, ExcludeAuthor: true}},
		{Oversight{Required: 2}, stack.Approval{Required: 3}, stack.Approval{Required: 3}},
		{Oversight{Required: 2, ExcludeAuthor: true}, stack.Approval{Required: 1}, stack.Approval{Required: 2, ExcludeAuthor: true}},
	} {
		c.o.Tighten(&c.have)
		if c.have.Required != c.want.Required || c.have.ExcludeAuthor != c.want.ExcludeAuthor {
			t.Errorf("%+v gives %+v", c.o, c.have)
		}
	}
}

func TestALoweredCeilingWithdrawsARulesUnusedApproval(t *testing.T) {
	for ceiling, withdrawn := range map[stack.Auto]bool{"": false, stack.AutoAll: false, stack.AutoNoDestroy: true} {
		r, d := atGate(stack.AutoAll, change.Delete)
		r.Decide(d, Facts{LastSettings: "today"}, person)
		if got := r.Recount(d, Oversight{Ceiling: ceiling}, person); got != withdrawn || withdrawn != (d.Status == Waiting) || withdrawn == d.Units[0].Cleared {
			t.Errorf("under %q: %t, %s, %+v", ceiling, got, d.Status, d.Gate)
		}
	}
}
