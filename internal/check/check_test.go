package check

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/change"
)

func on(level change.Level, resources ...string) (out []change.Finding) {
	for _, r := range resources {
		out = append(out, change.Finding{Source: change.Checkov, ID: "CKV_1", Level: level, Resource: r})
	}
	return out
}

func TestMerge(t *testing.T) {
	src := change.Checks{
		Findings: on(change.Note, "t.many", "t.src", "t.n[1]", `module.m.t.x["a.b"]`),
		Passed:   on("", "t.plan", "t.ok", "t.skip"),
	}
	plan := change.Checks{
		Findings: on(change.Note, "t.plan[0]", "t.many[1]", "t.many[0]", "t.n[0]", `module.m["]"].t.x["a.b"]`),
		Passed:   on("", "t.src", "t.ok", "t.n[1]", "t.n[2]"),
		Skipped:  on("", "t.skip"),
	}
	want := change.Checks{
		Findings: on(change.Note, `module.m["]"].t.x["a.b"]`, "t.many[0]", "t.many[1]", "t.n[0]", "t.n[1]", "t.plan[0]", "t.src"),
		Passed:   on("", "t.n[2]", "t.ok"),
		Skipped:  on("", "t.skip"),
	}
	if diff := cmp.Diff(want, Merge(src, plan)); diff != "" {
		t.Error(diff)
	}
}

func TestMergeKeepsTheStrongerLevelAndEachPolicyMessage(t *testing.T) {
	policy := []change.Finding{{Source: change.Policy, ID: "deny", Message: "a"}, {Source: change.Policy, ID: "deny", Message: "b"}}
	got := Merge(change.Checks{Findings: on(change.Deny, "t.x")}, change.Checks{Findings: append(on(change.Note, "t.x"), policy...)})
	if diff := cmp.Diff(append(policy, on(change.Deny, "t.x")...), got.Findings); diff != "" {
		t.Error(diff)
	}
}

func TestHold(t *testing.T) {
	summary := change.Summary{Resources: []change.Resource{
		{Address: "t.new[0]", Action: change.Create}, {Address: "t.edit", Action: change.Update}, {Address: "t.swap", Action: change.Replace},
		{Address: "t.gone", Action: change.Delete}, {Address: "t.moved", Action: change.Move},
	}}
	for resource, want := range map[string]change.Level{
		"t.new": change.Warn, "t.new[0]": change.Warn, "t.edit": change.Warn, "t.swap": change.Warn,
		"t.new[1]": change.Note, "t.gone": change.Note, "t.moved": change.Note, "module.m.t.edit": change.Note,
	} {
		in := change.Checks{Findings: append(on(change.Note, resource), on(change.Deny, resource)...)}
		got := Hold(in, summary).Findings
		if got[0].Level != want || got[1].Level != change.Deny || in.Findings[0].Level != change.Note {
			t.Errorf("%s: want %s, got %v from %v", resource, want, got, in)
		}
	}
}
