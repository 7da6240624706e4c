package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

// Outputs has outputs and artifacts, by deployment and name.
type Outputs struct {
	report.Header
	Deployments map[string]map[string]report.Output `json:"deployments"`
}

// States lists a stack's units.
type States struct {
	report.Header
	States []service.UnitState `json:"states"`
}

// History has the versions of a unit's state, newest first.
type History struct {
	report.Header
	addr.Unit
	Versions []service.StateVersion `json:"versions"`
}

// Variables has the values of each deployment, as they were last applied.
type Variables struct {
	report.Header
	Deployments map[string]Values `json:"deployments"`
}

// Values is a deployment's part of Variables.
type Values struct {
	Run       string         `json:"run"`
	Deployed  bool           `json:"deployed" doc:"False if nothing is deployed, and these are only the values of that run."`
	Variables []run.Variable `json:"variables"`
}

// OnUnit names a unit in a query, since an address may hold slashes and quotes.
type OnUnit struct {
	Deployment string `query:"deployment" default:"default"`
	Component  string `query:"component" default:"main"`
}

func (u OnUnit) unit() addr.Unit {
	return addr.Unit{Deployment: u.Deployment, Component: addr.Component(u.Component)}
}

func (a *api) stateRoutes() {
	a.stateCommandRoutes()
	a.stateImportRoute()
	add(a, route{"GET /stacks/{name}/outputs", "get-outputs", "Read outputs and artifacts", http.StatusOK, a.onStack(auth.View)},
		func(ctx context.Context, in *struct {
			OnStack
			Deployments []string `query:"deployment,explode"`
			Reveal      bool     `query:"show_sensitive" doc:"Needs the right to read state, and is recorded."`
		}) (Outputs, error) {
			outputs, err := a.service.Outputs(ctx, in.Name, in.Deployments, in.Reveal)
			return Outputs{head(), outputs}, err
		})
	add(a, route{"GET /stacks/{name}/variables", "get-variables", "Read variables, and where they come from", http.StatusOK, anyone},
		func(ctx context.Context, in *OnStack) (Variables, error) {
			k, err := a.service.Stack(ctx, in.Name)
			if err != nil {
				return Variables{}, err
			}
			doc := Variables{head(), map[string]Values{}}
			for _, standing := range k.Standings {
				v, err := a.service.ValuesOf(standing)
				if err != nil {
					return Variables{}, err
				}
				if v.Run != nil {
					doc.Deployments[standing.Name] = Values{v.Run.ID, v.Deployed, report.List(v.Deployment.Variables.List)}
				}
			}
			return doc, nil
		})
	add(a, route{"GET /stacks/{name}/states", "list-states", "List the units that have state", http.StatusOK, anyone},
		func(ctx context.Context, in *OnStack) (States, error) {
			states, err := a.service.States(ctx, in.Name)
			return States{head(), report.List(states)}, err
		})
	add(a, route{"GET /stacks/{name}/states/history", "get-state-history", "List the versions of a unit's state", http.StatusOK, anyone},
		func(ctx context.Context, in *struct {
			OnStack
			OnUnit
		}) (History, error) {
			versions, err := a.service.StateHistory(ctx, in.Name, in.unit())
			return History{head(), in.unit(), versions}, err
		})
	addRaw(a, route{"GET /stacks/{name}/states/content", "get-state", "Read a state file unchanged, including its secrets", http.StatusOK, a.onStack(auth.ReadState)},
		func(ctx context.Context, in *struct {
			OnStack
			OnUnit
			Version int `query:"version" minimum:"0" doc:"By default, the current one."`
		}) (*file, error) {
			content, err := a.service.State(ctx, in.Name, in.unit(), in.Version)
			return &file{jsonType, content}, err
		})
}
