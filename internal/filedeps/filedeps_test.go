package filedeps_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
)

// around is the repository around the stack in app.
var around = map[string]string{
	"shared/a.txt": "", "shared/b.txt": "", "shared/deep/c.json": "{}", "src/index.js": "", "src/node_modules/x.js": "",
	"shared/outer.tpl": `cat ../src/index.js ${file("../shared/a.txt")} ${templatefile("${dir}/inner.tpl", {})}`,
	"shared/inner.tpl": `${filemd5("../shared/b.txt")}`,
	"lib/main.tf":      "variable \"p\" { default = \"\" }\noutput \"text\" { value = file(var.p) }\noutput \"up\" { value = \"${path.module}/../shared\" }",
	"app/cfg.yaml":     "root: ..\nname: web\npath: /\nsrc: ../src", "app/templates/web.tpl": "", "app/lambda/node_modules/y.js": "",
}

func treeWith(files map[string]string) *source.Tree {
	all := maps.Clone(around)
	for name, text := range files {
		all["app/"+name] = text
	}
	return source.FromMap("app", all)
}

// beyond lists what an answer has outside the stack's folder.
func beyond(a *filedeps.Answer) string {
	return strings.Join(slices.DeleteFunc(a.Names(), func(name string) bool { return strings.HasPrefix(name+"/", "app/") }), " ")
}

func value(expr string) string { return "output \"o\" {\n  value = " + expr + "\n}\n" }

func resource(kind, body string) string {
	return "resource \"" + kind + "\" \"r\" {\n" + body + "\n}\n"
}

func remoteState(backend, config string) string {
	return "data \"terraform_remote_state\" \"s\" {\nbackend = " + backend + "\nconfig = " + config + "\n}\n"
}

const (
	cfg    = "locals { cfg = yamldecode(file(\"${path.module}/cfg.yaml\")) }\n"
	lambda = "module \"fn\" {\n  source = \"terraform-aws-modules/lambda/aws\"\n"
)

