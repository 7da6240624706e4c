package engine

import (
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// mirrorOption returns the option that points "providers lock" at the mirror, if the CLI configuration
// allows no registry. That command ignores the configuration, and would go to the registry all the same.
func mirrorOption(environ []string) string {
	env := Variables(environ)
	files := []string{
		filepath.Join(env["HOME"], ".tofurc"), filepath.Join(env["HOME"], ".terraformrc"), filepath.Join(env["HOME"], ".config", "opentofu", "tofurc"),
		filepath.Join(env["APPDATA"], "tofu.rc"), filepath.Join(env["APPDATA"], "terraform.rc"),
	}
	if name := env["TF_CLI_CONFIG_FILE"]; name != "" {
		files = []string{name}
	}
	for _, name := range files {
		if text, err := os.ReadFile(name); err == nil {
			return mirrorIn(text)
		}
	}
	return ""
}

func mirrorIn(config []byte) (option string) {
	file, _ := hclsyntax.ParseConfig(config, "", hcl.InitialPos) // the engine reports any syntax error
	body, _ := file.Body.(*hclsyntax.Body)
	for _, installation := range body.Blocks {
		if installation.Type != "provider_installation" {
			continue
		}
		for _, method := range installation.Body.Blocks {
			if method.Type == "direct" {
				return ""
			}
			for name, flag := range map[string]string{"path": "-fs-mirror=", "url": "-net-mirror="} {
				if attr := method.Body.Attributes[name]; attr != nil && option == "" && method.Type != "dev_overrides" {
					if v, diags := attr.Expr.Value(nil); !diags.HasErrors() && v.Type() == cty.String {
						option = flag + v.AsString()
					}
				}
			}
		}
	}
	return option
}
