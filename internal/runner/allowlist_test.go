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

func TestAPatternMustBeAbleToMatchAProvider(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"hashicorp/*": true, "registry.example.com/*/*": true, "aws": false, "a/b/c/d": false, "hashicorp/": false, "hashicorp/[": false,
	} {
		if err := CheckProviders([]string{pattern}); (err == nil) != valid {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}
