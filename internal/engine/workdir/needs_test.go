package workdir

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace/terrace/internal/stack"
)

func TestNeedsAreTheEngines(t *testing.T) {
	needs := Needs{}
	sure := needs.add([]*config{
		parseConfig("main.tf", []byte(`
			terraform {
			  required_providers {
			    cloud = { source = "Example.com/Acme/Cloud", version = "~> 1.0", configuration_aliases = [cloud.west] }
			    tls   = "< 3.0"
			  }
			}
			provider "random" { version = "3.1.0" }
			resource "terraform_data" "a" {}
			resource "aws_vpc" "a" { provider = cloud.west }
			check "up" {
			  data "http" "a" {}
			}`)),
		parseConfig("more.tf.json", []byte(`{"resource": {"google_x": {"a": {"provider": "cloud.west"}}}}`)),
		parseConfig("override.tf", []byte("terraform {\n required_providers {\n tls = { version = \"4.0.0\" }\n }\n}")),
	}, stack.Tofu)
	state := `{"resources": [{"provider": "module.m.provider[\"registry.terraform.io/hashicorp/null\"].alias"},
		{"provider": "provider[\"terraform.io/builtin/terraform\"]"}]}`
	sure = needs.AddState([]byte(state), stack.Tofu) && sure
	const registry = "registry.opentofu.org/hashicorp/"
	want := Needs{
		"example.com/acme/cloud": {"~> 1.0"}, registry + "tls": {"4.0.0"}, registry + "random": {"3.1.0"}, registry + "http": nil, registry + "null": nil,
	}
	if diff := cmp.Diff(want, needs, cmpopts.EquateEmpty()); diff != "" || !sure {
		t.Errorf("sure: %t\n%s", sure, diff)
	}
	if needs.AddState([]byte(`{"encrypted_data": "x"}`), stack.Tofu) {
		t.Error("an encrypted state was taken for an empty one")
	}
}
