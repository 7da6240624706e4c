package config_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const sharedBackend = `backend "s3" {
  config = { bucket = "all", use_lockfile = true, key = "${stack}/${deployment}" }
  ensure {}
}
`

func inherit(t *testing.T, dir string, files map[string]string) *config.Config {
	t.Helper()
	c, diags := config.Read(source.FromMap(dir, files))
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return c
}

func TestNearerFilesWinKeyByKey(t *testing.T) {
	c := inherit(t, "team/web", map[string]string{
		"terrace.hcl": sharedBackend + `
policy {}
checkov { baseline = "known.json" }
approval {
  auto    = "all"
  timeout = "1h"
  protect = ["a.*"]
}
deployment "prd" {
  env       = { A = "top", B = "top", C = "top" }
  var_files = ["prd.tfvars"]
  approval { auto = "none" }
}
generate "acl" {}
`,
		"team/terrace.hcl": `approval { protect = null }`,
		"team/web/terrace.hcl": `
approval {
  auto    = "create-only"
  protect = [for kind in ["b"] : "${kind}.*"]
}
deployment "prd" { env = { "B" = "own", C = null } }
backend "s3" { config = { bucket = "own" } }
`,
	})
	if a := c.Approval; a.Auto != stack.AutoCreateOnly || a.Timeout != time.Hour || !slices.Equal(a.Protect, []addr.Pattern{"a.*", "b.*"}) {
		t.Errorf("approval: %+v", a)
	}
	prd := c.Deployment("prd")
	if env, _ := prd.Env(stack.Scope{}); len(env) != 2 || env["A"] != "top" || env["B"] != "own" || prd.Approval.Auto != stack.AutoNone {
		t.Errorf("prd: %v, %+v", env, prd.Approval)
	}
	paths := []string{c.Policy.Paths[0], c.Checkov.Baseline, prd.VarFiles[0].Text}
	if !slices.Equal(paths, []string{"../../policy", "../../known.json", "../../prd.tfvars"}) {
		t.Errorf("paths: %v", paths)
	}
	b, diags := c.BackendOf(addr.Unit{Deployment: "prd", Component: addr.Main})
	if len(diags) > 0 || b.Config["bucket"].AsString() != "own" || b.Config["key"].AsString() != "team.web/prd" || b.Ensure == nil {
		t.Errorf("backend: %+v, %v", b, diags)
	}
}

func TestInheritedDeploymentsAreOnlyDefaults(t *testing.T) {
	c := inherit(t, "web", map[string]string{"terrace.hcl": `
deployment "stg" { after = ["dev"] }
deployment "prd" { after = ["stg"] }
`})
	order, diags := c.Order([]string{"prd", "dev"})
	if after := c.Deployment("prd").Start().After; len(c.Names())+len(diags) > 0 || order[0] != "dev" || !slices.Equal(after, []string{"dev"}) {
		t.Errorf("names %v, order %v, after %v, %v", c.Names(), order, after, diags)
	}
}

func TestWhichFilesAreInherited(t *testing.T) {
	const all, createOnly = `approval { auto = "all" }` + "\n", `approval { auto = "create-only" }` + "\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  stack.Auto
	}{
		"a stack's own is passed over": {map[string]string{"terrace.hcl": createOnly, "a/terrace.hcl": all, "a/main.tf": ""}, stack.AutoCreateOnly},
		"unless it has a stacks block": {map[string]string{"a/terrace.hcl": all + "stacks {}", "a/main.tf": ""}, stack.AutoAll},
		"root ends the search":         {map[string]string{"terrace.hcl": all, "a/terrace.hcl": "root = true"}, stack.AutoNone},
		"also in the stack itself":     {map[string]string{"terrace.hcl": all, "a/b/terrace.hcl": "root = true"}, stack.AutoNone},
	} {
		if got := inherit(t, "a/b", c.files).Approval.Auto; got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestNamesFromPaths(t *testing.T) {
	for _, c := range []struct {
		files        map[string]string
		name, shared string
	}{
		{map[string]string{}, "", ""},
		{map[string]string{"terrace.hcl": ""}, "", "a.b"},
		{map[string]string{"terrace.hcl": sharedBackend}, "a.b", "a.b"},
		{map[string]string{"terrace.hcl": "", "a/terrace.hcl": sharedBackend}, "b", "b"},
		{map[string]string{"terrace.hcl": `identity { project = "p" }`}, "a.b", "a.b"},
		{map[string]string{"terrace.hcl": sharedBackend, "a/terrace.hcl": `name = "team"`}, "team.b", "team.b"},
		{map[string]string{"terrace.hcl": `name = "top"`, "a/b/terrace.hcl": `name = "own"`}, "own", "own"},
	} {
		if got := inherit(t, "a/b", c.files); got.Name != c.name || got.SharedName() != c.shared {
			t.Errorf("%v: got %q and %q", c.files, got.Name, got.SharedName())
		}
	}
	seen := map[string]bool{}
	for _, dir := range []string{"a/b", "a.b", "a b", "a_b", "-a", strings.Repeat("x/", 70) + "1", strings.Repeat("x/", 70) + "2"} {
		name := inherit(t, dir, map[string]string{"terrace.hcl": sharedBackend}).Name
		if seen[name] || !addr.ValidName(name) {
			t.Errorf("%s is named %q", dir, name)
		}
		seen[name] = true
	}
}

func TestErrorsAboveKeepTheirPlace(t *testing.T) {
	for _, text := range []string{"\napproval { protect = \"a\" }", "\napprovals {}", "\nroot = 3", "\nname = \"a b\"", "\nstacks { exclude = [\"../a\"] }", "\n}"} {
		_, diags := config.Read(source.FromMap("a", map[string]string{"terrace.hcl": text, "a/terrace.hcl": `approval { protect = ["b"] }`}))
		if len(diags) != 1 || !diags.HasErrors() || diags[0].Pos.String() != "../terrace.hcl:2" {
			t.Errorf("%q: %v", text, diags)
		}
	}
}
