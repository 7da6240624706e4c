package checkov

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestLoadReportsByFileAndLine(t *testing.T) {
	for _, c := range []struct {
		yaml, want string
		fatal      bool
	}{
		{"quiet: true\nexternal-checks-dir: [x]", `m/.checkov.yml:2: Checkov setting ignored: Terrace does not use "external-checks-dir"`, false},
		{"skip_check: [A]", `Did you mean "skip-check"?`, false},
		{"\ncheck: [HIGH]", "m/.checkov.yml:2: Checkov setting ignored", false},
		{"a: b\nc: d: e", "m/.checkov.yml:2: Invalid", true},
		{"- a", "m/.checkov.yml:1: Invalid", true},
		{"skip-check: {a: b}", "list of strings", true},
		{"quiet: perhaps", "true or false", true},
		{"baseline: gone", "m/.checkov.yml:1: Checkov baseline not found", true},
		{"baseline: broken", "m/broken:3: Invalid Checkov baseline", true},
	} {
		tree := source.FromMap(".", map[string]string{"m/.checkov.yml": c.yaml, "m/broken": "{\n\n  nope"})
		_, diags := Load(tree, stack.Checkov{Enable: true}, []string{"m", "./m"})
		if len(diags) != 1 || diags.HasErrors() != c.fatal || !strings.Contains(diags.Error(), c.want) {
			t.Errorf("%q: want %q, got %v", c.yaml, c.want, diags)
		}
	}
}

func TestModuleConfigHoldsOnlyForItsModule(t *testing.T) {
	tree := source.FromMap(".", map[string]string{"a/.checkov.yaml": "skip-check: X"})
	c := configOf(t, tree, stack.Checkov{}, "a", "b")
	toChecks := func(dir string) change.Checks {
		return c.forModule(dir).toChecks(&modules{}, []result{{record: record{ID: "X"}, address: "t.n"}})
	}
	if a, b := toChecks("a"), toChecks("b"); len(a.Findings) != 0 || len(b.Findings) != 1 {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestFingerprint(t *testing.T) {
	const yaml, none = "skip-check: [A, B]\n", `{"failed_checks": []}`
	of := func(settings stack.Checkov, yaml, moduleYAML, accepted string) string {
		settings.Baseline = "b"
		tree := source.FromMap(".", map[string]string{".checkov.yaml": yaml, "m/.checkov.yaml": moduleYAML, "b": accepted})
		return configOf(t, tree, settings, "m").Fingerprint()
	}
	base := of(stack.Checkov{}, yaml, "", none)
	if of(stack.Checkov{Quiet: true}, "\ufeff# why\r\nquiet: true\r\nskip-check:\r\n  - B\r\n  - A\r\n", "quiet: true", none+"\r\n") != base {
		t.Error("it changed with the way of writing")
	}
	for name, got := range map[string]string{
		"halt":        of(stack.Checkov{HaltOnFailure: true}, yaml, "", none),
		"hold":        of(stack.Checkov{HoldOnFailure: true}, yaml, "", none),
		"skip_checks": of(stack.Checkov{SkipChecks: []string{"C"}}, yaml, "", none),
		"skip-path":   of(stack.Checkov{}, yaml+"skip-path: x", "", none),
		"module":      of(stack.Checkov{}, yaml, "check: A", none),
		"baseline":    of(stack.Checkov{}, yaml, "", `{"failed_checks": [{"findings": [{"resource": "a.b", "check_ids": ["C"]}]}]}`),
	} {
		if got == base {
			t.Errorf("%s did not change it", name)
		}
	}
}
