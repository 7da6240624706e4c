package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestLimits passes each limit of docs/reference/limits.md that needs no engine or server.
func TestLimits(t *testing.T) {
	t.Parallel()
	deep := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	root := func(name, text string) map[string]string {
		return map[string]string{
			"main.tf": `variable "a" { default = 1 }`, "terrace.hcl": "policy {}\n",
			"policy/p.rego": "package main\nwarn contains m if m := data.a\n", "policy/a.json": `{"a": "b"}`, name: text,
		}
	}
	stacks := func(forEach, more string) map[string]string {
		return map[string]string{
			"a.tfcomponent.hcl": "component \"a\" {\n  source = \"./a\"\n  for_each = " + forEach + "\n}\n", "a/main.tf": "",
			"a.tfdeploy.hcl": "deployment \"dev\" {}\n" + more, "deep.txt": deep(1010),
		}
	}
	bundle := func(manifest string) map[string]string {
		return map[string]string{"massdriver.yaml": manifest, "src/main.tf": ""}
	}
	generated := func(inventory string) map[string]string {
		return map[string]string{
			"main.tf": "", "i.json": inventory, "t.j2": "locals {}",
			"terrace.hcl": "generate \"a\" {\n  inventory = \"i.json\"\n  template = \"t.j2\"\n  output = \"a.tf\"\n}\n",
		}
	}
	// Each of these asks for so much memory at once that it is stopped at once.
	const huge = `indent(99999999999, "a\nb")`
	locals := func(first, next string, count int) map[string]string {
		var text strings.Builder
		fmt.Fprintf(&text, "locals {\n  l0 = %s\n", first)
		for i := range count {
			fmt.Fprintf(&text, "  l%d = %s\n", i+1, strings.ReplaceAll(next, "X", fmt.Sprint("local.l", i)))
		}
		files := stacks(fmt.Sprintf("{ a = local.l%d }", count), "")
		files["b.tfcomponent.hcl"] = text.String() + "}\n"
		return files
	}
	rule := "orchestrate \"auto_approve\" \"a\" {\n  check {\n    condition = " + huge + " == \"\"\n    reason = \"no\"\n  }\n}\n"
	backend := "terraform {\n  backend \"s3\" {\n    bucket = " + huge + "\n    key = \"a\"\n  }\n}\n"
	var deployments strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&deployments, "deployment \"d%d\" {}\n", i)
	}
	for name, c := range map[string]struct {
		files map[string]string
		grow  string // a file that is made this many MiB long
		mib   int64
		want  []string
	}{
		"any file":       {root("a.zip", ""), "a.zip", 257, []string{"a.zip", "256 MiB", "Move it"}},
		"HCL size":       {root("b.tf", ""), "b.tf", 33, []string{"b.tf", "32 MiB", "Split it"}},
		"data size":      {root("policy/a.json", ""), "policy/a.json", 33, []string{"policy/a.json", "32 MiB", "Split it"}},
		"bundle size":    {bundle(""), "massdriver.yaml", 17, []string{"massdriver.yaml", "8 MB"}},
		"inventory size": {generated(""), "i.json", 33, []string{"i.json", "32 MiB"}},
		"template size":  {generated("{}"), "t.j2", 5, []string{"t.j2", "4 MiB"}},
		"HCL depth":      {files: root("terraform.tfvars", "a = "+deep(2_000_000)), want: []string{"terraform.tfvars:1", "500 levels"}},
		"bundle depth":   {files: bundle("name: a\nparams: " + deep(201)), want: []string{"massdriver.yaml:2", "200"}},
		"decoded depth":  {files: stacks(`jsondecode(file("deep.txt"))`, ""), want: []string{"a.tfcomponent.hcl:3", "1000 levels"}},
		"instances":      {files: stacks(`{ for p in setproduct(range(101), range(100)) : join("-", p) => p }`, ""), want: []string{"a.tfcomponent.hcl:3", "10000 instances"}},
		"product":        {files: stacks(`setproduct(range(1000), range(1000), range(1000))`, ""), want: []string{"a.tfcomponent.hcl:3", "2048 MiB of memory"}},
		"rule":           {files: stacks("{}", rule), want: []string{"a.tfdeploy.hcl:4", "2048 MiB of memory"}},
		"backend":        {files: root("b.tf", backend), want: []string{"b.tf:3", "2048 MiB of memory"}},
		"doubling":       {files: locals(`format("%999999s", "")`, "[X, X]", 60), want: []string{"b.tfcomponent.hcl:9", "64 MiB"}},
		"chain":          {files: locals("1", "X", 6000), want: []string{"b.tfcomponent.hcl", "chain of more than 5000"}},
		"constant":       {files: root("b.tf", `variable "b" { default = 1e99999999 }`), want: []string{"b.tf:1", "thousands of digits"}},
		"type":           {files: root("b.tf", `variable "b" { type = object({ a = optional(string, 1e99999999) }) }`), want: []string{"b.tf:1", "thousands of digits"}},
		"deployments":    {files: stacks("{}", deployments.String()), want: []string{"a.tfdeploy.hcl", "has 1001, and may have 1000"}},
	} {
		dir := layOut(t, c.files)
		if c.grow != "" {
			if err := os.Truncate(filepath.Join(dir, c.grow), c.mib<<20); err != nil {
				t.Fatal(err)
			}
		}
		out, code := terraceIn(t, dir, "validate --config-only")
		for _, want := range c.want {
			if code != 1 || !strings.Contains(out, want) {
				t.Errorf("%s: exit code %d, and no %q in:\n%.600s", name, code, want, out)
				break
			}
		}
	}
}
