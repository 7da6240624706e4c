package terragrunt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/stack"
)

func TestAnExcludedUnitOfAStackFile(t *testing.T) {
	const (
		onA     = `dependencies { paths = ["../a"] }`
		onOther = `dependencies { paths = ["../a", "${get_repo_root()}/live/other"] }`
		spread  = "\nexclude_dependencies = true"
	)
	for name, tc := range map[string]struct {
		dependencies, exclude string
		want                  []string
	}{
		"passes the order on": {onOther, `actions = ["all"]`,
			[]string{"base []", "a [base]", "b [a] excluded kept", "c [b]"}},
		"is destroyed in order": {onOther, `actions = ["plan", "apply"]`,
			[]string{"base []", "a [base]", "b [a] excluded", "c [b]", "after ../other"}},
		"closes no cycle": {`dependencies { paths = ["../a", "../b", "../c", "../missing"] }`, `actions = ["all"]`,
			[]string{"base []", "a [base]", "b [a] excluded kept", "c [b]"}},
		"takes its direct dependencies with it": {onOther, `actions = ["all"]` + spread,
			[]string{"base []", "a [base] excluded kept", "b [a] excluded kept", "c [b]", "no plan ../other", "no apply ../other", "no destroy ../other"}},
		"keeps them from a destroy": {onA, `actions = ["destroy"]` + spread,
			[]string{"base []", "a [base] kept", "b [a] kept", "c [b]"}},
	} {
		t.Run(name, func(t *testing.T) {
			var blocks strings.Builder
			for _, unit := range []string{"c", "b", "a", "base"} {
				blocks.WriteString(block("unit", unit, "units/"+unit, unit, ""))
			}
			s, diags := read(map[string]string{
				"live/app/terragrunt.stack.hcl": blocks.String(),
				"live/other/terragrunt.hcl":     withSource,
				"units/base/terragrunt.hcl":     withSource,
				"units/a/terragrunt.hcl":        withSource + `dependencies { paths = ["../base"] }`,
				"units/b/terragrunt.hcl":        withSource + tc.dependencies + "\nexclude {\nif = true\n" + tc.exclude + "\n}",
				"units/c/terragrunt.hcl":        withSource + `dependencies { paths = ["../b"] }`,
			})
			if diags.HasErrors() {
				t.Fatal(diags)
			}
			if diff := cmp.Diff(tc.want, describeOrder(s)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// describeOrder has a line for each component, for each stack that comes first, and for each that is left out.
func describeOrder(s *stack.Stack) (lines []string) {
	for _, c := range s.Components {
		line := fmt.Sprintf("%s %s", c.Addr, c.Needs)
		if c.Excluded {
			line += " excluded"
		}
		if c.Guards.Retain {
			line += " kept"
		}
		lines = append(lines, line)
	}
	for _, dep := range s.Dependencies {
		lines = append(lines, "after "+dep.Dir)
	}
	for _, command := range excludable {
		for _, other := range s.LeavesOut[command] {
			lines = append(lines, fmt.Sprintf("no %s %s", command, other.Dir))
		}
	}
	return lines
}
