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

		`deny contains "x" if input.variables.env == "prd"`:                                                                            "Add .value",
		`deny contains "x" if input.variables.on == false`:                                                                             "Add .value",
		`deny contains "x" if input.variables.size < 3`:                                                                                "Add .value",
		`deny contains "x" if input.variables.env in {"prd", "stg"}`:                                                                   "Add .value",
		`deny contains "x" if input.planned_values.outputs.env == "prd"`:                                                               "Add .value",
		"deny contains \"x\" if live[input.variables.env]\nlive := {\"prd\"}":                                                          "Add .value",
		"deny contains \"x\" if not exempt\nexempt if input.variables.env != \"prd\"":                                                  "Add .value",
		"deny contains \"x\" if live(input.variables.env)\nlive(v) if v == \"prd\"":                                                    "keys: value",
		`deny contains "x" if input.resource_changes[_].change == "delete"`:                                                            "a change, which is an object",
		`deny contains "x" if input.resource_changes[_].change.actions == {"delete"}`:                                                  "a list with a set",
		`deny contains "x" if input.resource_changes[_].change.actions in {"delete", "create"}`:                                        "It compares a list",
		`deny contains "x" if input.resource_changes[_].change.actions in {["destroy"], ["replace"]}`:                                  "No action",
		`deny contains "x" if input.resource_changes[_].type == ["aws_vpc"]`:                                                           "a string with a list",
		`deny contains "x" if { some a in input.resource_changes[_].change.actions; a == ["delete"] }`:                                 "a string with a list",
		"deny contains \"x\" if { some a in input.resource_changes[_].change.actions; a in bad }\nbad := {\"destroy\"}":                "No action",
		`deny contains "x" if { some a in input.resource_changes[_].change.actions; a in {"forget", "destroy"} }`:                      "No action",
		"deny contains \"x\" if { some a in input.resource_changes[_].change.actions; bad[a] }\nbad := {\"remove\", \"replace\"}":      "No action",
		"deny contains \"x\" if { some a in input.resource_changes[_].change.actions; bad[_] == a }\nbad := [\"remove\", \"replace\"]": "No action",
		"deny contains \"x\" if { some a in input.resource_changes[_].change.actions; cost[a] > 1 }\ncost := {\"destroy\": 9}":         "No action",
		`deny contains "x" if count({a | some a in input.resource_changes[_].change.actions; true} & {"destroy"}) > 0`:                 "No action",
		`deny contains "x" if input[_].contents.resource_changes[_]`:                                                                   "--combine",
		`deny contains "x" if input[0].contents.resource_changes[_]`:                                                                   "--combine",
		`deny contains "x" if input[_].resource_changes[_]`:                                                                            "--combine",
		`deny contains "x" if { some file in input; file.contents.errored }`:                                                           "--combine",
		"import data.lib.plan\ndeny contains \"x\" if plan.deleted[_]":                                                                 "3: Policy needs data that does not exist: No rule or data file defines data.lib.plan.deleted",
		"deny contains \"x\" if data.lib.delted[_]\n---\npackage lib\ndeleted := input.resource_changes":                               "defines data.lib.delted",
		"deny contains \"x\" if bad\nbad if input.resource_changes[_].type in data.banned":                                             "defines data.banned",
		"deny contains \"x\" if gone[_]\ngone contains r if some r in data.lib.deleted":                                                "defines data.lib.deleted",
		`deny contains "x" if count([r | some r in data.lib.deleted]) > 0`:                                                             "defines data.lib.deleted",
		`deny contains "x" if not input.timestamp in data.allowed`:                                                                     "defines data.allowed",
		"warn contains data.lib.word if true\n---\npackage lib\nword := \"a\"\ndeny_x contains \"x\" if true":                          "but not its rule deny_x",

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
		fires + `changes := [r | some r in input.resource_changes; input.variables.secret.value != "prd"; input.variables.big != {}]`,
		fires + `changes := [r | some r in input.resource_changes; object.get(input.variables, "env", false) == false]`,
		fires + "changes := input.resource_changes if env == null\ndefault env := null\nenv := input.variables.env",
		fires + "changes := [r | some r in input.resource_changes; given(r)]\ngiven(x) if { x != null; x != \"\"; x != 0 }",
		fires + "changes := [r | some r in input.resource_changes; r.type in {\"aws_vpc\", 1}]\nwarn contains \"x\" if input.resource_changes[_].change.actions[_] in {\"delete\", \"destroy\", \"replace\"}",
		fires + "changes := input.resource_changes\nwarn contains \"x\" if input.resource_changes[_].change.actions in {[\"delete\"], [\"delete\", \"create\"]}",
		fires + `changes := [r | some k in ["resource_changes", "resource_drift"]; some r in input[k]]`,
		fires + "changes := input[0].contents.resource_changes if is_array(input)\nelse := input.resource_changes",
		fires + "changes contains r if some r in input.resource_changes\nchanges contains r if some r in input[_].contents.resource_changes",
		"deny contains m if some m in violations\nviolations contains \"aws_vpc.a\" if input.resource_changes",
		"deny contains m if some m in data.rules[_].deny\n---\npackage rules.vpc\ndeny contains \"aws_vpc.a\" if input.resource_changes",
		"deny contains m if { some m in data.hcp.deny with input as {\"plan\": input} }\n---\npackage hcp\ndeny contains input.plan.resource_changes[0].address if true",
	} {
		p, diags := load(t, beside(text))
		if len(diags) > 0 {
			t.Errorf("%s\ngot %v", text, diags)
			continue
		}
		checks, err := p.Check(t.Context(), []byte(plan), Run{})
		if err != nil || len(checks.Findings) != 1 || checks.Findings[0].Message != "aws_vpc.a" {
			t.Errorf("%s\ngot %v, %v", text, checks.Findings, err)
		}
	}
}

func TestOptionalDataIsKept(t *testing.T) {
	const vpc = `deny contains r.address if { some r in input.resource_changes; r.type == "aws_vpc"; `
	for _, text := range []string{
		vpc + "not data.exempt[r.address] }",
		vpc + "not exempt(r) }\nexempt(r) if r.address in data.exempt",
		vpc + "not r.address in exempt }\ndefault exempt := []\nexempt := data.exempt",
		vpc + "not r.address in exempt }\nexempt := data.exempt if true else := []",
		vpc + "not r.address in exempt }\nexempt contains a if some a in data.exempt",
		vpc + "count([a | some a in data.exempt]) == 0 }",
		vpc + `object.get(data.conftest, "strict", true) }`,
		vpc + "bad(r) }\nbad(r) if r.type in data.banned\nbad(r) if r.name != \"\"\nbad(r) if r.address",
		vpc + "strict with data.strict as true }\nstrict if data.strict",
		vpc + "true }\nexception contains [\"\"] if data.waived",
	} {
		p, diags := load(t, beside(text))
		if diags.HasErrors() {
			t.Errorf("%s\ngot %v", text, diags)
			continue
		}
		checks, err := p.Check(t.Context(), []byte(plan), Run{})
		if err != nil || len(checks.Findings) != 1 {
			t.Errorf("%s\ngot %v, %v", text, checks.Findings, err)
		}
	}
}

func TestRuleLeftOutOfALibraryIsAWarning(t *testing.T) {
	p, diags := load(t, beside("deny contains m if some m in data.lib.deny_a\n---\npackage lib\ndeny_a contains \"a\" if true\ndeny_b contains \"b\" if true"))
	if p == nil || len(diags) != 1 || !strings.HasPrefix(diags.Error(), "policy/other.rego:3: Policy rule is never evaluated") {
		t.Errorf("got %v", diags)
	}
}
