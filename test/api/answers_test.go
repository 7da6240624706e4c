//go:build unix

package api

import (
	"net/http"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

func TestResourcesAndWhyAgainstAServer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	first := repo.Commit("Add the stacks", rig.Files{
		"terrace.hcl":          settings,
		"net/terraform.tfvars": `zone = "a"`,
		"net/main.tf":          "variable \"zone\" {}\nresource \"terraform_data\" \"vpc\" {}\noutput \"zone\" { value = var.zone }\n",
		"app/main.tf": `data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
resource "terraform_data" "web" { input = data.terraform_remote_state.net.outputs.zone }`,
	})
	s.Call(http.MethodPost, "/repositories", rig.Object{"name": "infra", "repo": repo.Dir, "branch": "main"}, nil)
	rig.Await(t, "the stacks", func() bool {
		status, _ := s.Try(http.MethodGet, "/stacks/infra.app", nil)
		return status == http.StatusOK
	})
	s.SettleRollout(s.RunOf("infra.app", first).ID, "net applied, app applied")
	moved := repo.Commit("Move to zone b", rig.Files{"net/terraform.tfvars": `zone = "b"`})
	s.SettleRollout(s.RunOf("infra.app", moved).ID, "net applied, app applied")

	admin := administrator(t, s, t.TempDir())
	admin.run(0, "resources terraform_data --recursive", "infra.app", "infra.net", "terraform_data.vpc")
	admin.run(0, "resources --stack infra.net --json", `"address": "terraform_data.vpc"`, "!terraform_data.web")
	admin.run(0, "resources web --details", "main.tf:5", "update input, output", moved[:7])
	admin.run(0, "why terraform_data.web --stack infra.app --json", `"file": "../net/terraform.tfvars"`, `"commit": "`+moved+`"`)

	viewer := admin.with("", "TERRACE_TOKEN="+s.Account("viewer", rig.Object{"role": "viewer", "stack": "infra.app"}).Token)
	viewer.run(0, "resources", "terraform_data.web", "!vpc")
	viewer.run(1, "resources --stack infra.net", "No such stack")
	viewer.run(0, "why terraform_data.web --stack infra.app", "that you may not see", "!tfvars", "!Move to zone b")
}