func TestBounded(t *testing.T) {
	for code, want := range map[string]string{
		value(`file("${path.module}/../shared/a.txt")`):                                               "shared/a.txt",
		value(`file("${path.cwd}/${path.module}/../shared/a.txt")`):                                   "shared/a.txt",
		value(`file(format("%s/%s/a.txt", dirname(abspath(path.root)), "shared"))`):                   "shared/a.txt",
		value(`file(join("/", ["..", "shared", var.x ? "a.txt" : "b.txt"]))`):                         "shared/a.txt shared/b.txt",
		value(`[for n in ["a", "b"] : filesha1("../shared/${n}.txt")]`):                               "shared/a.txt shared/b.txt",
		value(`[for f in fileset("../shared", "**/*.{json,yaml}") : file("../shared/${f}")]`):         "shared/deep/c.json",
		value(`fileset(path.module, "../src/**")`):                                                    "src/index.js src/node_modules/x.js",
		value(`file("../shared/${var.name}.txt")`):                                                    "shared/a.txt shared/b.txt",
		value(`file(lookup(merge({ a = "../shared/a.txt" }, { b = "../shared/b.txt" }), "a", null))`): "shared/a.txt",
		value(`templatefile("../shared/outer.tpl", { dir = "../shared" })`):                           "shared/a.txt shared/b.txt shared/inner.tpl shared/outer.tpl",
		value(`file("../shared/outer.tpl")`):                                                          "shared/outer.tpl",
		value(`file(var.o.p)`) + `variable "o" { type = object({ p = optional(string, "../shared/a.txt") }) }` + "\n" +
			`variable "o" { default = {} }`: "shared/a.txt",
		"module \"m\" {\n source = \"../lib\"\n p = \"${module.m.up}/b.txt\"\n}":                       "lib shared/b.txt",
		resource("aws_s3_object", "for_each = toset([\"a\"])\nsource = \"../shared/${each.key}.txt\""): "shared/a.txt",
		resource("acme_thing", "dynamic \"x\" {\nfor_each = [\"../src\"]\ncontent { y = x.value }\n}"): "src",
		lambda + "source_path = [{ path = \"../src\", commands = [\"npm ci\"] }]\n}":                   "src",
		remoteState(`"local"`, `{ path = "../shared/deep/c.json" }`):                                   "shared/deep/c.json",
		remoteState(`"local"`, `{ workspace_dir = "../shared/deep" }`):                                 "shared/deep",
		remoteState(`"gcs"`, `{ credentials = "../shared/a.txt" }`):                                    "shared/a.txt",
		resource("acme_thing", `x = [{ y = { z = [["../shared/a.txt"]] } }]`):                          "shared/a.txt",
		resource("acme_thing", `x = { "../shared/a.txt" = "/etc/a" }`):                                 "shared/a.txt",

		// These are ordinary, and stay in their folder.
		value(`templatefile("${path.module}/templates/${var.name}.tpl", {})`):                                                              "",
		cfg + value(`file("${path.module}/templates/${local.cfg.name}.tpl")`):                                                              "",
		resource("aws_s3_object", "for_each = fileset(path.module, \"templates/*\")\ncontent = file(\"${path.module}/${each.value}\")"):    "",
		cfg + resource("aws_iam_instance_profile", "path = local.cfg.path\nname = var.name\nrole = aws_iam_role.r.name"):                   "",
		resource("aws_lb_target_group", "health_check { path = \"/health\" }\npath_pattern = [\"/api/*\"]\nsource_arn = aws_x.y.arn"):      "",
		resource("vault_mount", "path = \"secret/${var.team}/${aws_x.y.id}\"\ndescription = \"see ../shared/a.txt\""):                      "",
		resource("aws_instance", "user_data = \"#!/bin/sh\\ncd ../src\\n\"\ntags = { Dir = path.cwd }\nname = basename(path.cwd)"):         "",
		resource("local_file", "filename = \"${path.module}/out/${aws_x.y.id}.txt\"") + "# provisioner \"local-exec\" { ../shared/a.txt }": "",
		resource("aws_lambda_function", "filename = data.archive_file.z.output_path") +
			"data \"archive_file\" \"z\" {\nsource_dir = \"lambda\"\noutput_path = \"/tmp/${random_id.r.hex}.zip\"\n}": "",
		remoteState(`"consul"`, `{ path = "${var.team}/net", address = aws_x.y.id }`):        "",
		resource("aws_instance", "provisioner \"remote-exec\" { inline = [\"cd ../src\"] }"): "",
		lambda + "function_name = var.name\nrole_path = \"/\"\nvpc_id = module.vpc.id\n}":    "",
	} {
		a := treeWith(map[string]string{"main.tf": code}).StackReads(nil, nil)
		if got := beyond(a); a.Unbounded || a.Outside != nil || got != want {
			t.Errorf("%s\nreads %q, want %q; unbounded: %s; outside: %v", code, got, want, a.Reason, a.Outside)
		}
	}
}

func TestUnbounded(t *testing.T) {
	for code, want := range map[string]string{
		resource("terraform_data", `provisioner "local-exec" { command = "make" }`): "it runs a local-exec provisioner (main.tf:2)",
		`data "external" "e" { program = ["x"] }`:                                   "it runs a program in data.external.e (main.tf:1)",
		"check \"c\" {\n data \"local_command\" \"e\" {}\n}":                        "it runs a program in data.local_command.e (main.tf:2)",
		"provider \"kubernetes\" {\n exec { command = \"aws\" }\n}":                 "it runs a program in provider's exec (main.tf:2)",
		"provider \"helm\" {\n kubernetes = { exec = { command = \"aws\" } }\n}":    "it runs a program in provider's exec (main.tf:2)",
		resource("docker_image", `build { context = "." }`):                         "it runs a program in docker_image's build (main.tf:2)",
		value(`file(var.p)`):                                                          "file is given a path that cannot be determined, from var.p, which has no value (main.tf:2)",
		value(`file("../${var.p}")`):                                                  "file is given a path that cannot be determined, from var.p, which has no value (main.tf:2)",
		value(`file("${path.module}/${data.http.h.body}")`):                           "file is given a path that cannot be determined, from data.http.h (main.tf:2)",
		value(`file("templates/${trim("-../../src/index.js", "-")}")`):                "file is given a path that cannot be determined (main.tf:2)",
		value(`file("templates/${var.p}/../../../x")`):                                "file is given a path that cannot be determined, from var.p, which has no value (main.tf:2)",
		cfg + `data "local_file" "f" { filename = "${local.cfg.root}/shared/a.txt" }`: "filename is given a path from the data file cfg.yaml (main.tf:2)",
		cfg + resource("acme_thing", "anything = local.cfg.src"):                      "anything is given a path from the data file cfg.yaml (main.tf:3)",
		lambda + "source_path = data.http.h.body\n}":                                  "source_path is given a path that cannot be determined, from data.http.h (main.tf:3)",
		`module "m" { source = var.from }`:                                            "the source of module.m cannot be determined (main.tf:1)",
		`module "m" { source = "./" }`:                                                "its modules call each other too deeply to analyse (main.tf:1)",
		"a = " + strings.Repeat("(", 500_000):                                         "it has a file that contains errors, or is too large to analyse (main.tf)",
		"locals {\na = \"${local.a}/${local.a}\"\nb = file(local.a)\n}":               "file is given a path that cannot be determined, from local.a (main.tf:3)",
	} {
		a := treeWith(map[string]string{"main.tf": code}).StackReads(nil, nil)
		if !a.Unbounded || a.Reason.String() != want || (a.Program != nil) != strings.HasPrefix(want, "it runs") {
			t.Errorf("%.200s\ngives %q, want %q", code, a.Reason, want)
		}
	}
}

