package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

// ImportedState is the version that an import has stored.
type ImportedState struct {
	report.Header
	service.StateVersion
}

// stateImport has no Body, for the same reasons as statePush.
type stateImport struct {
	OnStack
	ID         string    `path:"id" doc:"The version's ID in the service that it comes from. Sending it again changes nothing."`
	Deployment string    `query:"deployment" default:"default"`
	After      string    `query:"after" doc:"The ID of the version that was imported last. Leave it out for the first."`
	SHA256     string    `query:"sha256" doc:"The file's checksum, in hex."`
	Created    time.Time `query:"created_at" doc:"When the version was written."`
	request    *http.Request
}

func (i *stateImport) Resolve(ctx huma.Context) []error {
	i.request, _ = humago.Unwrap(ctx)
	return nil
}

func (a *api) stateImportRoute() {
	const path = "/stacks/{name}/states/imports/{id}"
	add(a, route{"PUT " + path, "import-state", "Append a version from another service to a state's history", http.StatusOK, a.onStack(auth.Manage)},
		func(ctx context.Context, in *stateImport) (ImportedState, error) {
			q := service.StateImport{Deployment: in.Deployment, ID: in.ID, After: in.After, SHA256: in.SHA256, Created: in.Created}
			v, err := a.service.ImportState(ctx, in.Name, q, in.request.Body)
			return ImportedState{head(), v}, err
		})
	a.huma.OpenAPI().Paths[Prefix+path].Put.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		jsonType: {Schema: &huma.Schema{Type: huma.TypeObject, Description: "The state file, which is stored byte for byte."}},
	}}
}
