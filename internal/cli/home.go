package cli

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
)

// home is where a run is kept and carried out: this machine, or a server.
type home interface {
	// Drive returns once the run can go no further by itself.
	Drive(ctx context.Context, id string, consent pipeline.Consent) (*run.Run, error)
	Approve(ctx context.Context, r *run.Run, decisions []pipeline.Decision, ignoreAfter bool) error
	Reject(id string, decisions []pipeline.Decision) (*run.Run, error)
	Cancel(ctx context.Context, id, comment string) (*run.Run, error)
	Outputs(deployment string) (map[string]cty.Value, error)

	printer() report.RunPrinter
	document(*run.Run) runDocument
}

// runDocument is a run's JSON, with what a server adds to it.
type runDocument struct {
	report.Run
	Stack       string           `json:"stack,omitempty"`
	URL         string           `json:"url,omitempty"`
	Trigger     run.Trigger      `json:"trigger,omitzero"`
	Subject     string           `json:"subject,omitempty"`
	Permissions []api.Permission `json:"permissions,omitempty"`
}

type localHome struct {
	*pipeline.Pipeline
	app *app
}

func (l localHome) printer() report.RunPrinter { return l.app.runPrinter(l.Pipeline) }

func (l localHome) document(r *run.Run) runDocument {
	if l.app.file != nil && l.app.file.onlyShown {
		return runDocument{Run: report.RunOf(r, planningStore)}
	}
	return runDocument{Run: report.RunOf(r, l.Store.Location())}
}

// findRun finds a run on the server if there is one, and otherwise in the store.
func (a *app) findRun(ctx context.Context, id string) (home, *run.Run, error) {
	if a.remote != nil {
		return a.remote.findRun(ctx, id)
	}
	p, r, err := a.earlier(ctx, id)
	return localHome{p, a}, r, err
}

// findRunOrFile is findRun for a command that only looks, which may do so at a run file too.
func (a *app) findRunOrFile(ctx context.Context, id string) (home, *run.Run, error) {
	if a.remote != nil {
		return a.remote.findRun(ctx, id)
	}
	p, r, err := a.earlierOrFile(ctx, id, ignores)
	return localHome{p, a}, r, err
}
