package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/service"
)

// Module is one published module, with its versions.
type Module struct {
	report.Header
	service.ModuleDetail
}

// Modules are the published modules, by address.
type Modules struct {
	report.Header
	Modules []service.ModuleSummary `json:"modules"`
}

// PublishedVersion is one version of a module, with its inputs, outputs and providers.
type PublishedVersion struct {
	report.Header
	service.ModuleVersion
}

type onModule struct {
	Namespace string `path:"namespace"`
	Module    string `path:"module"`
	System    string `path:"system"`
}

func (in onModule) address() string { return in.Namespace + "/" + in.Module + "/" + in.System }

type onModuleVersion struct {
	Namespace string `path:"namespace"`
	Module    string `path:"module"`
	System    string `path:"system"`
	Version   string `path:"version"`
}

func (in onModuleVersion) address() string {
	return onModule{in.Namespace, in.Module, in.System}.address()
}

func (a *api) moduleRoutes() {
	const one = "/modules/{namespace}/{module}/{system}"
	add(a, route{"POST /modules", "publish-module", "Publish a module in the registry", http.StatusCreated, a.admin},
		func(ctx context.Context, in *body[service.NewModule]) (Module, error) {
			m, warnings, err := a.service.PublishModule(ctx, in.Body)
			return Module{report.Head(warnings), m}, err
		})
	add(a, route{"GET /modules", "list-modules", "List the published modules", http.StatusOK, anyone},
		func(ctx context.Context, _ *struct{}) (Modules, error) {
			all, err := a.service.Modules(ctx)
			return Modules{head(), report.List(all)}, err
		})
	add(a, route{"GET " + one, "get-module", "Read a module and its versions", http.StatusOK, anyone},
		func(ctx context.Context, in *onModule) (Module, error) {
			m, err := a.service.Module(ctx, in.address())
			return Module{head(), m}, err
		})
	add(a, route{"DELETE " + one, "remove-module", "Stop serving a module", http.StatusOK, a.admin},
		func(ctx context.Context, in *onModule) (report.Header, error) {
			return head(), a.service.RemoveModule(ctx, in.address())
		})
	add(a, route{"GET " + one + "/{version}", "get-module-version", "Read a version's inputs, outputs and providers", http.StatusOK, anyone},
		func(ctx context.Context, in *onModuleVersion) (PublishedVersion, error) {
			v, err := a.service.ModuleVersion(ctx, in.address(), in.Version)
			return PublishedVersion{head(), v}, err
		})
	add(a, route{"DELETE " + one + "/{version}", "withdraw-module-version", "Withdraw a version for good", http.StatusOK, a.admin},
		func(ctx context.Context, in *onModuleVersion) (report.Header, error) {
			return head(), a.service.WithdrawModuleVersion(ctx, in.address(), in.Version)
		})
}
