package terragrunt

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// test/terragrunt compares with the real Terragrunt. These tests are for what its pinned version lacks or does otherwise.

// read reads the stack in live/app, beside a module with one variable, a.
func read(files map[string]string) (*stack.Stack, diag.List) {
	all := map[string]string{"module/main.tf": `variable "a" { default = "unset" }`}
	maps.Copy(all, files)
	tree := source.FromMap("live/app", all)
	tree.Snapshot.Machine = &source.Machine{Root: "/repo", Project: ".", InGit: true, Environ: []string{}}
	cfg, _ := config.Read(tree)
	return Read(tree, cfg)
}

func expand(t *testing.T, s *stack.Stack, c addr.Component, scope stack.Scope) *stack.Unit {
	t.Helper()
	expansion, diags := s.Deployments[0].Expand(c, scope)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return expansion.Units[0]
}

const withSource = "terraform { source = \"${get_repo_root()}/module\" }\n"

func TestOlderForms(t *testing.T) {
	s, diags := read(map[string]string{
		"live/terragrunt.hcl":     withSource + `locals { name = "parent" }` + "\nretryable_errors = [\"busy\"]\nretry_max_attempts = 5",
		"live/app/terragrunt.hcl": "include {\n path = find_in_parent_folders()\n expose = true\n}\nskip = true\ninputs = { a = include.locals.name }",
	})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	u := expand(t, s, addr.Main, stack.Scope{})
	if got := u.Inputs["a"].Value; !got.RawEquals(cty.StringVal("parent")) {
		t.Errorf("a is %#v", got)
	}
	if len(u.Retries) != 1 || u.Retries[0].Attempts != 5 || u.Retries[0].On[0].String() != "busy" {
		t.Errorf("retries: %+v", u.Retries)
	}
	if want := (stack.Exclusion{Pos: diag.Pos{File: "terragrunt.hcl", Line: 5}, Always: true}); s.Excluded(stack.CommandApply) != want {
		t.Errorf("exclusion: %+v", s.Excluded(stack.CommandApply))
	}
}

func TestAutoinclude(t *testing.T) {
	s, diags := read(map[string]string{
		"unit/terragrunt.hcl": withSource + `inputs = { a = "own" }`,
		"live/app/terragrunt.stack.hcl": `locals { prefix = "in" }
			unit "web" {
			  source = "../../unit"
			  path   = "web"
			  autoinclude {
			    dependency "net" { config_path = unit["eu/net"].path }
			    inputs = { a = "${local.prefix} ${dependency.net.outputs.id}" }
			  }
			}
			unit "eu/net" {
			  source = "../../unit"
			  path   = "net"
			}`,
	})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	if c := s.Components[1]; c.Addr != "web" || !slices.Equal(c.Needs, []addr.Component{"eu_net"}) {
		t.Errorf("components: %+v", s.Components)
	}
	outputs := map[addr.Component]cty.Value{"eu_net": cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal("vpc-1")})}
	if got := expand(t, s, "web", stack.Scope{Outputs: outputs}).Inputs["a"].Value; !got.RawEquals(cty.StringVal("in vpc-1")) {
		t.Errorf("a is %#v", got)
	}
}

// block writes a unit or stack block.
func block(kind, label, source, dir, rest string) string {
	return fmt.Sprintf("%s %q {\nsource = \"${get_repo_root()}/%s\"\npath = %q\n%s\n}\n", kind, label, source, dir, rest)
}

func TestAutoincludeOfAStackFile(t *testing.T) {
	inner := block("unit", "net", "unit", "old", "") + block("unit", "web", "unit", "web", "values = { a = basename(unit.net.path) }")
	moved := block("unit", "net", "unit", "new", "values = { a = local.a }")
	for prefix, files := range map[addr.Component]map[string]string{
		"": {"live/app/terragrunt.stack.hcl": inner + `locals { a = "set" }`, "live/app/terragrunt.autoinclude.stack.hcl": moved},
		"s.": {
			"live/app/terragrunt.stack.hcl": block("stack", "s", "inner", "s", "autoinclude {\n"+moved+"}") + `locals { a = "set" }`,
			"inner/terragrunt.stack.hcl":    inner,
		},
	} {
		files["unit/terragrunt.hcl"] = withSource + `inputs = { a = values.a }`
		s, diags := read(files)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		for c, want := range map[addr.Component]string{prefix + "net": "set", prefix + "web": "new"} {
			if got := expand(t, s, c, stack.Scope{}).Inputs["a"].Value; !got.RawEquals(cty.StringVal(want)) {
				t.Errorf("%s: a is %#v", c, got)
			}
		}
	}
}

