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
		return checkNotSource(source.FromMap("infra/app", files)).Error()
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

func TestDiscoverFindsUnitsWhateverTheirFoldersAreCalled(t *testing.T) {
	files := map[string]string{
		"terrace.hcl":                  `stacks { exclude = ["legacy"] }`,
		".skel/a/terragrunt.hcl":       "",
		"app/main.tf":                  "",
		"catalog/db/terragrunt.hcl":    "",
		"examples/a/terragrunt.hcl":    "",
		"legacy/a/terragrunt.hcl":      "",
		"live/terragrunt.hcl":          "",
		"live/app/terragrunt.hcl":      "include { path = find_in_parent_folders() }\n" + `terraform { source = "../../app" }`,
		"live/eu/terragrunt.stack.hcl": "unit \"db\" {\n source = \"../../catalog/db\"\n path = \"db\"\n}",
		"live/net/terragrunt.hcl":      `terraform { source = "../../net" }`,
		"net/main.tf":                  "",
		"net/terrace.hcl":              "",
	}
	dirs, left := discovered(files)
	if d := cmp.Diff([]string{".skel/a", "examples/a", "live/app", "live/eu", "live/net", "net"}, dirs); d != "" {
		t.Error(d)
	}
	if d := cmp.Diff([]LeftOut{
		{"app", "a Terragrunt source, at live/app/terragrunt.hcl:2"},
		{"catalog/db", "a source of the stack file at live/eu/terragrunt.stack.hcl:2"},
		{"legacy/a", "excluded at terrace.hcl:1"},
		{"live", "Terragrunt's settings for the units below it"},
	}, left); d != "" {
		t.Error(d)
	}
}

func TestDiscoverLeavesOutUnitsThatAreOnlyExamples(t *testing.T) {
	dirs, left := discovered(map[string]string{"app/main.tf": "", "examples/a/terragrunt.hcl": `terraform { source = "../../app" }`})
	if !cmp.Equal(dirs, []string{"app"}) || !cmp.Equal(left, []LeftOut{{"examples/a", "under examples/"}}) {
		t.Errorf("found %v, left out %v", dirs, left)
	}
}

func TestAComputedSourceOfAStackFileLeavesOtherUnitsIn(t *testing.T) {
	for catalog, want := range map[string][]string{
		`"${get_terragrunt_dir()}/../../catalog"`:      {"live/eu", "live/us/db"},
		`"git::https://example.com/shop.git//catalog"`: {"live/eu", "live/us/db"},
		`run_cmd("catalog")`:                           {"live/eu"},
	} {
		dirs, _ := discovered(map[string]string{
			"catalog/db/terragrunt.hcl": "",
			"live/us/db/terragrunt.hcl": "",
			"live/eu/shared.hcl":        "locals { catalog = " + catalog + " }",
			"live/eu/terragrunt.stack.hcl": `locals { catalog = read_terragrunt_config("shared.hcl").locals.catalog }
				unit "db" {
				  source = "${local.catalog}/db"
				  path   = "db"
				}`,
		})
		if d := cmp.Diff(want, dirs); d != "" {
			t.Errorf("%s: %s", catalog, d)
		}
	}
}

func TestAStackFileIsNotItsOwnSource(t *testing.T) {
	dirs, left := discovered(map[string]string{
		"stacks/shop/terragrunt.stack.hcl": "stack \"all\" {\n source = \"git::https://example.com/catalog.git//stacks/shop\"\n path = \"all\"\n}",
	})
	if !cmp.Equal(dirs, []string{"stacks/shop"}) {
		t.Errorf("found %v, left out %v", dirs, left)
	}
}

