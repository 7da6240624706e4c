package rego

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/diag"
)

const working = "package main\ndeny contains \"x\" if input.resource_changes[_].type == \"aws_iam_user\""

func TestRuleThatCannotFireIsAnError(t *testing.T) {
	const changes = "some r in input.resource_changes; "
	for text, want := range map[string]string{
		`deny contains "x" if input.plan.resource_changes[_]`:                                            "2: Policy reads a key that no plan has: It reads input.plan",
		"import input.plan as p\ndeny contains \"x\" if p.resource_changes[_]":                           "3: Policy reads a key that no plan has: It reads input.plan",
		"import input as tfplan\ndeny[m] { m := tfplan.tfplan.resource_changes[_].address }":             "It reads input.tfplan",
		`deny contains "x" if { doc := input; doc.run.workspace }`:                                       `"run" from a plan`,
		`deny contains "x" if { key := "plan"; input[key] }`:                                             "It reads input.plan",
		`deny contains "x" if input.resource_chagnes`:                                                    `Did you mean "resource_changes"?`,
		`deny contains "x" if input.resource_changes[_].chnage.after`:                                    `Did you mean "change"?`,
		`deny contains "x" if input.resource_changes.type`:                                               "from a list",
		`deny contains "x" if input.variables.size.default`:                                              "from a variable",
		`deny contains "x" if input.planned_values.root_module.child_modules[_].resources[_].change`:     `"change" from a resource's values`,
		`deny contains "x" if input.configuration.root_module.module_calls[_].module.resource`:           `Did you mean "resources"?`,
		`deny contains r.adress if { ` + changes + `true }`:                                              `Did you mean "address"?`,
		`deny contains "x" if { ` + changes + `not r.change.afer.encrypted }`:                            `Did you mean "after"?`,
		`deny contains "x" if every r in input.resource_changes { r.values }`:                            `"values" from a resource change`,
		`deny contains "x" if count(object.get(input, "plan", {})) > 0`:                                  "It reads input.plan",
		`deny contains "x" if object.get(input, ["plan", "resource_changes"], [])[_]`:                    "It reads input.plan",
		`deny contains "x" if object.get(input, "resource_changes", [])[_].chnage`:                       `"chnage"`,
		"deny contains \"x\" if of(input)\nof(doc) := doc.plan":                                          "3: Policy reads a key",
		"deny contains \"x\" if all[_].chnage\nall := [r | some r in input.resource_changes]":            `"chnage"`,
		"deny contains \"x\" if { all[r]; r.chnage }\nall contains r if { " + changes + "true }":         `"chnage"`,
		"deny contains \"x\" if all[_]\ndefault all := []\nall := input.plan.resource_changes":           "It reads input.plan",
		"deny contains \"x\" if all[_]\nall := input.plan.resource_changes if true else := []":           "It reads input.plan",
		"deny contains \"x\" if bad\nbad if input.errored\nbad if input.plan.resource_drift":             "4: Policy reads a key",
		"deny contains \"x\" if { " + changes + "bad(r) }\nbad(r) if r.deposed\nbad(r) if r.chnage":      `"chnage"`,
		`deny contains "x" if { ` + changes + `"destroy" in r.change.actions }`:                          `No action in a plan is "destroy"`,
		`deny contains "x" if input.resource_changes[_].change.actions[_] == "replace"`:                  `No action in a plan is "replace"`,
		`deny contains "x" if input.resource_changes[_].change.actions == ["destroy"]`:                   `No action in a plan is "destroy"`,
		`deny contains "x" if input.resource_changes[_].change.actions == "delete"`:                      "It compares a list",
		"deny contains m if some m in data.lib.deny\n---\npackage lib\ndeny contains input.plan if true": "It reads input.plan",

		`denny contains "x" if input.errored`:                               "2: Policy rule is never evaluated: No rule uses denny",
		`dney_tags contains "x" if input.errored`:                           "No rule uses dney_tags",
		`violations[m] { m := "x" }`:                                        "No rule uses violations",
		`Deny contains "x" if input.errored`:                                "No rule uses Deny",
		`denyPublic contains "x" if input.errored`:                          "No rule uses denyPublic",
		`warning contains "x" if input.errored`:                             "No rule uses warning",
		`block contains msg if msg := input.timestamp`:                      "No rule uses block",
		`warn(msg) if msg == "x"`:                                           "warn is a function",
		"denny contains \"x\" if true\nspare := count(denny)":               "No rule uses denny",
		"---\npackage terraform.tags\ndeny contains 1 if true":              "deny is in package terraform.tags",
		"---\npackage main.tags\nviolations contains 1 if true":             "violations is in package main.tags",
		"import data.tags\n---\npackage tags\nwarn_tags contains 1 if true": "warn_tags is in package tags",
	} {
		p, diags := load(t, beside(text))
		if p != nil || len(diags.Only(diag.Error)) != 1 || !strings.Contains(diags.Error(), want) {
			t.Errorf("%s\nwant %q, got %v", text, want, diags)
		}
	}
}

