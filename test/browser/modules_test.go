package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

func TestPublishingAModule(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	s, repo := rig.NewServer(t, rig.Options{}), newRepo(t, "terraform-aws-vpc")
	repo.Commit("Add the module", rig.Files{"modules/subnet/main.tf": `variable "zone" { type = string }`, "main.tf": `
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.0" }
  }
}
variable "cidr" {
  type        = string
  description = "The range of <img src=x id=injected> addresses."
}
variable "flow_logs" {
  type = object({
    bucket    = string
    retention = optional(number, 30)
  })
  default     = { bucket = "logs" }
  description = "Where the network's flow logs go, and for how many days they are kept."
}
output "id" {
  value       = var.cidr
  description = "The network's ID."
}`})
	repo.Git("tag", "v1.0.0")
	repo.Git("tag", "v1.1.0")
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "vpc", "repo": repo.Dir, "paused": true}, nil)
	s.Call(http.MethodPost, "/credentials", rig.Object{"host": "git.example", "token": "unused", "stacks": []string{"vpc"}}, nil)
	b := newBrowser(t, s)
	b.signIn()
	b.open("/modules")
	b.want("#suggested", "acme/vpc/aws")
	b.inspect("modules")
	b.press("#suggested button")
	b.want("h1", "acme/vpc/aws", "1.1.0")
	b.want("#usage", s.Host()+"/acme/vpc/aws", "cidr = (required)")
	b.want("#inputs", "required", "<img src=x id=injected>", "optional(number, 30)", `"logs"`)
	b.holds(`!document.getElementById("injected")`)
	b.want("#outputs", "The network's ID.")
	b.want("#providers", "hashicorp/aws", ">= 5.0")
	b.want("#versions", "1.0.0", "not served yet")

	if status := eval[int](b, `(r => (r.open("GET", "/api/registry/v1/modules/acme/vpc/aws/1.1.0/download", false), r.send(), r.status))(new XMLHttpRequest)`); status != http.StatusNoContent {
		t.Fatalf("the download gave %d", status)
	}
	awaitModule := func(text string) {
		rig.Await(t, text, func() bool {
			_, answer := s.Try(http.MethodGet, "/modules/acme/vpc/aws", nil)
			return strings.Contains(string(answer), text)
		})
	}
	awaitModule(`"served"`)
	repo.Commit("Replace it", rig.Files{"main.tf": `variable "other" {}`})
	repo.Git("tag", "--force", "v1.1.0")
	awaitModule(`"moved_to"`)
	b.open("/modules/acme/vpc/aws")
	b.want("#moved-tag", "The tag has moved")
	b.want("#inputs", "flow_logs")
	b.inspect("module")
	b.press(`[aria-label=Submodules] a:last-child`)
	b.want("#usage", "acme/vpc/aws//modules/subnet", "zone")

	b.fill("#withdraw [name=confirm]", "1.1.0")
	b.press("#withdraw button")
	b.want("h1", "1.0.0")
	b.want("#versions", "Withdrawn")
	b.click("#remove summary")
	b.press("#remove button")
	b.want("#modules", "No module is published")
}