func TestAPathIntoANestedStack(t *testing.T) {
	s, diags := read(map[string]string{
		"live/app/terragrunt.stack.hcl": block("stack", "eu", "outer", "europe", "") +
			block("unit", "web", "unit", "web", "autoinclude {\n dependency \"db\" { config_path = stack.eu.data.db.path }\n}"),
		"outer/terragrunt.stack.hcl": block("stack", "data", "inner", "storage", "no_dot_terragrunt_stack = true"),
		"inner/terragrunt.stack.hcl": block("unit", "db", "unit", "${local.dir}", "") + block("unit", "queue", "unit", "queue", "") + `locals { dir = "sql" }`,
		"unit/terragrunt.hcl":        withSource,
	})
	needs := map[addr.Component][]addr.Component{}
	for _, c := range s.Components {
		needs[c.Addr] = c.Needs
	}
	if diags.HasErrors() || !slices.Equal(needs["web"], []addr.Component{"eu.data.db"}) {
		t.Errorf("got %v with %v", needs, diags)
	}
}

func TestUnitsBelowASourceComeWithIt(t *testing.T) {
	s, diags := read(map[string]string{
		"live/app/terragrunt.stack.hcl":   block("stack", "a", "group", "a", "") + block("stack", "b", "group", "b", ""),
		"group/terragrunt.stack.hcl":      "unit \"made\" {\n source = \"template\"\n path = \"made\"\n}",
		"group/template/terragrunt.hcl":   withSource,
		"group/eu/dns/terragrunt.hcl":     withSource + `dependencies { paths = ["../../.terragrunt-stack/made"] }`,
		"group/more/terragrunt.stack.hcl": "unit \"db\" {\n source = \"db\"\n path = \"db\"\n}",
		"group/more/db/terragrunt.hcl":    withSource,
	})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	needs := map[addr.Component][]addr.Component{}
	for _, c := range s.Components {
		needs[c.Addr] = c.Needs
	}
	want := map[addr.Component][]addr.Component{
		"a.made": nil, "a.eu_dns": {"a.made"}, "a.more.db": nil, "b.made": nil, "b.eu_dns": {"b.made"}, "b.more.db": nil,
	}
	if diff := cmp.Diff(want, needs); diff != "" {
		t.Error(diff)
	}
}

func TestUnitsThatTerragruntHasGeneratedStayInTheirStack(t *testing.T) {
	s, diags := read(map[string]string{
		"live/app/terragrunt.stack.hcl":               block("unit", "web", "unit", "web", "no_dot_terragrunt_stack = true"),
		"unit/terragrunt.hcl":                         withSource,
		"unit/dns/terragrunt.hcl":                     withSource + `dependencies { paths = [".."] }`,
		"live/app/web/terragrunt.hcl":                 withSource,
		"live/app/web/.terragrunt-stack-manifest":     "",
		"live/app/web/dns/terragrunt.hcl":             withSource,
		"live/app/web/dns/.terragrunt-stack-manifest": "",
	})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	if diff := cmp.Diff([]string{"web []", "web.dns [web]"}, describeOrder(s)); diff != "" {
		t.Error(diff)
	}
}

func TestAnAutoincludeInAnotherIsRefused(t *testing.T) {
	for _, label := range []string{"replaced", "added"} {
		injected := block("unit", label, "unit", label, "autoinclude { inputs = { a = 1 } }")
		_, diags := read(map[string]string{
			"live/app/terragrunt.stack.hcl": block("stack", "s", "inner", "s", "autoinclude {\n"+injected+"}"),
			"inner/terragrunt.stack.hcl":    block("unit", "replaced", "unit", "replaced", ""),
			"unit/terragrunt.hcl":           withSource,
		})
		if want := "terragrunt.stack.hcl:8: An autoinclude cannot hold another"; !strings.Contains(diags.Error(), want) {
			t.Errorf("%s: want %q, got %v", label, want, diags)
		}
	}
}

