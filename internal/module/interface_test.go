package module

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/source"
)

func TestDescribe(t *testing.T) {
	tree := source.FromMap(".", map[string]string{
		"m/main.tf": `
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5" }
  }
}
variable "tags" {
  description = "replaced"
  type = object({
    team = optional(string, "ops")
  })
  default = {}
}
variable "zone" {
  description = <<-TEXT
    Where it is.
  TEXT
}
variable "password" {
  type      = string
  default   = "hunter2"
  sensitive = true
}
resource "random_id" "this" {}
output "id" {
  value       = random_id.this.id
  description = "Its ID."
}`,
		"m/more.tf.json": `{"variable": {"sizes": {"type": "list(number)", "default": [1, 2], "description": "In GiB."}}}`,
		"m/override.tf":  `variable "tags" { description = "For all." }`,
	})
	want := Interface{
		Inputs: []Input{
			{Name: "zone", Type: "any", Required: true, Description: "Where it is."},
			{Name: "password", Type: "string", Sensitive: true},
			{Name: "sizes", Type: "list(number)", Default: "[1, 2]", Description: "In GiB."},
			{Name: "tags", Type: "object({\n  team = optional(string, \"ops\")\n})", Default: "{}", Description: "For all."},
		},
		Outputs:   []Output{{Name: "id", Description: "Its ID."}},
		Providers: []Requirement{{"aws", "hashicorp/aws", ">= 5"}, {"random", "hashicorp/random", ""}},
	}
	if diff := cmp.Diff(want, Describe(tree, "m")); diff != "" {
		t.Error(diff)
	}
	broken := Describe(source.FromMap(".", map[string]string{"main.tf": "variable {"}), ".")
	if len(broken.Problems) == 0 || broken.Problems[0].File != "main.tf" {
		t.Errorf("a syntax error gave %+v", broken)
	}
}
