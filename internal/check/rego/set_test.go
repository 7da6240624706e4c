package rego

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/change"
)

const mandatory = "policy \"p\" {\n  query = \"data.p.deny\"\n  enforcement_level = \"mandatory\"\n}\n"

// setOf is a set with one mandatory policy, whose query is the rule deny.
func setOf(rules string) map[string]string {
	return map[string]string{"policies.hcl": mandatory, "p.rego": "package p\n" + rules}
}

func with(files map[string]string, name, text string) map[string]string {
	files = maps.Clone(files)
	files[name] = text
	return files
}

func findingsOf(t *testing.T, files map[string]string) (lines []string) {
	t.Helper()
	checks, err := mustLoad(t, files).Check(t.Context(), []byte(plan), Run{})
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range checks.Findings {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s: %s %s", f.Pos, f.Level, f.ID, f.Message, f.Resource)))
	}
	return lines
}

func TestSetsRunApartAndBesideConftest(t *testing.T) {
	got := findingsOf(t, map[string]string{
		"main.rego": "package main\ndeny contains \"conftest\" if input.resource_changes",
		"a/policies.hcl": `policy "buckets" {
  query             = "data.terraform.rules.deny"
  enforcement_level = "mandatory"
  description       = <<-TEXT
    No buckets
    here
  TEXT
}
policy "by default" { query = "terraform.rules.rule" }
policy "passes" { query = "data.terraform.rules.none" }`,
		"a/rules/old.rego": `package terraform.rules
import input.plan as tfplan
deny[msg] {
	r := tfplan.resource_changes[_]
	r.type == data.lists.banned[_]
	msg := sprintf("%v is banned", [r.address])
}
rule[{"severity": "low", "resources": {"count": 1, "addresses": {"x.y"}}}] { any([true]) }
none := [r | r := tfplan.resource_changes[_]; r.type == "other"]`,
		"a/rules/old_test.rego": "package terraform.rules\ntest_it { deny with input as opa.runtime() }",
		"a/off.rego":            "package off\ndeny[m] { m := http.send({}).body }",
		"a/lists/data.yaml":     "banned: [aws_s3_bucket]",
		"a/lists/ignored.json":  `{"banned": ["aws_vpc"]}`,
		"b/policies.json":       `{"policy": {"other": {"query": "data.terraform[_].deny", "enforcement_level": "advisory", "description": null}}}`,
		"b/load_test.rego":      "package terraform.rules\ndeny contains {\"msg\": \"of b\", \"address\": \"x.y\"} if input.plan.variables",
	})
	want := []string{
		"policy/a/policies.hcl:1 deny buckets: aws_s3_bucket.b is banned (No buckets here)",
		"policy/a/policies.hcl:9 note by default: resources: [addresses: [x.y]; count: 1]; severity: low",
		"policy/b/policies.json:1 note other: of b x.y",
		"policy/main.rego:2 deny deny: conftest",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASetTurnsNoConftestRuleOff(t *testing.T) {
	files := with(setOf("deny := []"), "main.rego", "package main\ndeny contains \"kept\" if input.resource_changes\nwarn contains \"off\" if input.plan.resource_changes")
	if diff := cmp.Diff([]string{"policy/main.rego:2 deny deny: kept"}, findingsOf(t, files)); diff != "" {
		t.Error(diff)
	}
	files = with(one("deny contains m if some m in data.policy"), "policies.json", `{"policy": ["data"]}`)
	if diff := cmp.Diff([]string{"policy/a.rego:2 deny deny: data"}, findingsOf(t, files)); diff != "" {
		t.Error(diff)
	}
}

func TestBadSetsAreRefused(t *testing.T) {
	good := setOf("deny contains \"x\" if input.plan.errored\nf(x) := x")
	list := func(old, now string) map[string]string {
		return with(good, "policies.hcl", strings.Replace(mandatory, old, now, 1))
	}
	for _, c := range []struct {
		files    map[string]string
		at, want string
	}{
		{list(mandatory, "# none"), "policies.hcl:1", "has no policies"},
		{list("}", ""), "policies.hcl:1", "Unclosed"},
		{list("policy", "polcy"), "policies.hcl:1", `Did you mean "policy"?`},
		{list(`"p"`, `""`), "policies.hcl:1", "has no name"},
		{list(`query = "data.p.deny"`, ""), "policies.hcl:1", `"query" is required`},
		{list("enforcement_level", "enforcment_level"), "policies.hcl:3", `Did you mean "enforcement_level"?`},
		{list("mandatory", "hard-mandatory"), "policies.hcl:3", `Write "mandatory" or "advisory"`},
		{list(`"mandatory"`, "mandatory"), "policies.hcl:3", "double quotes"},
		{list(`"mandatory"`, "null"), "policies.hcl:3", "double quotes"},
		{list("data.p.deny", ""), "policies.hcl:2", "does not name a rule"},
		{list("data.p.deny", "data.p.deny; true"), "policies.hcl:2", "does not name a rule"},
		{list("p.deny", "p.denny"), "policies.hcl:2", `no rule data.p.denny. Did you mean "data.p.deny"?`},
		{list("p.deny", "p.f"), "policies.hcl:2", "not a function"},
		{list("p.deny", "p"), "policies.hcl:2", "Name a rule, such as data.p.deny"},
		{map[string]string{"policies.hcl": mandatory}, "policies.hcl:2", "no rule"},
		{with(good, "policies.json", `{"policy": {"p": {"query": "data.p.deny"}}}`), "policies.hcl:1", "Keep one"},
		{map[string]string{"policies.json": `{"polcy": {"p": {"query": "data.p.deny", "enforcement_level": "advisory"}}}`}, "policies.json:1", `Did you mean "policy"?`},
		{with(good, "other.rego", "package"), "other.rego:1", "Invalid policy"},
		{with(good, "main.rego", "package main\ndeny contains \"x\" if input.resource_change"), "main.rego:2", "no plan has"},
		{setOf("deny if input.plan.errored"), "policies.hcl:2", "single value"},
		{setOf(`deny[m] if m := "x"`), "policies.hcl:2", "makes an object"},
		{setOf(`deny contains http.send({}).body`), "p.rego:2", "Function not allowed"},
		{setOf(`deny contains "x" if input.resource_changes[_]`), "p.rego:2", "Write input.plan.resource_changes"},
		{setOf(`deny contains "x" if "destroy" in input.plan.resource_changes[_].change.actions`), "p.rego:2", "No action"},
		{setOf(`deny contains "x" if input.run.cost_estimate.delta_monthly_cost > 1`), "p.rego:2", "Terrace makes none"},
		{setOf("import input.run\ndeny contains \"x\" if run.workspace.nmae"), "p.rego:3", `Did you mean "name"?`},
		{setOf(`deny contains "x" if input.run.variables[_].category == "env"`), "p.rego:2", "input, environment"},
		{with(setOf(`deny contains "x" if data.k`), "k.json", `{"k": true}`), "p.rego:2", "needs data"},
		{map[string]string{"policies.hcl": strings.Replace(mandatory, "deny", "rule", 1), "p.rego": "package p\nrule contains \"x\" if data.k"}, "p.rego:2", "needs data"},
	} {
		p, diags := load(t, c.files)
		if p != nil || !strings.HasPrefix(diags.Error(), "policy/"+c.at+": ") || !strings.Contains(diags.Error(), c.want) {
			t.Errorf("%v\nwant %q at %s, got %v", c.files, c.want, c.at, diags)
		}
	}
}

func TestWhatCannotBeEvaluatedHasFailed(t *testing.T) {
	for rules, want := range map[string]string{
		`deny := ["x"] if input.plan.errored`:                                                     "is undefined",
		`deny := input.plan.variables.secret.value`:                                               "is not a list",
		`deny contains "x" if to_number(input.plan.variables.secret.value) > 1`:                   "policy/p.rego:2: to_number failed",
		"deny := [1] if input.plan\ndeny := [2] if input.run":                                     "two values",
		"deny contains [x | some x in input.plan.errored]":                                        "not empty",
		`deny contains "x" if input.run.organization.name == "acme"`:                              "Set TF_CLOUD_ORGANIZATION",
		`deny contains "x" if object.get(input.run, ["project", "name"], "") in {"a", "b"}`:       "input.run.project.name",
		"deny contains \"x\" if is(input.run.workspace)\nis(w) if startswith(w.id, \"ws-\")":      "input.run.workspace.id",
		`deny contains "x" if { w := input.run.workspace; w.created_at < "2020-01-01T00:00:00" }`: "input.run.workspace.created_at",
	} {
		got := strings.Join(findingsOf(t, setOf(rules)), "\n")
		if !strings.HasPrefix(got, "policy/policies.hcl:1 deny p: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\nwant %q, got %q", rules, want, got)
		}
	}
	for _, rules := range []string{
		`deny contains input.run.organization.name if input.plan.errored`,
		`deny contains "x" if { walk(input, [_, v]); v == "0.0.0.0/0" }`,
		`deny contains "x" if { input.run.workspace.name == "prd"; input.run.id }`,
		`deny contains "x" if count(input.run.target_addrs) > 0`,
	} {
		if got := findingsOf(t, setOf(rules)); got != nil {
			t.Errorf("%s needs nothing unknown, but got %q", rules, got)
		}
	}
}

func TestAnAdvisoryPolicyThatCannotFireStopsNothing(t *testing.T) {
	p, diags := load(t, with(setOf(`deny contains "x" if input.resource_changes[_]`), "policies.hcl", `policy "p" { query = "data.p.deny" }`))
	if p == nil || len(diags) != 1 {
		t.Fatalf("got %v", diags)
	}
	checks, err := p.Check(t.Context(), []byte(plan), Run{})
	if err != nil || checks.Passed != nil || len(checks.Findings) != 1 || checks.Findings[0].Level != change.Note ||
		!strings.Contains(checks.Findings[0].Message, "policy/p.rego:2: It reads input.resource_changes") {
		t.Errorf("got %+v, %v", checks, err)
	}
}

func TestResultsLeaveSecretsAsTheyCanBeHidden(t *testing.T) {
	got := describeMembers([]any{
		document{"address": "a.b", "change": document{"after": document{"pin": "12"}}},
		[]any{document{"output": "a \"quoted\"\nsecret"}},
	})
	want := []change.Finding{{Message: "a.b", Resource: "a.b"}, {Message: "output: a \"quoted\"\nsecret"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheRunHasHCPTerraformsForm(t *testing.T) {
	doc, _ := Run{
		ID: "k3", By: "zoe", Message: "Grow", Created: time.Unix(0, 0), Commit: "c0ffee", Refresh: true, Targets: []string{"a.b"}, Replace: []string{"c.d"},
		Variables: map[string]Variable{"size": {}, "TOKEN": {Env: true, Sensitive: true}}, Organization: "acme", Project: "shop",
		Workspace: Workspace{Name: "web", Dir: "infra", Remote: true, Tags: []string{"pci", "env=prd"}, Repository: "acme/infra", Branch: "main"},
	}.document()
	var got, want any
	text, _ := json.Marshal(doc)
	_ = json.Unmarshal(text, &got)
	_ = json.Unmarshal([]byte(`{
		"id": "k3", "created_at": "1970-01-01T00:00:00Z", "created_by": "zoe", "message": "Grow", "commit_sha": "c0ffee",
		"is_destroy": false, "refresh": true, "refresh_only": false, "speculative": false, "target_addrs": ["a.b"], "replace_addrs": ["c.d"],
		"variables": {"size": {"category": "input", "sensitive": false}, "TOKEN": {"category": "environment", "sensitive": true}},
		"organization": {"name": "acme"}, "project": {"id": "(unknown project id)", "name": "shop"},
		"workspace": {"id": "(unknown workspace id)", "created_at": "(unknown workspace created_at)", "name": "web", "description": null,
			"execution_mode": "remote", "auto_apply": false, "working_directory": "infra", "tags": ["pci", "env"],
			"tag_bindings": [{"key": "pci", "value": null, "inherited": false}, {"key": "env", "value": "prd", "inherited": false}],
			"vcs_repo": {"identifier": "acme/infra", "display_identifier": "acme/infra", "branch": "main", "ingress_submodules": true}}}`), &want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	var sameKeys func(document, *shape)
	sameKeys = func(object document, s *shape) {
		if diff := cmp.Diff(s.keys(), slices.Sorted(maps.Keys(object))); diff != "" {
			t.Errorf("the analysis knows other keys of %s: %s", s.name, diff)
		}
		for key, field := range s.fields {
			if inner, ok := object[key].(document); ok && field.is(record) {
				sameKeys(inner, field)
			}
		}
	}
	sameKeys(doc, newSetFormat().input.fields["run"])
}

func TestWhatCountsAsAChangeOfASet(t *testing.T) {
	files := with(setOf("deny contains \"x\" if data.on\nother := []"), "data.json", `{"on": true}`)
	before := mustLoad(t, files).Fingerprint()
	for _, c := range []struct {
		name, text string
		counts     bool
	}{
		{"policies.hcl", strings.Replace(mandatory, "mandatory", "advisory", 1), true},
		{"policies.hcl", strings.Replace(mandatory, "deny", "other", 1), true},
		{"data.json", `{"on": false}`, true},
		{"more_test.rego", "package p\ndeny contains \"y\"", true},
		{"policies.hcl", "# Why\r\n" + strings.Replace(mandatory, "}", "description = \"words\"\n}", 1), false},
		{"p_test.rego", "package p\ntest_it if deny", false},
	} {
		if changed := mustLoad(t, with(files, c.name, c.text)).Fingerprint() != before; changed != c.counts {
			t.Errorf("%s with %q: the fingerprint changed: %t", c.name, c.text, changed)
		}
	}
}
