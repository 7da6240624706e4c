package rego

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const plan = `{"variables": {"big": {"value": 9007199254740993}, "secret": {"value": "hunter2"}, "none": {"value": null}},
	"resource_changes": [{"address": "aws_vpc.a", "type": "aws_vpc"}, {"address": "aws_s3_bucket.b", "type": "aws_s3_bucket"}]}`

func load(t *testing.T, files map[string]string) (*Policies, diag.List) {
	rooted := map[string]string{}
	for name, text := range files {
		rooted["policy/"+name] = text
	}
	return Load(t.Context(), source.FromMap(".", rooted), stack.Policy{Paths: []string{"policy"}, Pos: diag.Pos{File: "terrace.hcl", Line: 7}})
}

func mustLoad(t *testing.T, files map[string]string) *Policies {
	t.Helper()
	p, diags := load(t, files)
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return p
}

func one(rules string) map[string]string {
	return map[string]string{"a.rego": "package main\n" + rules}
}

func TestConftestPolicies(t *testing.T) {
	p := mustLoad(t, map[string]string{
		"new.rego": `package main
import data.lib.plan
deny contains msg if {
	some r in plan.changes
	r.type in data.banned
	msg := sprintf("%s is banned", [r.address])
}
# METADATA
# title: from metadata
warn_size contains {"msg": rego.metadata.rule().title, "resource": "aws_vpc.a"} if input.variables.big.value == 9007199254740993
deny_rounded contains "rounded" if input.variables.big.value == 9007199254740992
deny_waived contains "waived" if true
exception contains ["waived"] if data.teams.ops.on_call
deny_helper(x) := x
denying := "not a rule"
`,
		"old.rego": "\ufeffpackage main\r\n\r\ndeny[msg] {\r\n  re_match(`^h`, input.variables.secret.value)\r\n  msg := \"old syntax\"\r\n}\r\n" +
			"violation[{\"msg\": m, \"details\": {\"address\": \"x.y\"}}] { m := parse_config(\"yaml\", \"a: parsed\").a }\r\n",
		"between.rego":      "package main\nimport future.keywords\nwarn contains lib.word if { true }\nimport data.lib\n",
		"lib/plan.rego":     "package lib.plan\nimport rego.v1\nchanges := input.resource_changes",
		"lib/word.rego":     "package lib\nword = \"between\"\nm := re_match(`a`, `a`)",
		"new_test.rego":     "package main\ntest_it if { deny with input as parse_config_file(\"one.json\") }",
		"banned.json":       `{"banned": ["aws_s3_bucket"]}`,
		"teams/data.yaml":   "ops: {on_call: true}",
		"fixtures/one.json": `{"format_version": "1"}`,
		"fixtures/two.json": `{"format_version": "2"}`,
	})
	want := []string{
		"policy/between.rego:3 warn warn between ",
		"policy/new.rego:3 deny deny aws_s3_bucket.b is banned ",
		"policy/new.rego:10 warn warn_size from metadata aws_vpc.a",
		"policy/old.rego:3 deny deny old syntax ",
		"policy/old.rego:7 deny violation parsed x.y",
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			checks, err := p.Check(t.Context(), []byte(plan), Run{})
			var got []string
			for _, f := range checks.Findings {
				got = append(got, fmt.Sprintf("%s %s %s %s %s", f.Pos, f.Level, f.ID, f.Message, f.Resource))
			}
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Error(err, diff)
			} else if len(checks.Skipped) != 1 || checks.Skipped[0].ID != "deny_waived" || len(checks.Passed) != 1 || checks.Passed[0].ID != "deny_rounded" {
				t.Errorf("got %+v", checks)
			}
		})
	}
	wg.Wait()
}

func TestNoPathsIsAnEmptySet(t *testing.T) {
	p, diags := Load(t.Context(), source.FromMap(".", nil), stack.Policy{})
	if got, err := p.Check(t.Context(), nil, Run{}); diags != nil || !p.Empty() || err != nil || got.Findings != nil {
		t.Error(diags, got, err)
	}
}

