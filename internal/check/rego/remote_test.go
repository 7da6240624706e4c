package rego

import (
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/isolate"
)

func TestRunawayPoliciesAreStopped(t *testing.T) {
	const megabyte = "mb := concat(\"\", [sprintf(\"%1000s\", [\"\"]) | some _ in numbers.range(1, 1000)])\n"
	for _, c := range []struct {
		rules  string
		limits isolate.Limits
		want   string
	}{
		{"n := numbers.range(1, 5000)\ndeny contains \"x\" if n[_] + n[_] + n[_] < 0", isolate.Limits{Time: 500 * time.Millisecond}, "Policy was stopped: It took longer than 500ms"},
		{megabyte + `deny contains "x" if count(concat("", [mb | some _ in numbers.range(1, 5000)])) > 0`, isolate.Limits{Memory: 64 << 20}, "Policy was stopped: It needs more than 64 MiB"},
		{megabyte + `deny contains sprintf("%d %s", [i, mb]) if some i in numbers.range(1, 20)`, isolate.Limits{}, "Policy has too many findings"},
	} {
		p := mustLoad(t, one(c.rules))
		restore := isolate.Lower(c.limits)
		_, err := p.Check(t.Context(), []byte(plan), Run{})
		restore()
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.rules, err, c.want)
		}
	}
}

func TestReadingDataIsLimitedToo(t *testing.T) {
	defer isolate.Lower(isolate.Limits{Memory: 64 << 20})()
	files := one(`deny contains "x" if count(data.list) > 0`)
	files["d.json"] = `{"list": [` + strings.Repeat("{},", 2_000_000) + "{}]}"
	if _, diags := load(t, files); !strings.Contains(diags.Error(), "Compiling the policies was stopped: It needs more than 64 MiB") {
		t.Errorf("got %v", diags)
	}
}

func TestOneProcessKeepsSetsApart(t *testing.T) {
	a, b := mustLoad(t, one(`deny contains "a" if input.resource_changes`)), mustLoad(t, one(`deny contains "b" if input.resource_changes`))
	got := ""
	for _, p := range []*Policies{a, b, b, a} {
		checks, err := p.Check(t.Context(), []byte(plan), Run{})
		if err != nil || len(checks.Findings) != 1 {
			t.Fatalf("got %v, %v", checks, err)
		}
		got += checks.Findings[0].Message
	}
	if got != "abba" {
		t.Errorf("got %q", got)
	}
}
