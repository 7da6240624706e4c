package source

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestIgnoredFiles(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{
		".gitignore": ".env\n*.tfvars\n*.pem\n*.zip\n*.log\n*override.tf\n.terraform.lock.hcl\ndist/\n",
		"infra/main.tf": `module "m" { source = "../mod" }
			variable "cert" { default = "cert.pem" }
			resource "a" "b" {
			  source_dir = "${path.module}/../dist"
			  content    = filebase64("code.zip")
			  excludes   = [".env"]
			  keys       = [var.cert, var.key]
			}`,
		"infra/linked.auto.tfvars.json": "-> ../secrets/shared.pem", "mod/main.tf": "",
	})
	gittest.Write(t, repo, map[string]string{
		"infra/.env": "", "infra/debug.log": "", "infra/other.tfvars": "", "infra/other.pem": "", "mod/.env": "", "infra/untracked.txt": "",
		"infra/cert.pem": "", "infra/given.pem": "", "infra/code.zip": "", "dist/app.js": "", "secrets/shared.pem": "",
		"infra/a.auto.tfvars": "", "infra/env_vars/prd.tfvars": "", "infra/my_override.tf": "", "infra/.terraform.lock.hcl": "",
	})
	snap := take(t, filepath.Join(repo, "infra"), Options{Values: []filedeps.Given{{Name: "key", Text: "given.pem"}}}).Snapshot
	want := []IgnoredFile{
		{Path: "dist/app.js", Named: true}, {Path: "infra/.env"}, {Path: "infra/.terraform.lock.hcl", Named: true}, {Path: "infra/a.auto.tfvars", Named: true},
		{Path: "infra/cert.pem", Named: true}, {Path: "infra/code.zip", Named: true}, {Path: "infra/debug.log"}, {Path: "infra/env_vars/prd.tfvars", Named: true},
		{Path: "infra/given.pem", Named: true}, {Path: "infra/my_override.tf", Named: true}, {Path: "infra/other.pem"}, {Path: "infra/other.tfvars"},
		{Path: "mod/.env"}, {Path: "secrets/shared.pem", Named: true},
	}
	if diff := cmp.Diff(want, snap.Ignored); diff != "" {
		t.Errorf("ignored files (-want +got):\n%s", diff)
	}
	bare := snap.WithoutIgnored(func(IgnoredFile) bool { return true })
	wantPaths(t, NewTree(bare, nil), "infra", ".gitignore", "infra/linked.auto.tfvars.json -> ../secrets/shared.pem",
		"infra/main.tf", "infra/untracked.txt", "mod/main.tf")
}

func TestOnlyDotenvIsIgnoredOutsideGit(t *testing.T) {
	dir := gittest.Write(t, t.TempDir(), map[string]string{"main.tf": "", ".env": "", "notes.txt": ""})
	if got := take(t, dir, Options{}).Snapshot.Ignored; len(got) != 1 || got[0].Path != ".env" {
		t.Errorf("ignored: %v, want only .env", got)
	}
}

func TestIgnoredValuesCountOnlyWhereTheyAreLoaded(t *testing.T) {
	for kind, c := range map[string]struct {
		file, text   string
		values, lock bool
	}{
		"child module": {"main.tf", `module "m" { source = "./src" }`, false, false},
		"component":    {"a.tfcomponent.hcl", `component "m" { source = "./src" }`, false, true},
		"default step": {"massdriver.yaml", "name: a\n", true, true},
		"bundle step":  {"massdriver.yaml", "steps:\n  - path: src\n", true, true},
	} {
		repo := gittest.NewRepo(t, map[string]string{".gitignore": "*.tfvars\n*.lock.hcl\n*override.tf\n", c.file: c.text, "src/main.tf": ""})
		gittest.Write(t, repo, map[string]string{"src/.terraform.lock.hcl": "", "src/a.auto.tfvars": "", "src/override.tf": "", "src/terraform.tfvars": ""})
		want := []IgnoredFile{{Path: "src/.terraform.lock.hcl", Named: c.lock}, {Path: "src/a.auto.tfvars", Named: c.values}, {Path: "src/override.tf", Named: true}, {Path: "src/terraform.tfvars", Named: c.values}}
		if diff := cmp.Diff(want, take(t, repo, Options{}).Snapshot.Ignored); diff != "" {
			t.Errorf("%s (-want +got):\n%s", kind, diff)
		}
	}
}
