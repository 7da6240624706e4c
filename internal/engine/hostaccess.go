package engine

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// HostAccess is the part of a CLI configuration that says how to reach hosts and sign in to them.
type HostAccess struct {
	// Text has those blocks, secrets included.
	Text []byte
	// SignedIn lists the hosts that have credentials, in lower case.
	SignedIn []string
}

// ReadHostAccess gathers the HostAccess of some CLI configuration files. It skips what it cannot read.
func ReadHostAccess(files []string) (access HostAccess) {
	kinds := []string{"host", "credentials", "credentials_helper", "oci_credentials", "oci_default_credentials"}
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			continue
		}
		if json.Valid(text) {
			text = loginsAsHCL(text)
		}
		file, _ := hclsyntax.ParseConfig(text, name, hcl.InitialPos) // the older syntax that the engines accept spoils only its own block
		body, _ := file.Body.(*hclsyntax.Body)
		for _, block := range body.Blocks {
			if slices.Contains(kinds, block.Type) {
				access.Text = append(append(access.Text, block.Range().SliceBytes(text)...), '\n')
			}
			if block.Type == "credentials" && len(block.Labels) == 1 {
				access.SignedIn = append(access.SignedIn, strings.ToLower(block.Labels[0]))
			}
		}
	}
	return access
}

// loginsAsHCL rewrites the file that the engines' login command keeps.
func loginsAsHCL(text []byte) []byte {
	var saved struct {
		Credentials map[string]struct{ Token string }
	}
	_ = json.Unmarshal(text, &saved) // what has another shape is left out
	file := hclwrite.NewEmptyFile()
	for host, c := range saved.Credentials {
		file.Body().AppendNewBlock("credentials", []string{host}).Body().SetAttributeValue("token", cty.StringVal(c.Token))
	}
	return file.Bytes()
}

// ModuleHostBlock returns the block of a CLI configuration that has a host's modules looked up at a URL.
func ModuleHostBlock(host, url string) []byte {
	file := hclwrite.NewEmptyFile()
	file.Body().AppendNewBlock("host", []string{host}).Body().SetAttributeValue("services", cty.ObjectVal(map[string]cty.Value{"modules.v1": cty.StringVal(url)}))
	return file.Bytes()
}
