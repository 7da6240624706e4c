package policy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

const oneThing = `resource "terraform_data" "thing" {}`

func sourceIn(t *testing.T, dir string, files map[string]string) *Settings {
	t.Helper()
	src, err := load.Read(source.FromMap(dir, files))
	if err != nil {
		t.Fatal(err)
	}
	return Read(src)
}

func TestWhatWasWeakenedIsNamed(t *testing.T) {
	of := func(files map[string]string) *run.Safeguards {
		files["main.tf"] = oneThing
		src := sourceIn(t, ".", files)
		return src.safeguards(t.Context(), src.Stack.Deployments[0])
	}
	rule := func(key string) string { return "package main\ndeny contains \"no\" if input." + key }
	strict := of(map[string]string{
		"terrace.hcl":   "checkov { halt_on_failure = true }\napproval {\nrequired = 2\nprotect = [\"a.b\", \"c.d\"]\n}",
		"policy/a.rego": rule("errored"), "policy/b.rego": rule("checks"), "policy/c.rego": rule("complete"),
	})
	lax := of(map[string]string{
		"terrace.hcl":   "checkov { skip_checks = [\"CKV_1\"] }\napproval {\nauto = \"all\"\nprotect = [\"c.d\"]\n}",
		".checkov.yaml": "skip-path: [old]\nbaseline: known.json",
		"known.json":    `{"failed_checks": [{"findings": [{"resource": "a.b", "check_ids": ["CKV_2"]}]}]}`,
		"policy/a.rego": rule("timestamp"), "policy/renamed.rego": rule("complete"), "policy/x.rego": "package main\nexception contains [\"\"]",
	})
	want := []string{
		`protect no longer has "a.b"`,
		`approval.auto is raised from "none" to "all"`,
		"approval.required is lowered from 2 to 1",
		"the policy file policy/a.rego is changed",
		"the policy file policy/b.rego is removed",
		"the policy file policy/x.rego is new, and has exceptions or data",
		"checkov.halt_on_failure is turned off",
		"Checkov now skips CKV_1",
		`Checkov now skips the path "old"`,
		"the baseline now accepts CKV_2 on a.b",
	}
	if diff := cmp.Diff(want, lax.Weakened(strict)); diff != "" {
		t.Error(diff)
	}
	if got := slices.Concat(lax.Weakened(lax), strict.Weakened(of(map[string]string{}))); len(got) > 0 {
		t.Errorf("nothing was weakened, but: %q", got)
	}
}

func TestUnmatchedPatternsInAMonorepo(t *testing.T) {
	const remote = "module \"vpc\" {\n  source = \"acme/vpc/aws\"\n}\n"
	for _, c := range []struct {
		file, pattern string
		more          map[string]string
		want          string // "" if it is not reported
	}{
		{"web/terrace.hcl", "terraform_data.*", nil, ""},
		{"web/terrace.hcl", "module.disks", nil, ""},
		{"web/terrace.hcl", "terraform_data.disk[0]", nil, ""},
		{"web/terrace.hcl", "module.dsks.terraform_data.disk", nil, `mean "module.disks.terraform_data.disk"`},
		{"web/terrace.hcl", "terraform_data.queue", nil, "matches no resource"},
		{"web/terrace.hcl", "aws_vpc.this", map[string]string{"web/vpc.tf": remote}, ""},
		{"web/terrace.hcl", "module.vcp", map[string]string{"web/vpc.tf": remote}, `mean "module.vpc"`},
		{"terrace.hcl", "terraform_data.queue", nil, ""},
		{"terrace.hcl", "aws_vpc.this", nil, "matches no resource"},
		{"terrace.hcl", "aws_vpc.this", map[string]string{"net/main.tf": remote}, ""},
		{"terrace.hcl", "terraform_data.thnig", map[string]string{"net/main.tf": remote}, `mean "terraform_data.thing"`},
	} {
		files := map[string]string{
			c.file:         `approval { protect = ["` + c.pattern + `"] }`,
			"web/main.tf":  oneThing + "\nmodule \"disks\" { source = \"../lib\" }",
			"lib/main.tf":  `resource "terraform_data" "disk" {}`,
			"jobs/main.tf": `resource "terraform_data" "queue" {}`,
		}
		maps.Copy(files, c.more)
		got := sourceIn(t, "web", files).UnmatchedPatterns([]string{"default"})
		if (len(got) > 0) != (c.want != "") || len(got) > 0 && !strings.Contains(got[0].Message, c.want) {
			t.Errorf("%s in %s: got %v, want %q", c.pattern, c.file, got, c.want)
		}
	}
}
