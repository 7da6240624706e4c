package guard

import (
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func (gd *Guard) isTransient(name string) bool {
	return slices.ContainsFunc(gd.opts.Transient, func(folder string) bool { return fspath.Within(folder, name) })
}

// losesStore reports whether the store is deleted when this CI job ends.
func (gd *Guard) losesStore() bool { return !gd.store.Postgres() && gd.isTransient(gd.store.Dir()) }

// Transient reports the state or audit record of some deployments that would be deleted when this CI job ends.
// Losing state is an error if the run applies, and otherwise a warning.
func (gd *Guard) Transient(r *run.Run, deployments []*run.Deployment, applies bool) (diags diag.List) {
	const remedy = "Add a backend block to terrace.hcl, or point TERRACE_STORE at a disk outside the checkout that outlives the job."
	if len(gd.opts.Transient) == 0 {
		return nil
	}
	for _, d := range deployments {
		src, dep, err := gd.loader.Defined(d)
		if err != nil {
			continue // reported when it is planned
		}
		units, _ := src.ExpandAll(dep, load.Offline(r.Given(d)))
		inStore := src.Stack.Backends == nil && len(units) == 0
		where := ""
		for _, u := range units {
			inStore = inStore || u.Backend == nil
			if file := localPath(u.Backend); file != "" && gd.isTransient(file) {
				where = filepath.Dir(file)
			}
		}
		if inStore && gd.losesStore() {
			where = gd.store.Dir()
		}
		switch {
		case where != "" && applies:
			diags = append(diags, diag.Errorf("The state would be lost when this CI job ends",
				"It is kept in %s, so each job starts with no state, and would create everything again.\n%s", where, remedy))
		case where != "":
			diags = append(diags, diag.Warnf("This CI job has no lasting state",
				"It is kept in %s, so this plan does not know which resources exist, and an apply is refused.\n%s", where, remedy))
		case gd.losesStore() && !gd.records.Has(d.Name):
			diags = append(diags, diag.Warnf("The audit record will not outlive this CI machine",
				"The state is safe in the module's own backend, but there is no record beside it. "+
					"So the next job will not know who approved what, and no rule will approve a change.\n%s", remedy))
		}
	}
	return diags.Unique()
}

// localPath returns the state file of a local backend that Terrace configures, or "" for any other backend.
func localPath(b *stack.Backend) string {
	if !b.Generated() || b.Type != "local" {
		return ""
	}
	return b.Config["path"].AsString()
}
