package compose

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

func TestADeploymentMustHaveWhatIsExpected(t *testing.T) {
	cp, src := newComposer(t, map[string]string{
		"main.tf": `
variable "size" { type = number }
variable "zones" { type = set(string) }
variable "moved" {}
variable "hidden" { sensitive = true }
variable "unset" { default = "x" }`,
		"env_vars/a.tfvars": "size = 1\nzones = [\"b\", \"a\"]\nhidden = \"h\"\n",
		"terrace.hcl": `
engine {
  name    = "terraform"
  version = "1.9.8"
}
deployment "a" {
  workspace = "a"
  env       = { REGION = "north" }
}`,
	})
	must(t, cp.store.SetSecret(store.Secret{SecretName: store.SecretName{Name: "TOKEN", Deployment: "a", Env: true}, Value: "old"}))
	must(t, cp.store.SetSecret(store.Secret{SecretName: store.SecretName{Name: "moved", Deployment: "a"}, Value: "m"}))
	for want, change := range map[string]func(*run.Expected){
		"": func(e *run.Expected) {
			e.Inputs["size"], e.Inputs["undeclared"], e.Ignored = "2", "1", []string{"size"}
		},
		"size":           func(e *run.Expected) { e.Inputs["size"] = `"2"` },
		"hidden, moved":  func(e *run.Expected) { e.Inputs["hidden"], e.Inputs["moved"] = `"new"`, `"new"` },
		"zones":          func(e *run.Expected) { delete(e.Inputs, "zones") },
		"REGION":         func(e *run.Expected) { delete(e.Env, "REGION") },
		"NEW, TOKEN":     func(e *run.Expected) { e.Env["NEW"], e.Env["TOKEN"] = "", "new" },
		"engine.version": func(e *run.Expected) { e.Version = "1.9.9" },
		"workspace, var_files, after, approval.auto": func(e *run.Expected) {
			e.Workspace, e.VarFiles, e.After, e.Auto = "b", []string{"b.tfvars"}, []string{"b"}, []string{"all"}
		},
	} {
		e := &run.Expected{
			Inputs: map[string]string{"size": `"1"`, "zones": `["a", "b"]`, "hidden": `"h"`, "moved": `"m"`},
			Env:    map[string]string{"REGION": "north", "TOKEN": "old"}, Workspace: "a", Auto: []string{"none"}, Version: "1.9.8",
		}
		change(e)
		err := cp.checkExpected(src, src.Stack.Deployment("a"), e)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), "These differ: "+want+".") {
			t.Errorf("want %q to differ, got: %v", want, err)
		}
	}
}
