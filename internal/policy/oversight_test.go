package policy

import (
	"errors"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/load"
)

const namedThings = `package main
deny_names contains msg if {
	some c in input.resource_changes
	c.name in array.concat(["thing"], [n | some n in data.names])
	msg := sprintf("%s is not allowed", [c.name])
}`

func TestBrokenPoliciesCanBeFixedOneAtATime(t *testing.T) {
	const broken = "package main\ndeny contains \"x\" if input.plan"
	stored := map[string]string{"a.rego": broken, "b.rego": broken}
	if err := CheckPolicies(t.Context(), map[string]string{"a.rego": namedThings, "b.rego": broken}, stored); err != nil {
		t.Error(err)
	}
	if CheckPolicies(t.Context(), map[string]string{"a.rego": broken + " # edited", "b.rego": broken}, stored) == nil {
		t.Error("an edit was saved with its error")
	}
}

func TestCheckPolicies(t *testing.T) {
	if err := errors.Join(CheckPolicies(t.Context(), nil, nil), CheckPolicies(t.Context(), map[string]string{"a/names.rego": namedThings}, nil)); err != nil {
		t.Error(err)
	}
	for want, files := range map[string]map[string]string{
		"bad.rego:3: Invalid policy":                      {"bad.rego": "package main\n\ndeny contains x if nothing(1)"},
		"Invalid name":                                    {"names.txt": namedThings},
		"No policy rules":                                 {"other.rego": "package other\nword := \"x\""},
		"other.rego:2: Policy rule is never evaluated":    {"other.rego": "package other\ndeny contains \"x\""},
		"lib.rego:2: Policy needs data":                   {"lib.rego": "package main\ndeny contains \"x\" if data.lib.plan.deleted[_]"},
		"env.rego:2: Policy looks for a value":            {"env.rego": "package main\ndeny contains \"x\" if input.variables.env == \"prd\""},
		"hcp.rego:2: Policy reads a key that no plan has": {"hcp.rego": "package main\ndeny contains \"x\" if input.plan"},
	} {
		if err := CheckPolicies(t.Context(), files, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheBaseSetsThePlansScan(t *testing.T) {
	with := func(checkov string) *Settings {
		return sourceIn(t, ".", map[string]string{"main.tf": oneThing, "terrace.hcl": "checkov { " + checkov + " }"})
	}
	base, pull := with("halt_on_failure = true"), with("enable = false")
	units, diags := pull.ExpandAll(pull.Stack.Deployments[0], load.Offline(nil))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	auth := authority{src: base, dep: base.Stack.Deployments[0], planned: pull}
	if settings := auth.checkovFor(units[0]); !settings.Enable || !settings.HaltOnFailure {
		t.Errorf("the scan's settings are %+v", settings)
	}
}
