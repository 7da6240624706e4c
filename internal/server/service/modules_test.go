package service

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/releases"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestConventionalAddresses(t *testing.T) {
	for repo, want := range map[string]string{
		"https://github.com/acme/terraform-aws-vpc.git":             "acme/vpc/aws",
		"git@gitlab.com:acme/platform/terraform-google-cloud-run":   "platform/cloud-run/google",
		"https://dev.azure.com/acme/ops/_git/terraform-azurerm-dns": "ops/dns/azurerm",
		"https://github.com/acme/terraform-modules":                 "",
		"https://github.com/acme/infra-aws-vpc":                     "",
		"https://git.example.com/terraform-aws-vpc":                 "",
	} {
		if got := conventionalAddress(repo); got != want {
			t.Errorf("%s gives %q, want %q", repo, got, want)
		}
	}
}

func TestOnlyANamedLimitedCredentialFetchesModules(t *testing.T) {
	f := newFixture(t)
	for name, stacks := range map[string][]string{"all": nil, "shop": {"shop"}, "infra": {"infra.*"}} {
		c := catalog.Credential{CredentialInfo: CredentialInfo{Name: name, Host: "git.example", Stacks: stacks}, Token: name}
		must(t, catalog.Credentials.Put(f.store.Server(), name, c))
	}
	for named, want := range map[string][]string{"": {"all"}, "shop": {"all", "shop"}, "gone": {"all"}} {
		granted, err := f.catalog.ModuleCredentials(t.Context(), catalog.Module{Address: "acme/vpc/aws", Credential: named})
		var tokens []string
		for _, c := range granted {
			tokens = append(tokens, c.Token)
		}
		if err != nil || !slices.Equal(tokens, want) {
			t.Errorf("naming %q gives %v, %v", named, tokens, err)
		}
	}
}

func TestPublishingModules(t *testing.T) {
	f := newFixture(t)
	f.releases = releases.New(f.store, f.catalog, t.TempDir(), f.log)
	newRepo := func(text string) string {
		made, dir := gittest.NewRepo(t, map[string]string{"main.tf": text}), filepath.Join(t.TempDir(), "acme", "terraform-aws-vpc")
		gittest.Git(t, made, "tag", "v1.0.0")
		must(t, os.Mkdir(filepath.Dir(dir), 0o755))
		must(t, os.Rename(made, dir))
		return dir
	}
	publish := func(address string, origin ModuleOrigin) error {
		_, _, err := f.PublishModule(f.root, NewModule{Address: address, ModuleOrigin: origin})
		return err
	}
	const address = "acme/vpc/aws"
	first, second := newRepo("# first"), newRepo("# second")
	f.refused(publish(address, ModuleOrigin{}), http.StatusUnprocessableEntity, "Say which repository")
	for _, invalid := range []string{"acme/vpc", "example.com/acme/vpc/aws", "acme/vpc/AWS", "acme/vpc/aws//sub", "acme/../aws"} {
		f.refused(publish(invalid, ModuleOrigin{Repo: first}), http.StatusUnprocessableEntity, "Invalid module address")
	}
	f.refused(publish(address, ModuleOrigin{Repo: first, Path: "../up"}), http.StatusUnprocessableEntity, "Invalid module path")
	f.refused(publish(address, ModuleOrigin{Repo: first, TagPrefix: "a b"}), http.StatusUnprocessableEntity, "Invalid tag prefix")
	f.refused(publish(address, ModuleOrigin{Repo: first + "-absent"}), http.StatusUnprocessableEntity, "Git cannot read")

	must(t, catalog.Connections.Put(f.addStack("vpc"), "", Connection{Repo: first}))
	if suggested, err := f.SuggestedModules(f.root); err != nil || len(suggested) != 1 || suggested[0].Address != address {
		t.Errorf("got %v, %v", suggested, err)
	}
	must(t, publish(address, ModuleOrigin{}))
	must(t, publish("", ModuleOrigin{Repo: first}))
	f.refused(publish("ACME/vpc/aws", ModuleOrigin{Repo: second}), http.StatusConflict, "already published")

	nobodySpecial := f.as("vic")
	download := func() (ticket, archive string) {
		ticket, _, err := f.ModuleTicket(nobodySpecial, "Acme/VPC/aws", "1.0.0")
		must(t, err)
		content, err := f.ModuleArchive(t.Context(), ticket)
		must(t, err)
		return ticket, string(content)
	}
	ticket, before := download()
	if _, ok := f.AsModuleReader(t.Context(), ticket); ok {
		t.Error("a ticket for one version passed for a run's token")
	}
	must(t, f.RemoveModule(f.root, address))
	f.refused(errOf(f.ModuleArchive(t.Context(), ticket)), http.StatusNotFound, "No such module")
	_, warnings, err := f.PublishModule(f.root, NewModule{ModuleOrigin: ModuleOrigin{Repo: second}})
	must(t, err)
	if _, after := download(); after != before || len(warnings) != 1 {
		t.Errorf("publishing it again changed the version, or gave the warnings %v", warnings)
	}
	must(t, f.WithdrawModuleVersion(f.root, address, "v1.0.0"))
	f.refused(errOf(f.ModuleArchive(t.Context(), ticket)), http.StatusUnprocessableEntity, "was withdrawn")
}
