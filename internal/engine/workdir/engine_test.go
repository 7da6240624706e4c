package workdir

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

type values = map[string]cty.Value

var str = cty.StringVal

func TestInputsSurvivePlanAndApply(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		utf16 := "\xff\xfe" + strings.Join(strings.Split(`output "o" { value = "wide" }`, ""), "\x00") + "\x00"
		spec := func(token string) Spec {
			s := specOf(t, map[string]string{
				"app/main.tf": "\xef\xbb\xbf" + `
					terraform {
					  cloud { organization = "acme" }
					}
					variable "text" {}
					variable "n" { type = number }
					variable "keys" {}
					variable "secret" { type = map(string) }
					variable "left" { default = "default" }
					variable "extra" {}
					variable "converted" { type = set(object({ a = string, b = optional(list(number), [1]) })) }
					variable "none" {
					  default  = "kept"
					  nullable = false
					}
					variable "token" { ephemeral = true }
					module "wide" { source = "../wide" }
					resource "terraform_data" "each" { for_each = var.keys }
					resource "terraform_data" "token" {
					  provisioner "local-exec" { command = "echo ${var.token} > token.txt" }
					}
					output "all" { value = [var.text, var.n, var.left, var.extra, module.wide.o] }
					output "secret" { value = var.secret }`,
				"app/terraform.tfvars": `left = "loaded twice"`, "app/a.auto.tfvars.json": `{"left": "loaded twice"}`, "wide/main.tf": utf16,
			}, values{
				"text": str("${x} %{y}"), "n": cty.MustParseNumberVal("12345678901234567890.5"), "token": str(token).Mark(stack.Ephemeral),
				"converted": cty.TupleVal([]cty.Value{cty.ObjectVal(values{"a": cty.NumberFloatVal(0.1)})}), "none": cty.NullVal(cty.DynamicPseudoType),
				"keys": cty.SetVal([]cty.Value{str("a")}), "secret": cty.MapVal(values{"k": str("s").Mark(stack.Sensitive)}),
			})
			s.Unit.Files = map[string][]byte{"app/é.auto.tfvars": []byte("extra = \"added\"\ntext = \"weaker\"")}
			s.SensitiveOutputs = []string{"secret", "gone"}
			return s
		}
		p := r.plan(spec("first"))
		p.want(t, map[string]string{"all": `["${x} %{y}",12345678901234567890.5,"default","added","wide"]`})
		if string(p.Outputs["secret"].Sensitive) != "true" {
			t.Error("the output is not sensitive")
		}
		must(t, r.Clear())
		r.prepare(spec("second"))
		if !r.Ready() {
			t.Error("a new value asks for a new init")
		}
		r.run("apply", "-input=false", r.planFile())
		if got := contentOf(r.Abs("app/token.txt")); got != "second\n" || !strings.Contains(r.storedState(), `"index_key":`) {
			t.Errorf("applied with %q, to state %s", got, r.storedState())
		}

		unmarked := spec("third")
		unmarked.SensitiveOutputs = nil
		if got := r.failures(unmarked); len(got) != 1 || got[0].Pos != unmarked.Unit.Module.Outputs["secret"].Pos {
			t.Errorf("the variable is not sensitive: %v", got)
		}
	})
}

func TestWorkspaceIsTheUnits(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		s := specOf(t, map[string]string{
			"app/main.tf": `
				terraform {
				  backend "local" {}
				}
				module "child" { source = "../child" }
				resource "terraform_data" "a" {
				  lifecycle {
				    precondition {
				      condition     = terraform.workspace != "default"
				      error_message = "Wrong workspace."
				    }
				  }
				}
				output "all" { value = [terraform.workspace, [for terraform in [{ workspace = "own" }] : terraform.workspace], module.child] }`,
			"app/shared.tf": "-> ../shared.txt", "child/shared.tf": "-> ../shared.txt",
			"shared.txt":         "output \"shared\" {\n value = <<-E\n  in ${terraform.workspace} $${terraform.workspace}\n  E\n}",
			"child/main.tf.json": `{"variable": {"v": {"default": "${terraform.workspace}"}}, "output": {"json": {"value": "${terraform.workspace} ${var.v}"}}}`,
		}, nil)
		for _, name := range []string{"prd", "prd", "stg"} {
			s.Unit.Workspace = name
			r.plan(s).want(t, map[string]string{"all": strings.ReplaceAll(
				`["W",["own"],{"json":"W ${terraform.workspace}","shared":"in W ${terraform.workspace}\n"}]`, "W", name)})
			if written, err := r.Written(s.Tree.Blobs); len(written) > 0 || err != nil {
				t.Errorf("written: %v, %v", written, err)
			}
		}
	})
}

func TestWorkspaceInDownloadedModule(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		archive, err := os.Create(filepath.Join(t.TempDir(), "m.zip"))
		must(t, err)
		outside := t.TempDir()
		const text = `output "w" { value = terraform.workspace }`
		write(t, filepath.Join(outside, "main.tf"), text)
		packer := zip.NewWriter(archive)
		must(t, packer.AddFS(os.DirFS(outside)))
		must(t, packer.Close())
		must(t, archive.Close())

		calling := func(source string) Spec {
			return specOf(t, map[string]string{"app/main.tf": "module \"m\" { source = " + quote(source) + " }\noutput \"w\" { value = module.m.w }"}, nil)
		}
		s := calling(archive.Name())
		for _, name := range []string{"prd", "default"} {
			s.Unit.Workspace = name
			r.plan(s).want(t, map[string]string{"w": `"` + name + `"`})
		}

		// The engine links to a module with an absolute source, and the user's files must stay as they are.
		s = calling(outside)
		s.Engine, s.Unit.Workspace = r.engine, "prd"
		must(t, r.Build(s))
		r.run("init")
		if err := r.Initialized(); err == nil || !strings.HasPrefix(err.Error(), "app/main.tf:1: Module outside") || contentOf(filepath.Join(outside, "main.tf")) != text {
			t.Errorf("got %v", err)
		}
	})
}

