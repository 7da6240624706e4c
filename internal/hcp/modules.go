package hcp

import (
	"context"
	"net/http"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/service"
)

// importModules publishes the private modules whose versions are git tags.
func (im *importer) importModules(ctx context.Context) {
	for _, m := range im.organization.Modules {
		if m.RegistryName == tfe.PublicRegistry || ctx.Err() != nil {
			continue
		}
		address := im.from.Organization + "/" + m.Name + "/" + m.Provider
		if err := im.publish(ctx, address, m); err != nil {
			im.add(kindModule, address, reasonOf(diag.From(err)))
			continue
		}
		im.result.Modules = append(im.result.Modules, address)
	}
}

func (im *importer) publish(ctx context.Context, address string, m *tfe.RegistryModule) error {
	switch {
	case m.VCSRepo == nil || m.PublishingMechanism == tfe.PublishingMechanismBranch:
		return diag.Errorf("Its versions are not git tags", "")
	case m.VCSRepo.RepositoryHTTPURL == "":
		return diag.Errorf("The source gives no URL for its repository "+m.VCSRepo.Identifier, "")
	case im.DryRun:
		return nil
	}
	// Publishing it again would take away a credential that an administrator has given it since.
	if _, err := client.Get[report.Header](ctx, im.server, client.Path("modules", im.from.Organization, m.Name, m.Provider)); err == nil {
		return nil
	}
	from := service.ModuleOrigin{Repo: m.VCSRepo.RepositoryHTTPURL, Path: m.VCSRepo.SourceDirectory, TagPrefix: m.VCSRepo.TagPrefix}
	_, err := client.Send[report.Header](ctx, im.server, http.MethodPost, "/modules", service.NewModule{Address: address, ModuleOrigin: from})
	return err
}
