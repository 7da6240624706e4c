package provideraddr

import (
	"testing"

	"github.com/terrace/terrace/internal/stack"
)

func TestParse(t *testing.T) {
	tofu, terraform := stack.Tofu.Registry(), stack.Terraform.Registry()
	for _, c := range []struct {
		source string
		engine stack.EngineName
		want   string
		owner  stack.EngineName
	}{
		{"aws", stack.Tofu, tofu + "/hashicorp/aws", stack.Tofu},
		{"Acme/Cloud", stack.Terraform, terraform + "/acme/cloud", stack.Terraform},
		{terraform + "/acme/cloud", stack.Tofu, terraform + "/acme/cloud", stack.Terraform},
		{"Example.com:443/acme/cloud", stack.Tofu, "example.com/acme/cloud", ""},
		{tofu + ".example.com/acme/cloud", stack.Tofu, tofu + ".example.com/acme/cloud", ""},
	} {
		got, err := Parse(c.source, c.engine)
		if err != nil {
			t.Errorf("%s: %v", c.source, err)
		} else if got.String() != c.want || RegistryOwner(got) != c.owner {
			t.Errorf("%s: got %s, of %q", c.source, got, RegistryOwner(got))
		}
	}
	for _, source := range []string{"", "acme/", "a/b/c/d", "example.com/../cloud", "example.com/?/cloud"} {
		if _, err := Parse(source, stack.Tofu); err == nil {
			t.Errorf("%q is accepted", source)
		}
	}
}

func TestParseFullNeedsAHost(t *testing.T) {
	for address, want := range map[string]bool{"example.com/acme/cloud": true, "acme/cloud": false, "cloud": false, "example.com//cloud": false} {
		_, got := ParseFull(address)
		if got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestKeyIgnoresOnlyThePublicRegistries(t *testing.T) {
	for source, want := range map[string]string{
		"aws":                                    "hashicorp/aws",
		"HashiCorp/AWS":                          "hashicorp/aws",
		stack.Tofu.Registry() + "/hashicorp/aws": "hashicorp/aws",
		stack.Terraform.Registry() + "/hashicorp/aws": "hashicorp/aws",
		"example.com/hashicorp/aws":                   "example.com/hashicorp/aws",
		"not valid":                                   "not valid",
	} {
		got := Key(source)
		if got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
