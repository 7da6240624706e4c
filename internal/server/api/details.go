package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

// Diffs has the changes of a run's plans. A unit that was planned again has one for each round.
type Diffs struct {
	report.Header
	ID    string     `json:"id"`
	Diffs []UnitDiff `json:"diffs"`
}

// UnitDiff is the changes of one plan, with secrets hidden.
type UnitDiff struct {
	addr.Unit
	Diff change.Diff `json:"diff"`
}

// Activity is what a run's workers have done in this round.
type Activity struct {
	report.Header
	ID       string           `json:"id"`
	Activity []store.Activity `json:"activity"`
}

type runFilter struct {
	OnRun
	Deployment string `query:"deployment"`
	Component  string `query:"component"`
}

func (a *api) runAndDeployments(ctx context.Context, in *runFilter) (*service.Run, []*run.Deployment, error) {
	r, err := a.service.Run(ctx, in.ID)
	switch {
	case err != nil:
		return nil, nil, err
	case in.Deployment == "":
		return r, r.Deployments, nil
	case r.Deployment(in.Deployment) == nil:
		return nil, nil, auth.ErrNotFound
	}
	return r, []*run.Deployment{r.Deployment(in.Deployment)}, nil
}

func (a *api) detailRoutes() {
	add(a, route{"GET /runs/{id}/logs", "get-logs", "Read the engine's output for each finished step", http.StatusOK, anyone},
		func(ctx context.Context, in *runFilter) (report.Logs, error) {
			r, deployments, err := a.runAndDeployments(ctx, in)
			if err != nil {
				return report.Logs{}, err
			}
			logs, err := report.LogsOf(r.Blobs(), deployments, addr.Component(in.Component))
			return report.Logs{Header: head(), ID: r.ID, Logs: logs}, err
		})
	add(a, route{"GET /runs/{id}/diff", "get-diff", "Read the changes to each attribute", http.StatusOK, anyone}, a.diffs)
	add(a, route{"GET /runs/{id}/activity", "get-activity", "Read what the workers are doing", http.StatusOK, anyone},
		func(ctx context.Context, in *OnRun) (Activity, error) {
			r, err := a.service.Run(ctx, in.ID)
			if err != nil {
				return Activity{}, err
			}
			lines, err := a.service.Activity(r)
			return Activity{head(), r.ID, report.List(lines)}, err
		})
}

func (a *api) diffs(ctx context.Context, in *runFilter) (Diffs, error) {
	r, deployments, err := a.runAndDeployments(ctx, in)
	if err != nil {
		return Diffs{}, err
	}
	doc, only := Diffs{head(), r.ID, []UnitDiff{}}, addr.Component(in.Component)
	for _, d := range deployments {
		for _, u := range d.AllUnits() {
			if u.Plan == nil || u.Plan.Diff == "" || only != "" && only != u.Addr && only != u.Addr.Block() {
				continue
			}
			diff, err := a.service.Diff(r, u.Plan)
			if err != nil {
				return doc, err
			}
			doc.Diffs = append(doc.Diffs, UnitDiff{addr.Unit{Deployment: d.Name, Component: u.Addr}, diff})
		}
	}
	return doc, nil
}
