// Package api is the server's JSON API under /api/v1, described by its own OpenAPI document.
// It makes no decisions: it calls the service, which checks permissions and makes changes.
package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

// Prefix starts every path.
const Prefix = "/api/v1"

const (
	specPath = "/openapi.json"
	jsonType = "application/json"
	maxBody  = 4 << 20
)

type api struct {
	service *service.Service
	huma    huma.API
}

// New returns the handler of all that is under /api/.
func New(s *service.Service) http.Handler {
	useOwnErrors()
	mux := http.NewServeMux()
	a := &api{s, humago.New(mux, config())}
	for _, routes := range []func(){
		a.stackRoutes, a.repositoryRoutes, a.moduleRoutes, a.runRoutes, a.uploadRoute, a.decisionRoutes, a.rolloutRoutes, a.detailRoutes, a.viewRoutes, a.stateRoutes, a.resourceRoutes, a.fileRoutes, a.secretRoutes,
		a.credentialRoutes, a.settingsRoutes, a.webhookRoutes, a.peopleRoutes, a.commentRoutes, a.tokenRoutes, a.auditRoutes,
	} {
		routes()
	}
	spec := sync.OnceValues(func() ([]byte, error) { return json.Marshal(a.huma.OpenAPI()) })
	addRaw(a, route{"GET " + specPath, "get-openapi", "Read this description", http.StatusOK, anyone}, func(context.Context, *struct{}) (*file, error) {
		content, err := spec()
		return &file{jsonType, content}, err
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if auth.From(r.Context()) == nil {
			a.explain(auth.ErrUnauthenticated).write(w)
		} else if _, pattern := mux.Handler(r); pattern == "" {
			missing := diag.Errorf("No such route", "%s lists each path with its methods.", Prefix+specPath)
			(&Failure{report.Head(diag.List{missing}), http.StatusNotFound}).write(w)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

// config leaves out huma's documentation page, which loads scripts from another site, and its links to schemas.
func config() huma.Config {
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info:     &huma.Info{Title: "Terrace", Version: report.FormatVersion},
			Security: []map[string][]string{{"token": {}}},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats: map[string]huma.Format{jsonType: huma.DefaultJSONFormat, "json": huma.DefaultJSONFormat}, DefaultFormat: jsonType,
		RejectUnknownQueryParameters: true, // a misspelt filter would widen the request
	}
}

// schemaName prefixes a type's name with its package, since several packages have types of the same name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, owner := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if owner == "catalog" { // the service's methods return these types, and clients know them by its name
		owner = "service"
	}
	if owner == "api" || owner == "." {
		return name
	}
	return strings.ToUpper(owner[:1]) + owner[1:] + name
}

type route struct {
	pattern, id, summary string
	status               int
	guard                guard
}

// guard checks a caller's role before the request is validated, so that someone without the role gets 403, not a validation error.
type guard func(huma.Context) error

// anyone lets through every signed-in caller. The service then decides what they may see.
func anyone(huma.Context) error { return nil }

func (a *api) admin(c huma.Context) error { return a.service.MayAdminister(c.Context()) }

func (a *api) onStack(right auth.Right) guard {
	return func(c huma.Context) error { return a.service.MayOnStack(c.Context(), c.Param("name"), right) }
}

func (a *api) onRun(right auth.Right) guard {
	return func(c huma.Context) error { return a.service.MayOnRun(c.Context(), c.Param("id"), right) }
}

func both(first, second guard) guard {
	return func(c huma.Context) error {
		if err := first(c); err != nil {
			return err
		}
		return second(c)
	}
}

type body[T any] struct{ Body T }

type named struct {
	Name string `path:"name"`
}

type file struct {
	Type string `header:"Content-Type"`
	Body []byte
}

func head() report.Header { return report.Head(nil) }

// add registers a route that answers with a JSON document.
func add[In, Doc any](a *api, r route, handle func(context.Context, *In) (Doc, error)) {
	addRaw(a, r, func(ctx context.Context, in *In) (*body[Doc], error) {
		doc, err := handle(ctx, in)
		return &body[Doc]{doc}, err
	})
}

func addRaw[In, Out any](a *api, r route, handle func(context.Context, *In) (*Out, error)) {
	method, where, _ := strings.Cut(r.pattern, " ")
	_, takesJSON := reflect.TypeFor[In]().FieldByName("Body")
	huma.Register(a.huma, huma.Operation{
		Method: method, Path: Prefix + where, OperationID: r.id, Summary: r.summary, DefaultStatus: r.status,
		MaxBodyBytes: maxBody, BodyReadTimeout: time.Minute,
		Middlewares: huma.Middlewares{func(c huma.Context, next func(huma.Context)) {
			request, w := humago.Unwrap(c)
			if err := r.guard(c); err != nil {
				a.explain(err).write(w)
				return
			}
			if takesJSON {
				asJSON(request)
			}
			next(c)
		}},
	}, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, a.explain(err)
		}
		return out, nil
	})
}

// asJSON treats a body as JSON whatever its Content-Type, since curl -d sends a form's. An empty body becomes {}.
func asJSON(r *http.Request) {
	r.Header.Set("Content-Type", jsonType)
	content := bufio.NewReader(r.Body)
	if _, err := content.Peek(1); errors.Is(err, io.EOF) {
		r.Body = io.NopCloser(strings.NewReader("{}"))
		return
	}
	r.Body = io.NopCloser(content)
}