func TestValuesComeFromEveryKindOfStack(t *testing.T) {
	const reads = "variable \"p\" {}\noutput \"o\" { value = file(\"${path.module}/${var.p}\") }"
	for name, files := range map[string]map[string]string{
		"tfvars":    {"main.tf": reads, "env_vars/prd.tfvars": `p = "../shared/a.txt"`},
		"var_files": {"main.tofu": reads, "terrace.hcl": `deployment "d" { var_files = ["v/x.json"] }`, "v/x.json": `{"p": "../shared/a.txt"}`},
		"env":       {"main.tf": reads, "terrace.hcl": `env = { TF_VAR_p = "../shared/a.txt" }`},
		"a provider's block": {
			"c/main.tf":         "",
			"a.tfcomponent.hcl": "component \"c\" { source = \"./c\" }\nprovider \"helm\" \"h\" {\nconfig {\nkubernetes { config_path = \"../../shared/a.txt\" }\n}\n}",
		},
		"JSON": {"main.tf.json": `{"locals": [{"up": ".."}], "resource": {"a": {"b": {"dynamic": {"x": {
			"for_each": ["a"], "content": {"y": "${file(\"${local.up}/shared/${x.value}.txt\")}"}}}}}}}`},
		"Stack": {
			"c/main.tf": reads, "a.tfdeploy.hcl": `deployment "d" { inputs = { n = "a" } }`,
			"a.tfcomponent.hcl": "component \"c\" {\nsource = \"./c\"\ninputs = { p = \"../../shared/${var.n}.txt\" }\n}",
		},
		"bundle": {"src/main.tf": reads, "massdriver.yaml": "params:\n  properties:\n    p: {default: ../../shared/a.txt}"},
	} {
		if a := treeWith(files).StackReads(nil, nil); a.Unbounded || beyond(a) != "shared/a.txt" {
			t.Errorf("%s: reads %q; %s", name, beyond(a), a.Reason)
		}
	}
	tree := treeWith(map[string]string{"main.tf": reads})
	if a := tree.StackReads(nil, []filedeps.Given{{Name: "p", Text: "../shared/b.txt"}}); beyond(a) != "shared/b.txt" {
		t.Errorf("a given value reads %q", beyond(a))
	}
	unit := func(p cty.Value) *filedeps.Answer {
		return tree.UnitReads(nil, filedeps.Unit{Dir: "app", Inputs: map[string]cty.Value{"p": p}})
	}
	if a := unit(cty.StringVal("../shared/b.txt").Mark("sensitive")); a.Unbounded || beyond(a) != "shared/b.txt" {
		t.Errorf("an input reads %q", beyond(a))
	}
	if !unit(cty.DynamicVal).Unbounded {
		t.Error("an unknown input is bounded")
	}
}