func TestProviders(t *testing.T) {
	testenv.Providers(t, "tls", "random")
	onEngines(t, func(t *testing.T, r *rig) {
		providerPos := diag.Pos{File: "providers.hcl", Line: 9}
		spec := func(proxy values) Spec {
			s := specOf(t, map[string]string{
				"app/main.tf": `
					terraform {
					  required_providers {
					    tls = { source = "hashicorp/tls", version = "~> 1.0", configuration_aliases = [tls.west] }
					  }
					}
					provider "tls" {}
					resource "random_pet" "undeclared" { provider = dice }
					resource "tls_private_key" "default" { algorithm = "ED25519" }
					resource "tls_private_key" "west" {
					  provider  = tls.west
					  algorithm = "ED25519"
					}`,
				"app/own.tf.json": `{"provider": {"tls": [{"alias": "east", "bad": 1}, {"alias": "own"}, {"alias": "north", "bad": 1}]}}`,
			}, nil)
			config := stack.Body{Blocks: []stack.Block{{Type: "proxy", Body: stack.Body{Attributes: proxy}}}}
			for _, id := range []string{"tls.", "tls.west", "tls.east", "tls.north"} {
				name, alias, _ := strings.Cut(id, ".")
				s.Unit.Providers = append(s.Unit.Providers, stack.Provider{Name: name, Alias: alias, Source: "hashicorp/tls", Version: ">= 4", Config: config, Pos: providerPos})
			}
			s.Unit.Providers = append(s.Unit.Providers, stack.Provider{Name: "dice", Source: "hashicorp/random"})
			return s
		}
		proxy := func(password cty.Value) values {
			return values{"url": str("http://127.0.0.1:1"), "username": str("plain-user"), "password": password, "from_env": cty.NullVal(cty.Bool)}
		}
		r.plan(spec(proxy(str("first-token").Mark(stack.Ephemeral))))
		r.prepare(spec(proxy(str("second-token").Mark(stack.Ephemeral))))
		r.run("apply", "-input=false", r.planFile())
		stored := r.storedState() + unzipped(t, r.planFile()) + r.run("show", "-json", r.planFile())
		for _, v := range []string{"plain-user", "-token"} {
			if strings.Contains(stored, v) {
				t.Errorf("%s is in the plan or the state", v)
			}
		}
		if !strings.Contains(r.storedState(), `tls\"].west`) {
			t.Errorf("the alias was not used: %s", r.storedState())
		}

		r.run("validate")
		r.plan(spec(proxy(cty.UnknownVal(cty.String))))
		for _, d := range r.failures(spec(values{"url": str("ftp://127.0.0.1")})) {
			if d.Pos != providerPos {
				t.Errorf("not at the provider's block: %v", d)
			}
		}
	})
}

func unzipped(t *testing.T, file string) string {
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer archive.Close()
	var all []byte
	for _, f := range archive.File {
		content, err := fs.ReadFile(archive, f.Name)
		must(t, err)
		all = append(all, content...)
	}
	return string(all)
}

func TestLockFilePinsEitherEngine(t *testing.T) {
	testenv.Providers(t, "random")
	onEngines(t, func(t *testing.T, r *rig) {
		other := stack.Tofu.Registry()
		if r.engine == stack.Tofu {
			other = stack.Terraform.Registry()
		}
		spec := func(version string) Spec {
			s := specOf(t, map[string]string{
				"app/main.tf": `
					terraform {
					  required_providers {
					    random = {}
					  }
					}
					resource "random_pet" "a" {}`,
				lockName: "provider \"" + other + "/hashicorp/random\" {\n version = \"" + version + "\"\n hashes = [\"h1:other=\"]\n}\n" +
					"provider \"" + other + "/acme/unused\" {\n version = \"1.0.0\"\n}",
			}, nil)
			s.Engine, s.Unit.LockFile = r.engine, lockName
			return s
		}
		must(t, r.Build(spec("0.0.1")))
		if out, err := r.try("init", "-no-color"); err == nil || !strings.Contains(out, "0.0.1") {
			t.Fatalf("the pin was not honoured:\n%s", out)
		}

		unpinned := spec("")
		unpinned.Unit.LockFile = ""
		r.prepare(unpinned)
		chosen, err := r.LockFile()
		must(t, err)
		s := spec(regexp.MustCompile(`version\s*= "(.+)"`).FindStringSubmatch(string(chosen))[1])
		r.plan(s)
		saved, err := r.LockFile()
		must(t, err)
		for _, files := range []map[string][]byte{nil, {"app/" + lockName: saved}} {
			s.Unit.Files = files
			r.prepare(s)
			if now, _ := r.LockFile(); !r.Ready() || !slices.Equal(now, saved) {
				t.Errorf("ready: %t, with lock file:\n%s", r.Ready(), now)
			}
		}
		must(t, os.RemoveAll(filepath.Join(r.Module(), dataDir, "providers")))
		r.prepare(s)
		if r.Ready() {
			t.Error("ready without its provider")
		}
		r.run("apply", "-input=false", r.planFile())
	})
}