// beside puts rules of package main, and another file if one follows a line of dashes, beside a policy that works.
func beside(text string) map[string]string {
	rules, other, _ := strings.Cut(text, "---\n")
	files := one(rules)
	files["working.rego"] = working
	if other != "" {
		files["other.rego"] = other
	}
	return files
}

func TestRuleThatCanFireIsKept(t *testing.T) {
	const fires = "deny contains r.address if { some r in changes; r.type == \"aws_vpc\" }\n"
	for _, text := range []string{
		fires + "changes := input.resource_changes\nspare := input.plan\ndenied_types := {\"a\"}\narns contains r.address if some r in changes",
		fires + `changes := object.get(input, "plan", input).resource_changes`,
		fires + `changes := object.get(input, "resource_changes", object.get(object.get(input, "plan", {}), "resource_changes", []))`,
		fires + "changes := input.plan.resource_changes if input.plan\nelse := input.resource_changes",
		fires + "wrapped if input.plan\nchanges := input.plan.resource_changes if wrapped\nchanges := input.resource_changes if not wrapped",
		fires + "changes := of(input)\nof(doc) := doc.tfplan.resource_changes\nof(doc) := doc.resource_changes\nof(doc) := doc.values.root_module.resources",
		fires + "changes contains r if some r in input.resource_changes\nchanges contains r if some r in input.plan.resource_changes",
		fires + "changes := [r | some r in input.resource_changes; vpc(r)]\nvpc(r) if r.values.cidr\nvpc(r) if r.type == \"aws_vpc\"",
		fires + "changes := [r | some r in input.resource_changes; ok(r)]\nok(r) if \"replace\" in r.change.actions\nok(r) if r.type",
		fires + `changes := [r | some r in input.resource_changes; not "destroy" in object.get(r, ["change", "actions"], [])]`,
		fires + "changes := of(input)\nof(x) := x if { is_array(x); x[0].any }\nof(x) := x.resource_changes if is_object(x)",
		fires + "changes := [v | walk(input, [_, v]); not v.anything]",
		fires + `changes := [object.union(r, {"own": 1}) | some r in input.resource_changes]` + "\nwarn contains \"x\" if changes[_].own == 2",
		"deny contains m if some m in violations\nviolations contains \"aws_vpc.a\" if input.resource_changes",
		"deny contains m if some m in data.rules[_].deny\n---\npackage rules.vpc\ndeny contains \"aws_vpc.a\" if input.resource_changes",
		"deny contains m if { some m in data.hcp.deny with input as {\"plan\": input} }\n---\npackage hcp\ndeny contains input.plan.resource_changes[0].address if true",
	} {
		p, diags := load(t, beside(text))
		if len(diags) > 0 {
			t.Errorf("%s\ngot %v", text, diags)
			continue
		}
		checks, err := p.Check(t.Context(), []byte(plan))
		if err != nil || len(checks.Findings) != 1 || checks.Findings[0].Message != "aws_vpc.a" {
			t.Errorf("%s\ngot %v, %v", text, checks.Findings, err)
		}
	}
}

func TestUnusedRuleOfAUsedPackageIsAWarning(t *testing.T) {
	p, diags := load(t, beside("warn contains data.lib.word if true\n---\npackage lib\nword := \"a\"\ndeny contains \"x\" if true"))
	if p == nil || len(diags) != 1 || !strings.HasPrefix(diags.Error(), "policy/other.rego:3: Policy rule is never evaluated") {
		t.Errorf("got %v", diags)
	}
}
