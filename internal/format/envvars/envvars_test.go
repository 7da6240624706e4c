package envvars

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

type contents = map[string]string

// sortOf sorts NAME.tfvars for each name, with the settings under the key "terrace.hcl".
func sortOf(t *testing.T, byName contents, ignored ...string) Sorting {
	t.Helper()
	all, files := contents{config.FileName: byName[config.FileName]}, map[string][]string{}
	for name, text := range byName {
		if name != config.FileName {
			files[name] = []string{path.Join(Dir, name+".tfvars")}
			all[files[name][0]] = text
		}
	}
	tree := source.FromMap(".", all)
	for _, name := range ignored {
		tree.Snapshot.Ignored = append(tree.Snapshot.Ignored, source.IgnoredFile{Path: files[name][0]})
	}
	cfg, diags := config.Read(tree)
	if diags != nil {
		t.Fatal(diags)
	}
	return Folder{Tree: tree, Config: cfg, Files: files}.Sort()
}

func (s Sorting) expect(t *testing.T, deployments string, doubted ...string) {
	t.Helper()
	var got []string
	for _, d := range s.Problems.Only(diag.Error) {
		got = append(got, strings.TrimSuffix(path.Base(d.File), ".tfvars"))
	}
	if strings.Join(s.Deployments, " ") != deployments || !slices.Equal(got, doubted) {
		t.Errorf("got %q with problems of %q, want %q with %q", s.Deployments, got, deployments, doubted)
	}
}

const size, zone, both = "size = 1\n", "zone = 1\n", "size = 1\nzone = 1\n"

func TestNamesThatNeedAPerson(t *testing.T) {
	for _, name := range []string{
		"common", "Shared", "global", "defaults", "default", "base", "_base", "00-common", "secrets", "example", "terraform",
		"prd.secret", "prd-secrets", "secrets_prd", "prdSecrets", "prd copy", "prd (1)", "prd-old", "prd.auto", "prd.eu",
	} {
		sortOf(t, contents{"prd": size, name: size}).expect(t, "prd", name)
	}
	sortOf(t, contents{"common": size}).expect(t, "default", "common")
}

func TestOrdinaryNamesNeedNoSettings(t *testing.T) {
	for _, name := range []string{"dev", "eu-west-1", "us-central1", "westeurope", "prd-eu", "prd2", "acme", "acme-dev", "本番"} {
		s := sortOf(t, contents{"prd": both, name: size})
		s.expect(t, strings.Join(slices.Sorted(slices.Values([]string{"prd", name})), " "))
	}
	sortOf(t, contents{"default": size}).expect(t, "default")
	sortOf(t, contents{"dev": size, "prd": zone, "acme": ""}).expect(t, "acme dev prd")
	sortOf(t, contents{"dev": size, "prd": both, "alice": size}).expect(t, "alice dev prd")
	sortOf(t, contents{"dev": size, "prd": size}, "dev", "prd").expect(t, "dev prd")
}

func TestValuesGiveAwayWhatNoWordDoes(t *testing.T) {
	sortOf(t, contents{"prd": size, "tags": zone}).expect(t, "prd", "tags")
	sortOf(t, contents{"prd": size, "prd-db": zone}).expect(t, "prd", "prd-db")
	sortOf(t, contents{"dev": both, "prd": both, "company": size}).expect(t, "dev prd", "company")
	sortOf(t, contents{"compute": size, "network": zone}).expect(t, "default", "compute", "network")
	sortOf(t, contents{"prd": size, "mine": size}, "mine").expect(t, "prd", "mine")
}

func TestSettingsEndTheDoubt(t *testing.T) {
	with := func(settings string) Sorting {
		return sortOf(t, contents{"dev": size, "prd": size, "global": size, config.FileName: settings})
	}
	with(`deployment "global" {}`).expect(t, "dev global prd")
	with(`deployment "prd" { after = ["global"] }`).expect(t, "dev global prd")

	listed := with(`deployment "prd" { var_files = ["./env_vars/global.tfvars"] }`)
	listed.expect(t, "dev prd")
	if !slices.Equal(listed.Dormant, []string{"global"}) || len(listed.Problems) != 1 || !strings.Contains(listed.Problems[0].Summary, "dev does not read") {
		t.Errorf("got %+v", listed)
	}
	// A file that is named like a stage is not dropped for being another's base.
	with(`deployment "prd" { var_files = ["env_vars/global.tfvars", "env_vars/dev.tfvars"] }`).expect(t, "prd", "dev")
	sortOf(t, contents{"prd": size, "acme": size, config.FileName: `deployment "prd" { var_files = ["env_vars/acme.tfvars"] }`}).expect(t, "prd")
}
