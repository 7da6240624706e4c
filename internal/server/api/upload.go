package api

import (
	"context"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

// upload has no Body, since huma would read the whole body into memory before the handler runs.
type upload struct {
	OnStack
	request *http.Request
}

func (u *upload) Resolve(ctx huma.Context) []error {
	u.request, _ = humago.Unwrap(ctx)
	return nil
}

func (a *api) uploadRoute() {
	const path = "/stacks/{name}/uploads"
	add(a, route{"POST " + path, "plan-upload", "Plan your own files; the run can never apply", http.StatusCreated, a.onStack(auth.Plan)},
		func(ctx context.Context, in *upload) (Run, error) {
			options, archive, ok := readUpload(in.request)
			if !ok {
				return Run{}, diag.Errorf("Invalid upload", "Send multipart/form-data with two parts in this order: options, a JSON object, and archive.")
			}
			return a.document(ctx)(a.service.PlanUpload(ctx, in.Name, options, archive))
		})
	spec := a.huma.OpenAPI()
	spec.Paths[Prefix+path].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: &huma.Schema{
		Type: huma.TypeObject, Required: []string{"options", "archive"}, Properties: map[string]*huma.Schema{
			"options": spec.Components.Schemas.Schema(reflect.TypeFor[service.Upload](), true, ""),
			"archive": {Type: huma.TypeString, Format: "binary", Description: "The files, as terrace plan packs them. It comes after options."},
		},
	}}}}
}

func readUpload(r *http.Request) (options service.Upload, archive *multipart.Part, ok bool) {
	parts, err := r.MultipartReader()
	if err != nil {
		return options, nil, false
	}
	first, err := parts.NextPart()
	if err != nil || first.FormName() != "options" {
		return options, nil, false
	}
	decoder := json.NewDecoder(io.LimitReader(first, maxBody))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&options) != nil {
		return options, nil, false
	}
	archive, err = parts.NextPart()
	return options, archive, err == nil && archive.FormName() == "archive"
}
