package vars

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// resolve treats files as a stack's folder, and as the working folder too.
func resolve(t *testing.T, files map[string]string, environ []string, flags []Flag, from Sources) (map[string]stack.Input, diag.List) {
	t.Helper()
	dir := write(t, files)
	from.Tree = source.FromMap(".", files)
	from.Files = append(AutoFiles(from.Tree, "."), from.Files...)
	m, diags := module.Read(from.Tree, ".")
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	from.Given, diags = Gather(environ, flags, dir, dir)
	inputs, problems := Resolve(m.Variables, from)
	return inputs, append(diags, problems...)
}

func TestTrace(t *testing.T) {
	inputs, diags := resolve(t, map[string]string{
		"main.tf":          "variable \"x\" { default = 0 }\nvariable \"unset\" { default = 0 }",
		"terraform.tfvars": "x = 1", "terraform.tfvars.json": `{"x": 2}`, "b.auto.tfvars": "x = 3", "a.auto.tfvars.json": `{"x": 4}`,
		"prd.tfvars": "\nx = 5", "flag.tfvars": "\ufeff\r\n\r\nx = 12345678901234567890.5\r\n",
	}, []string{"TF_VAR_x=6", "TF_VAR_other=1"}, []Flag{{Value: "x=7"}, {File: true, Value: "flag.tfvars"}}, Sources{
		Files:   []string{"prd.tfvars"},
		Env:     map[string]stack.Input{"x": {Value: cty.StringVal("8"), Origin: stack.Origin{Kind: stack.FromEnvironment, Pos: diag.Pos{File: "terrace.hcl", Line: 2}}}},
		Secrets: []stack.Secret{{Name: "x", Value: "9"}, {Name: "other"}, {Name: "unset", Env: true}, {Name: "unset", Varset: "set"}},
	})
	if len(diags) > 0 || len(inputs) != 1 || !inputs["x"].Value.RawEquals(cty.MustParseNumberVal("12345678901234567890.5")) {
		t.Fatalf("%#v %v", inputs, diags)
	}
	var got []string
	for _, o := range append([]stack.Origin{inputs["x"].Origin}, inputs["x"].Overridden...) {
		got = append(got, string(o.Kind)+" "+o.String())
	}
	want := []string{
		"flag flag.tfvars:3", "flag ", "secret ", "file prd.tfvars:2", "file b.auto.tfvars:1", "file a.auto.tfvars.json:1",
		"file terraform.tfvars.json:1", "file terraform.tfvars:1", "environment terrace.hcl:2", "environment ", "default main.tf:1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const declarations = `variable "count_of" { type = number }
variable "list" { type = list(string) }
variable "keys" {
  type      = map(number)
  sensitive = true
}
variable "token" { ephemeral = true }`

func TestMarks(t *testing.T) {
	inputs, diags := resolve(t, map[string]string{"main.tf": declarations}, []string{"TF_VAR_keys={a=1}", "TF_VAR_token=t", "TF_VAR_count_of=3"}, nil,
		Sources{Secrets: []stack.Secret{{Name: "list", Value: `["s"]`}}})
	for name, want := range map[string]cty.Value{
		"keys":     cty.ObjectVal(map[string]cty.Value{"a": cty.NumberIntVal(1)}).Mark(stack.Sensitive),
		"token":    cty.StringVal("t").Mark(stack.Ephemeral),
		"list":     cty.TupleVal([]cty.Value{cty.StringVal("s")}).Mark(stack.Sensitive),
		"count_of": cty.StringVal("3"),
	} {
		if len(diags) > 0 || !inputs[name].Value.RawEquals(want) {
			t.Errorf("%s = %#v; %v", name, inputs[name].Value, diags)
		}
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct {
		file, env, flag, secret, want string
		warning                       bool
	}{
		{file: "\ncount_of = \"x\"", want: "terraform.tfvars:2: Invalid value for variable count_of: Its type is number"},
		{file: `keys = { hunter2 = "hunter2" }`, want: "terraform.tfvars:1: Invalid value for variable keys"},
		{file: `token = hunter2`, want: "terraform.tfvars:1: Invalid value for variable token"},
		{file: `count_of = 1e99999999`, want: "tens of thousands of digits"},
		{file: `count_of = 1/0`, want: "finite number"},
		{file: `variable "x" {}`, want: "only NAME = VALUE"},
		{file: `lsit = []`, want: `terraform.tfvars:1: Value for undeclared variable`, warning: true},
		{env: "TF_VAR_list=hunter2", want: "main.tf:2: Invalid value for variable list: Its type is list(string), so the value of TF_VAR_list"},
		{flag: "lists=hunter2", want: `Did you mean "list"?`},
		{flag: "hunter2", want: "NAME=VALUE"},
		{secret: `{hunter2 = 1}`, want: "the value in the secret store"},
	} {
		var flags []Flag
		var from Sources
		if c.flag != "" {
			flags = []Flag{{Value: c.flag}}
		}
		if c.secret != "" {
			from.Secrets = []stack.Secret{{Name: "list", Value: c.secret}}
		}
		_, diags := resolve(t, map[string]string{"main.tf": declarations, "terraform.tfvars": c.file}, []string{c.env}, flags, from)
		if text := diags.Error(); len(diags) != 1 || diags.HasErrors() == c.warning || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("want %q, got %v", c.want, diags)
		}
	}
}

func TestVarFilePaths(t *testing.T) {
	cwd := write(t, map[string]string{"v.tfvars": "x = 1"})
	given, diags := Gather(nil, []Flag{{File: true, Value: "v.tfvars"}, {File: true, Value: "gone.tfvars"}}, cwd, ".")
	if len(given) != 1 || len(diags) != 1 || !strings.Contains(diags.Error(), "gone.tfvars") {
		t.Fatal(given, diags)
	}
	if err := os.Mkdir(filepath.Join(cwd, "stack"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := FileName("./v.tfvars", cwd, filepath.Join(cwd, "stack")); got != "../v.tfvars" {
		t.Error(got)
	}
}

func TestSplitArgs(t *testing.T) {
	flags, rest, diags := SplitArgs([]string{`TF_CLI_ARGS=-no-color -var 'a=$HOME b' --var=c=d`, `TF_CLI_ARGS_plan=-var-file="my env.tfvars" -lock=false`, "TF_CLI_ARGS_apply=-x"}, "")
	want := []Flag{{File: true, Value: "my env.tfvars"}, {Value: "a=$HOME b"}, {Value: "c=d"}}
	if diff := cmp.Diff(want, flags) + cmp.Diff([]string{"-lock=false", "-no-color"}, rest) + diags.Error(); diff != "" {
		t.Error(diff)
	}
	for _, args := range []string{`-var 'a=hunter2`, "-var-file", "-var a=b;hunter2"} {
		if _, _, diags := SplitArgs([]string{"TF_CLI_ARGS=" + args}, ""); len(diags) != 1 || strings.Contains(diags.Error(), "hunter2") {
			t.Errorf("%s: %v", args, diags)
		}
	}
}

func TestSplitArgsReadsOnlyTheCommandsOwnVariable(t *testing.T) {
	environ := []string{"TF_CLI_ARGS=-var=all=1", "TF_CLI_ARGS_plan=-var=plan=1", "TF_CLI_ARGS_apply=-var-file=apply -no-color", "TF_CLI_ARGS_destroy=-var-file destroy -no-color"}
	for _, command := range []string{"apply", "destroy"} {
		flags, rest, diags := SplitArgs(environ, command)
		want := []Flag{{Value: "plan=1"}, {File: true, Value: command}, {Value: "all=1"}}
		if diff := cmp.Diff(want, flags) + cmp.Diff(want[1:2], CommandFlags(environ, command)) + cmp.Diff([]string{"-no-color"}, rest) + diags.Error(); diff != "" {
			t.Error(command, diff)
		}
	}
}