func TestFilterFiles(t *testing.T) {
	const (
		filters, excludes = ".terragrunt-filters", ".terragrunt-excludes"
		refused, partly   = filters + ":1: Terrace cannot use this filter", "only some units of a stack file"
	)
	generate := func(kind, label, source string) string {
		return kind + " \"" + label + "\" {\nsource = \"" + source + "\"\npath = \"" + label + "\"\n}\n"
	}
	for _, c := range []struct{ file, text, env, want string }{
		{excludes, "# dev/app\r\n\r\n dev/db/ \r\nfar", "", "dev/app plain prd/db stack"},
		{filters, "!./dev/**", "", "far plain prd/db stack"},
		{filters, "./dev/*\n./prd/**\n!{dev/app}", "", "dev/db plain prd/db"},
		{filters, "!far\nname=d?", "", "dev/db plain prd/db"},
		{filters, "./dev/** | !db", "", "dev/app plain"},
		{filters, "./dev/**/db\n./prd/**/d*", "", "dev/db plain"},
		{filters, "./stack/**\n./far/**", "", "far plain stack"},
		{filters, "!./stack/.terragrunt-stack/*", "", "dev/app dev/db far plain prd/db"},
		{filters, "!./dev/**", "TG_NO_FILTERS_FILE=true", "dev/app dev/db far plain prd/db stack"},
		{filters, "!./stack/.terragrunt-stack/one", "", partly},
		{filters, "!db", "", partly}, // the units of far are not known
		{filters, "db...", "", refused},
		{filters, "[main...HEAD]", "", refused},
		{filters, "reading=a.hcl", "", refused},
		{filters, "!./dev/** | db", "", refused},
		{filters, "./dev/** |", "", refused},
		{filters, "", "TG_FILTER=db", "TG_FILTER is not supported"},
	} {
		tree := source.FromMap("live", map[string]string{
			"live/" + c.file: c.text, "live/plain/main.tf": "", "unit/terragrunt.hcl": "",
			"live/dev/app/terragrunt.hcl": "", "live/dev/db/terragrunt.hcl": "", "live/prd/db/terragrunt.hcl": "",
			"live/stack/terragrunt.stack.hcl": generate("unit", "one", "../../unit") + generate("unit", "two", "../../unit"),
			"live/far/terragrunt.stack.hcl":   generate("stack", "all", "git::https://example.com/a.git//b"),
		})
		tree.Snapshot.Machine = &source.Machine{Root: "/repo", Project: ".", Environ: []string{c.env}}
		found, _, _ := Discover(tree, nil)
		kept, left, diags := WithoutFiltered(tree, found)
		var dirs []string
		for _, s := range kept {
			dirs = append(dirs, s.Dir)
		}
		switch got := strings.Join(dirs, " "); {
		case diags.HasErrors() && !strings.Contains(diags.Error(), c.want):
			t.Errorf("%q: want %q, got %v", c.text, c.want, diags)
		case !diags.HasErrors() && (got != c.want || len(kept)+len(left) != len(found)):
			t.Errorf("%q: want %q, got %q and %v", c.text, c.want, got, left)
		}
	}
}

func TestDiscoverLeavesOutAGeneratedUnitWithNoValues(t *testing.T) {
	dirs, left := discovered(map[string]string{
		"catalog/db/terragrunt.hcl":          "",
		"live/terragrunt.stack.hcl":          "unit \"db\" {\n source = \"../catalog/db\"\n path = \"db\"\n no_dot_terragrunt_stack = true\n}",
		"live/db/terragrunt.hcl":             "",
		"live/db/.terragrunt-stack-manifest": "",
	})
	if d := cmp.Diff([]string{"live"}, dirs); d != "" {
		t.Error(d)
	}
	if d := cmp.Diff([]LeftOut{{"catalog/db", "a source of the stack file at live/terragrunt.stack.hcl:2"}, {"live/db", "generated by a stack file"}}, left); d != "" {
		t.Error(d)
	}
}

func discovered(files map[string]string) (dirs []string, left []LeftOut) {
	stacks, left, _ := Discover(source.FromMap(".", files), nil)
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
	}
	return dirs, left
}

// A released version ran such a folder without its terragrunt.hcl, and what it applied must still be read that way.
func TestAStoredRootModuleBesideAUnitFileStaysOne(t *testing.T) {
	if IsTerragrunt(source.FromMap(".", map[string]string{"terragrunt.hcl": "", "main.tf": ""})) {
		t.Error("it is read as a unit")
	}
}