func TestAnUnknownOutputDefersTheUnit(t *testing.T) {
	const id = "dependency.net.outputs.id"
	for want, text := range map[string]string{
		"its source (terragrunt.hcl:2)":        `terraform { source = ` + id + ` }`,
		"its backend (terragrunt.hcl:2)":       `remote_state = { backend = "s3", config = { bucket = ` + id + ` } }`,
		"the hook h (terragrunt.hcl:3)":        "terraform {\nbefore_hook \"h\" {\ncommands = [\"apply\"]\nexecute = [\"echo\", " + id + "]\n}\n}",
		"extra_arguments x (terragrunt.hcl:3)": "terraform {\nextra_arguments \"x\" {\ncommands = [\"apply\"]\nenv_vars = { A = " + id + " }\n}\n}",
		"its role (terragrunt.hcl:2)":          `iam_role = ` + id,
	} {
		s, diags := read(map[string]string{
			"live/net/terragrunt.hcl": withSource, "live/app/main.tf": "", "live/app/terragrunt.hcl": "dependency \"net\" { config_path = \"../net\" }\n" + text,
		})
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		if got := expand(t, s, addr.Main, stack.Scope{}).Waits; !strings.HasPrefix(got, want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestErrorsAreAtTheUsersLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nunheard_of = 1":                            "terragrunt.hcl:2: Unsupported argument",
		"locals {\na = local.b\nb = local.a\n}":       "terragrunt.hcl:3: Locals refer to each other",
		`include "a" { path = "../nested.hcl" }`:      "../nested.hcl:1: An included file cannot include another",
		`inputs = { a = get_env("MISSING") }`:         "terrace secret set MISSING --env",
		`dependency "a" { config_path = "." }`:        "terragrunt.hcl:1: A unit depends on itself",
		`dependencies { paths = ["../none"] }`:        "terragrunt.hcl:1: Dependency not found",
		`terraform { source = "oci://a.test/b" }`:     "terragrunt.hcl:1: Invalid source",
		`terraform_binary = "wrapper.sh"`:             "terragrunt.hcl:1: Terrace cannot run wrapper.sh",
		`terragrunt_version_constraint = ">= 2.0"`:    "terragrunt.hcl:1: The unit needs a newer Terragrunt",
		`inputs = read_terragrunt_config(".").inputs`: "reads itself",
	} {
		s, diags := read(map[string]string{"live/app/terragrunt.hcl": text, "live/app/main.tf": "", "live/nested.hcl": `include "b" { path = "b.hcl" }`})
		if !diags.HasErrors() {
			_, diags = s.Deployments[0].Expand(addr.Main, stack.Scope{})
		}
		if got := diags.Only(diag.Error); len(got) == 0 || !strings.Contains(got.Error(), want) {
			t.Errorf("%s: want %q, got %v", text, want, got)
		}
	}
}

func TestAUnitWithErrorsKeepsItsDependencies(t *testing.T) {
	s, diags := read(map[string]string{
		"live/net/terragrunt.hcl": withSource, "live/app/terragrunt.hcl": "dependency \"net\" { config_path = \"../net\" }\ninputs = local.missing",
	})
	if !diags.HasErrors() || len(s.Dependencies) != 1 || s.Dependencies[0].Dir != "../net" {
		t.Errorf("got %+v with %v", s.Dependencies, diags)
	}
}

func TestRemoteSources(t *testing.T) {
	for address, want := range map[string]source.Remote{
		"tfr:///acme/vpc/aws?version=1.2.0":               {Source: "acme/vpc/aws", Version: "1.2.0"},
		"tfr://example.com/acme/vpc/aws//sub?version=2.0": {Source: "example.com/acme/vpc/aws//sub", Version: "2.0"},
		"git::https://example.com/a.git//.?ref=v1":        {Source: "git::https://example.com/a.git?ref=v1"},
		"git@example.com:acme/a.git//b/?ref=v1":           {Source: "git@example.com:acme/a.git//b?ref=v1"},
	} {
		s, diags := read(map[string]string{"live/app/terragrunt.hcl": `terraform { source = "` + address + `" }`})
		if diff := cmp.Diff([]source.Remote{want}, s.Unfetched); diff != "" || diags.HasErrors() {
			t.Errorf("%s: %v\n%s", address, diags, diff)
		}
	}
}

func TestScannersGetTheInputs(t *testing.T) {
	s, _ := read(map[string]string{"live/app/terragrunt.hcl": withSource + `inputs = { a = "0.0.0.0/0", undeclared = 1 }`})
	files := vars.AutoFiles(s.Tree, s.Components[0].Dir)
	if len(files) != 1 {
		t.Fatalf("variable files: %v", files)
	}
	if text, err := s.Tree.ReadText(files[0]); strings.TrimSpace(string(text)) != `a = "0.0.0.0/0"` {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAPathFromOutputsMayLeadToAnyFile(t *testing.T) {
	for value, open := range map[string]bool{
		`file("../${dependency.net.outputs.id}.json")`:              true,
		`[for id in dependency.net.outputs.ids : file("../${id}")]`: true,
		`templatefile("a.txt", { id = dependency.net.outputs.id })`: false,
	} {
		s, diags := read(map[string]string{
			"live/net/terragrunt.hcl": withSource, "live/app/a.txt": "${id}",
			"live/app/terragrunt.hcl": withSource + "dependency \"net\" { config_path = \"../net\" }\ninputs = { a = " + value + " }",
		})
		if got := s.Watch.Assembly.Programs; diags.HasErrors() || len(got) > 0 != open {
			t.Errorf("%s: got %v with %v", value, got, diags)
		}
	}
}
