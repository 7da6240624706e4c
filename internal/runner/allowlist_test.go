package runner

import "testing"

func TestPatternWithoutHostMeansAPublicRegistry(t *testing.T) {
	patterns := []string{"HashiCorp/*", "registry.example.com/acme/thing"}
	for address, want := range map[string]bool{
		"registry.opentofu.org/hashicorp/aws": true, "registry.example.com/acme/thing": true,
		"registry.example.com/hashicorp/aws": false, "registry.terraform.io/acme/thing": false,
	} {
		if allows(patterns, address) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
}
