package rootmodule

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/stack"
)

func onDisk(t *testing.T, f files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestScaffoldReadsBack(t *testing.T) {
	s3 := withBackend("s3", "bucket = \"b\"\nkey = \"k\"")
	for name, c := range map[string]struct {
		files files
		want  []string // per deployment: name, workspace, var files and any location
		note  string
	}{
		"plain": {files{"main.tf": "", "terraform.tfvars": "", "a.auto.tfvars": "", "example.tfvars": "", "terraform.tfstate": "{}"},
			[]string{"default default"}, "`terrace state push terraform.tfstate -d default`"},
		"env_vars": {files{"main.tf": "", "env_vars/dev.tfvars": "", "env_vars/prd.tfvars": "", "terraform.tfstate": "{}"},
			[]string{"dev dev env_vars/dev.tfvars", "prd prd env_vars/prd.tfvars"}, "terraform.tfstate -d NAME"},
		"shared in env_vars": {files{"main.tf": "", "env_vars/common.tfvars": "", "env_vars/prd.tfvars": "", "env_vars/prd.secret.tfvars": ""},
			[]string{"prd prd env_vars/common.tfvars env_vars/prd.tfvars"}, "Left out env_vars/prd.secret.tfvars"},
		"files in envs": {files{"main.tf": s3, "envs/common.tfvars": "", "envs/dev.tfvars": "", "envs/dev.s3.tfbackend": `key = "d"`, "envs/prd.tfvars": "", "backends/prd.hcl": `key = "p"`, "envs/stg.tfvars": "", "envs/stg.backend.tfvars": `key = "s"`},
			[]string{"dev default envs/common.tfvars envs/dev.tfvars s3://b/d", "prd default envs/common.tfvars envs/prd.tfvars s3://b/p", "stg default envs/common.tfvars envs/stg.tfvars s3://b/s"}, "s3 backend"},
		"folders": {files{"main.tf": s3, "environments/dev/terraform.tfvars": "", "environments/dev/a.tfvars": "", "environments/dev/backend.hcl": `key = "d"`},
			[]string{"dev default environments/dev/terraform.tfvars environments/dev/a.tfvars s3://b/d"}, "Found deployment dev"},
		"local workspaces": {files{"main.tf": "", "dev.tfvars": "", "terraform.tfstate.d/dev/terraform.tfstate": "{}", "terraform.tfstate": "{}"},
			[]string{"default default", "dev dev dev.tfvars"}, "push terraform.tfstate.d/dev/terraform.tfstate -d dev`"},
		"remote workspaces": {files{"main.tf": s3, "dev.tfvars": "", "prd.tfvars": "", "my env.tfvars": "", ".terraform/environment": "prd"},
			[]string{"dev dev dev.tfvars s3://b/env:/dev/k", "prd prd prd.tfvars s3://b/env:/prd/k"}, "Left out my env.tfvars"},
	} {
		t.Run(name, func(t *testing.T) {
			content, notes, err := Scaffold(onDisk(t, c.files))
			if err != nil || !strings.Contains(strings.Join(notes, "\n"), c.note) {
				t.Errorf("want a note with %q, got %q, %v", c.note, notes, err)
			}
			c.files["terrace.hcl"] = string(content)
			s := read(t, c.files)
			var got []string
			for _, d := range s.Deployments {
				u := unitOf(t, s, d.Name, stack.Scope{})
				parts := append([]string{d.Name, u.Workspace}, d.VarFiles...)
				if u.Backend != nil {
					parts = append(parts, u.Backend.Location)
				}
				got = append(got, strings.Join(parts, " "))
				same(t, stack.AutoNone, d.Approval.Auto)
			}
			same(t, c.want, got)
		})
	}
}

func TestScaffoldNotes(t *testing.T) {
	for note, f := range map[string]files{
		"`terrace -C envs/prd init`":  {"envs/prd/main.tf": "", "envs/prd/terraform.tfvars": ""},
		"no .tf or .tofu files":       {},
		"would both keep their state": {"main.tf": withBackend("gcs", `bucket = "b"`), "a.tfvars": "", "b.tfvars": ""},
	} {
		content, notes, err := Scaffold(onDisk(t, f))
		if err != nil || !strings.Contains(strings.Join(notes, "\n"), note) || strings.Contains(string(content), `deployment "dev"`) {
			t.Errorf("want %q, got %q, %v in\n%s", note, notes, err, content)
		}
	}
	if _, _, err := Scaffold(filepath.Join(t.TempDir(), "gone")); err == nil {
		t.Error("a missing folder is an error")
	}
}