func TestEverySourceOfAValueCountsBesideTheDefault(t *testing.T) {
	const code = "variable \"n\" { default = \"a\" }\noutput \"o\" { value = file(\"../shared/${var.n}.txt\") }"
	for _, c := range []struct {
		settings string
		given    []filedeps.Given
		want     string
	}{
		{"", []filedeps.Given{{Name: "other", Unseen: true}}, "shared/a.txt"},
		{"", []filedeps.Given{{Name: "n", Text: "b"}}, "shared/a.txt shared/b.txt"},
		{"", []filedeps.Given{{Name: "n", Unseen: true}}, "shared/a.txt shared/b.txt"},
		{`deployment "d" { env = { TF_VAR_n = "b" } }`, nil, "shared/a.txt shared/b.txt"},
		{`env = { TF_VAR_n = deployment }`, nil, "shared/a.txt shared/b.txt"},
	} {
		if a := treeWith(map[string]string{"main.tf": code, "terrace.hcl": c.settings}).StackReads(nil, c.given); a.Unbounded || beyond(a) != c.want {
			t.Errorf("%+v: reads %q; %s", c, beyond(a), a.Reason)
		}
	}
}

func TestAnotherStateIsNotedWhateverWatchSays(t *testing.T) {
	for code, want := range map[string]bool{remoteState(`"s3"`, "{}"): true, `data "tfe_outputs" "o" {}`: true, `data "aws_vpc" "v" {}`: false} {
		if a := treeWith(map[string]string{"main.tf": code}).StackReads(&filedeps.Watch{}, nil); a.Unbounded || (a.State != nil) != want {
			t.Errorf("%s: %+v", code, a)
		}
	}
}

func TestOnlyTheEnginesFilesCount(t *testing.T) {
	tree := treeWith(map[string]string{"x.tf": value(`file("../shared/a.txt")`), "x.tofu": value(`file("../shared/b.txt")`)})
	for engine, want := range map[string]string{"terraform": "shared/a.txt", "tofu": "shared/b.txt", "": "shared/a.txt shared/b.txt"} {
		tree.Snapshot.Engine = engine
		if got := beyond(tree.StackReads(nil, nil)); got != want {
			t.Errorf("%q reads %q", engine, got)
		}
	}
}

func TestWatchStandsInPlaceOfEverything(t *testing.T) {
	tree := treeWith(map[string]string{"main.tf": `data "external" "e" {}` + "\n" + value(`file("../shared/a.txt")`)})
	a := tree.StackReads(&filedeps.Watch{Patterns: []filedeps.Pattern{{Glob: "../s*/**/*.json"}, {Glob: "../src"}, {Glob: "../typo/**"}}}, nil)
	if a.Unbounded || a.Program == nil || beyond(a) != "shared/a.txt shared/deep/c.json src" {
		t.Errorf("reads %q: %+v", beyond(a), a)
	}
	if diff := cmp.Diff([]filedeps.Pattern{{Glob: "../typo/**"}}, a.Unmatched); diff != "" {
		t.Error(diff)
	}
}

func TestListsAndOutside(t *testing.T) {
	for code, lists := range map[string]bool{
		value(`fileset(path.module, "*.tf")`):                  true,
		value(`fileset(path.module, "*.js")`):                  false,
		value(`file("${path.module}/${var.x}")`):               false,
		`data "archive_file" "z" { source_dir = path.module }`: true,
		`data "archive_file" "z" { source_dir = "lambda" }`:    false,
	} {
		if got := treeWith(map[string]string{"main.tf": code}).StackReads(nil, nil).Lists("app/extra.tf"); got != lists {
			t.Errorf("%s: lists is %t", code, got)
		}
	}
	for _, name := range []string{`"/etc/motd"`, `pathexpand("~/.ssh/id.pub")`, `"../../above"`} {
		if a := treeWith(map[string]string{"main.tf": value("file(" + name + ")")}).StackReads(nil, nil); a.Unbounded || a.Outside == nil {
			t.Errorf("%s: %+v", name, a)
		}
	}
}

func FuzzOfStack(f *testing.F) {
	f.Add(cfg+value(`file(format("%s/%d%%", dirname(abspath(path.module)), local.cfg.src...))`), `{"locals": {"a": "${fileset(\".\", \"{a,b}/[x]**\")}"}}`)
	f.Fuzz(func(t *testing.T, native, json string) {
		a := treeWith(map[string]string{"main.tf": native, "more.tf.json": json}).StackReads(nil, nil)
		if !slices.Contains(a.Names(), "app") {
			t.Error("the stack does not read its own folder")
		}
	})
}
