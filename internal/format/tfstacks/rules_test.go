package tfstacks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

func ruleBlock(header, condition string) string {
	return fmt.Sprintf("%s {\ncheck {\ncondition = %s\nreason = \"Removes ${context.plan.changes.remove}.\"\n}\n}\n", header, condition)
}

func rulesOf(t *testing.T, text, deployment string) *stack.Rules {
	t.Helper()
	return read(t, files{components: "", deployments: text}).Deployment(deployment).Rules
}

var replacing = stack.RuleContext{
	Operation: stack.Planning, Success: true, Applyable: true, Mode: stack.Normal, Replans: 1,
	Diagnostics: diag.List{diag.Warnf("careful", "")},
	Changes: map[addr.Component]stack.Tally{
		`db["eu"]`: {Add: 1, Remove: 1, Forget: 1}, "stack.n.component.c": {Change: 2, Defer: 1},
	},
}

func TestAnyOrchestrateRuleApproves(t *testing.T) {
	text := `deployment "dev" {};deployment "prd" {};` +
		ruleBlock(`orchestrate "auto_approve" "safe"`, "context.plan.changes.remove == 0") +
		ruleBlock(`orchestrate "auto_approve" "early"`, "context.plan.deployment != deployment.prd") +
		ruleBlock(`orchestrate "replan" "again"`, "context.plan.replans < 2")
	dev, _ := rulesOf(t, text, "dev").Approve(replacing)
	equal(t, stack.Verdict{Passed: true, Rule: "orchestrate.auto_approve.early"}, dev)
	prd, _ := rulesOf(t, text, "prd").Approve(replacing)
	equal(t, stack.Verdict{Reasons: []string{"orchestrate.auto_approve.safe: Removes 1.", "orchestrate.auto_approve.early: Removes 1."}}, prd)
	again, _ := rulesOf(t, text, "prd").Replan(replacing)
	equal(t, true, again.Passed)
}

func TestEveryRuleOfAGroupMustPass(t *testing.T) {
	text := `deployment "alone" {}
deployment "one" { deployment_group = deployment_group.one }
deployment "both" { deployment_group = "both" }
deployment "none" { deployment_group = deployment_group.none }
deployment_group "one" {;auto_approve_checks = ["shape"];failure_tolerance = 0;eager_plan = "off";}
deployment_group "both" { auto_approve_checks = [deployment_auto_approve.shape, deployment_auto_approve.empty_plan] }
deployment_group "none" { auto_approve_checks = [] };` + ruleBlock(`deployment_auto_approve "shape"`, `alltrue([
  context.operation == "plan", context.success, context.plan.applyable, context.plan.mode == "normal",
  length(context.errors) == 0, one(context.warnings).summary == "careful", context.plan.changes.total == 5,
  context.plan.component_changes["component.db[\"eu\"]"].add == 1, context.plan.component_changes["stack.n.component.c"].change == 2])`)
	for name, want := range map[string]stack.Verdict{
		"one":  {Passed: true, Rule: "deployment_group.one"},
		"both": {Reasons: []string{"empty_plan: The plan has changes."}},
		"none": {Reasons: []string{"deployment_group.none lists no auto_approve_checks."}},
	} {
		got, _ := rulesOf(t, text, name).Approve(replacing)
		equal(t, want, got)
	}
	equal(t, true, rulesOf(t, text, "alone") == nil)
}

func TestRulesFailClosed(t *testing.T) {
	for _, condition := range []string{
		`context.plan.component_changes["component.absent"].remove == 0`,
		`timestamp() != ""`,
		`context.success ? null : true`,
	} {
		text := `deployment "dev" {};` + ruleBlock(`orchestrate "auto_approve" "yes"`, "true") + ruleBlock(`orchestrate "auto_approve" "r"`, condition)
		if verdict, diags := rulesOf(t, text, "dev").Approve(replacing); verdict.Passed || !diags.HasErrors() {
			t.Errorf("%s: %v %v", condition, verdict, diags)
		}
	}
}

func TestFingerprint(t *testing.T) {
	text := `locals {;limits = { most = tonumber(file("most")), unrelated = 1 };};deployment "dev" { inputs = {} };` +
		ruleBlock(`orchestrate "auto_approve" "r"`, "context.plan.changes.remove <= local.limits.most")
	of := func(old, edit, most string) string {
		return read(t, files{components: "", deployments: strings.ReplaceAll(text, old, edit), "most": most}).Deployments[0].Rules.Fingerprint
	}
	base := of("", "", "0")
	for name, c := range map[string]struct {
		got  string
		same bool
	}{
		"operator":        {of("<=", ">=", "0"), false},
		"kind of rule":    {of("auto_approve", "replan", "0"), false},
		"file in a local": {of("", "", "9"), false},
		"layout":          {of(" <= ", "<= /* why */ ", "0"), true},
		"line ends":       {of("\n", "\r\n", "0"), true},
		"unrelated local": {of("unrelated = 1", "unrelated = 2", "0"), true},
		"inputs":          {of("inputs = {}", "inputs = { a = 1 }", "0"), true},
	} {
		if (c.got == base) != c.same {
			t.Errorf("%s: same = %t", name, !c.same)
		}
	}
}