func TestLoadErrors(t *testing.T) {
	const reads = "package main\ndeny contains data.k if true"
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{nil, "terrace.hcl:7: No policies found"},
		{map[string]string{"README.md": ""}, "terrace.hcl:7: No policies found"},
		{map[string]string{"a.rego": "package terraform\ndeny contains 1 if true"}, "policy/a.rego:2: Policy rule is never evaluated"},
		{map[string]string{"a.rego": ""}, "policy/a.rego:1: Invalid policy"},
		{one("allow := true"), "terrace.hcl:7: No policy rules"},
		{one("deny contains m if {\n m := 1\n m := = }"), "policy/a.rego:4: Invalid policy"},
		{one("deny[m] { m := \"a\" }\ndeny[m] {\n m := = }"), "policy/a.rego:4: Invalid policy"},
		{one("deny contains m if nope(m)"), "policy/a.rego:2: Invalid policy"},
		{one(`deny[m] if m := "x"`), "policy/a.rego:2: Invalid policy: This rule makes an object"},
		{one(`deny contains http.send({}).body if true`), "policy/a.rego:2: Function not allowed"},
		{one(`deny[m] { net.lookup_ip_addr("", m) }`), "policy/a.rego:2: Function not allowed"},
		{one(`deny contains opa.runtime().env.HOME if true`), "policy/a.rego:2: Function not allowed"},
		{one(`deny contains parse_config_file("x") if true`), "policy/a.rego:2: Function not allowed"},
		{map[string]string{"a.rego": reads}, "policy/a.rego:2: Policy needs data that does not exist"},
		{map[string]string{"a.rego": reads + "\nwarn contains data.k.b if true", "a.json": `{"k": {"a": 1}}`}, "policy/a.rego:3: Policy needs data"},
		{map[string]string{"a.rego": reads, "a.json": `{"k": "a"}`, "b.json": `{"k": "b"}`}, "policy/b.json:1: Conflicting"},
		{map[string]string{"a.rego": reads, "a.yaml": "k: a\nb: c: d"}, "policy/a.yaml:2: Invalid policy data"},
	} {
		if p, diags := load(t, c.files); p != nil || !diags.HasErrors() || !strings.HasPrefix(diags.Error(), c.want) {
			t.Errorf("%v: want %q, got %v", c.files, c.want, diags)
		}
	}
	if p, diags := load(t, one(`deny contains "x" if not data.k`)); p == nil || !strings.HasPrefix(diags.Error(), "policy/a.rego:2: Policy reads data that does not exist") {
		t.Errorf("got %v", diags)
	}
}

func TestCheckFailsClosed(t *testing.T) {
	for rules, want := range map[string]string{
		`deny contains "x" if to_number(input.variables.secret.value) > 1`:                                       "to_number failed",
		`deny contains "x" if count(input.variables.none.value) == 0`:                                            "but got null",
		`deny contains "x" if not count(input.variables.none.value) > 0`:                                         "count failed",
		`deny contains "x" if not startswith(lower(input.variables.none.value), "a")`:                            "lower failed",
		`deny contains "x" if parse_config("toml", "a = 1")`:                                                     "parse_config failed",
		"v := 1 if input.variables.big.value\nv := input.variables.secret.value\ndeny contains \"x\" if v == 99": "two values",
		`deny contains 5 if true`: "unexpected result",
		`deny contains {"message": input.variables.secret.value} if true`: "unexpected result",
		`deny if input.variables.big.value`:                               "unexpected result",
		`deny := input.variables.secret.value`:                            "unexpected result",
		`deny.nested contains "x" if true`:                                "unexpected result",
		"exception contains \"x\" if true\ndeny_x contains \"x\" if true": "unexpected result",
	} {
		_, err := mustLoad(t, one(rules)).Check(t.Context(), []byte(plan), Run{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "policy/a.rego:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want %q, got %v", rules, want, err)
		}
	}
	if _, err := mustLoad(t, one(`deny contains "x" if input.variables.x.value`)).Check(t.Context(), []byte("null"), Run{}); err == nil {
		t.Error("null passed as a plan")
	}
}

func TestFailedCallUnderNotFiresTheRule(t *testing.T) {
	got, err := mustLoad(t, one(`deny contains "bad name" if not startswith(input.variables.none.value, "acme-")`)).Check(t.Context(), []byte(plan), Run{})
	if err != nil || len(got.Findings) != 1 {
		t.Error(got, err)
	}
}

func TestEndlessRuleStops(t *testing.T) {
	p := mustLoad(t, one("n := numbers.range(1, 5000)\ndeny contains \"x\" if n[_] + n[_] + n[_] < 0"))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := p.Check(ctx, []byte(plan), Run{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestFingerprint(t *testing.T) {
	of := func(rules, data, tests string) string {
		return mustLoad(t, map[string]string{"a.rego": "package main\n" + rules, "d.json": data, "a_test.rego": "package main\n" + tests}).Fingerprint()
	}
	const rule = `deny contains "x" if input.variables.big.value > data.limit`
	base := of(rule, `{"limit": 1}`, "")
	if of("# why\r\n\r\n"+rule+"\r\n", `{ "limit": 1, "unread": 2 }`, "test_a if true") != base {
		t.Error("it changed with what no rule reads")
	}
	if of(rule+" + 1", `{"limit": 1}`, "") == base || of(rule, `{"limit": 2}`, "") == base || of(rule, `{"limit": "1"}`, "") == base ||
		of(rule, `{"limit": 1}`, `exception contains [""] if true`) == base {
		t.Error("it missed a change")
	}
}
