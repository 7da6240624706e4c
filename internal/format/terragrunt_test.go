package format

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/source"
)

func TestTerragruntSources(t *testing.T) {
	refusal := func(files map[string]string) string {
		files["infra/app/main.tf"], files["other/app/main.tf"] = "", ""
		return checkTerragrunt(source.FromMap("infra/app", files)).Error()
	}
	const locals = "locals {\n base = \"../../infra\"\n loop = \"${local.loop}${local.loop}\"\n}"
	for address, refused := range map[string]bool{
		`../../infra/app`:                                                            true,
		`../../infra//app/`:                                                          true,
		`${get_terragrunt_dir()}/../../infra/app`:                                    true,
		`${get_repo_root()}/infra//app`:                                              true,
		`${get_parent_terragrunt_dir()}/../infra/app`:                                true,
		`${find_in_parent_folders("infra")}//app`:                                    true,
		`../../infra/${local.name}`:                                                  true,
		`git@example.com:acme/shop.git//infra/app`:                                   true,
		`git::https://example.com/shop.git//infra/app?ref=${local.tag}`:              true,
		`${local.base}//app`:                                                         true,
		`${local.remote ? "git::https://example.com/a.git//b" : "../../infra//app"}`: true,
		`${format("%s/infra/%s", get_repo_root(), "app")}`:                           true,
		`${local.loop}`:                                                              false,
		`../../other/app`:                                                            false,
		`${get_repo_root()}/other/app`:                                               false,
		`${local.url}?ref=v1`:                                                        false,
		`git::https://example.com/infra/app?ref=v1`:                                  false,
		`tfr:///acme/infra/app?version=1.0.0`:                                        false,
	} {
		got := refusal(map[string]string{"live/prd/terragrunt.hcl": "terraform {\n  source = \"" + address + "\"\n}\n" + locals})
		if strings.Contains(got, "../../live/prd/terragrunt.hcl:2") != refused {
			t.Errorf("%s: got %q", address, got)
		}
	}
	const unit = `terraform { source = "../../infra/app" }`
	for want, files := range map[string]map[string]string{
		"terragrunt.hcl.json:1": {"live/prd/terragrunt.hcl.json": `{"terraform": {"source": "${get_repo_root()}/infra/app"}}`},
		"common/app.hcl:1":      {"live/a/b/terragrunt.hcl": "", "common/app.hcl": `locals { base_source = "../../../infra/app" }`},
		"terragrunt.stack.hcl":  {"infra/app/terragrunt.stack.hcl": "", "infra/app/terrace.hcl": `stacks { include = ["."] }`},
	} {
		if got := refusal(files); !strings.Contains(got, want) {
			t.Errorf("want %s, got %q", want, got)
		}
	}
	for name, files := range map[string]map[string]string{
		"an example":   {"examples/prd/terragrunt.hcl": unit},
		"included":     {"live/prd/terragrunt.hcl": unit, "infra/app/terrace.hcl": `stacks { include = ["."] }`},
		"Stacks files": {"infra/app/terragrunt.hcl": "", "infra/app/a.tfcomponent.hcl": ""},
	} {
		if got := refusal(files); got != "" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestDiscoverPassesOverNoUnitUnasked(t *testing.T) {
	stacks, left, _ := Discover(source.FromMap(".", map[string]string{
		"terrace.hcl":                  `stacks { exclude = ["legacy"] }`,
		"app/main.tf":                  "",
		"examples/a/terragrunt.hcl":    "",
		"legacy/a/terragrunt.hcl":      "",
		"live/terragrunt.hcl":          "",
		"live/app/terragrunt.hcl":      `terraform { source = "../../app" }`,
		"live/eu/terragrunt.stack.hcl": "",
		"modules/db/terragrunt.hcl":    "",
		"live/net/terragrunt.hcl":      `terraform { source = "../../net" }`,
		"net/main.tf":                  "",
		"net/terrace.hcl":              "",
		"modules/db/main.tf":           "",
	}), nil)
	var dirs []string
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
	}
	if d := cmp.Diff([]string{"live/app", "live/eu", "live/net", "modules/db", "net"}, dirs); d != "" {
		t.Error(d)
	}
	if d := cmp.Diff([]LeftOut{
		{"app", "a Terragrunt source, at live/app/terragrunt.hcl:1"},
		{"examples/a", "under examples/"},
		{"legacy/a", "excluded at terrace.hcl:1"},
		{"live", "Terragrunt's settings for the units below it"},
	}, left); d != "" {
		t.Error(d)
	}
}
