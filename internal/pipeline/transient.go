package pipeline

import (
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/stack"
)

func (p *Pipeline) isTransient(name string) bool {
	return slices.ContainsFunc(p.Transient, func(folder string) bool { return sandbox.Within(folder, name) })
}

// losesStore reports whether the store ends with the CI's job.
func (p *Pipeline) losesStore() bool { return !p.Store.Postgres() && p.isTransient(p.Store.Dir()) }

// checkTransient says what of some deployments would be gone with the CI's job. To lose state is an error for a run that applies.
func (p *Pipeline) checkTransient(r *run.Run, deployments []*run.Deployment, applies bool) (diags diag.List) {
	const remedy = "Add a backend block to terrace.hcl, or point TERRACE_STORE at a disk outside the checkout that outlives the job."
	if len(p.Transient) == 0 {
		return nil
	}
	for _, d := range deployments {
		src, dep, err := p.defined(d)
		if err != nil {
			continue // reported when it is planned
		}
		units, _ := src.expandAll(dep, offline(r.Given(d)))
		inStore := src.Stack.Backends == nil && len(units) == 0
		where := ""
		for _, u := range units {
			inStore = inStore || u.Backend == nil
			if file := localPath(u.Backend); file != "" && p.isTransient(file) {
				where = filepath.Dir(file)
			}
		}
		if inStore && p.losesStore() {
			where = p.Store.Dir()
		}
		switch {
		case where != "" && applies:
			diags = append(diags, diag.Errorf("The state would be lost when this CI job ends",
				"It is kept in %s, so each job starts from none, and would create everything again.\n%s", where, remedy))
		case where != "":
			diags = append(diags, diag.Warnf("This CI job has no lasting state",
				"It is kept in %s, so this plan cannot know of what exists, and an apply is refused.\n%s", where, remedy))
		case p.losesStore() && !p.shared.has(d.Name):
			diags = append(diags, diag.Warnf("The audit record will not outlive this CI machine",
				"The state is safe in the module's own backend, but there is no record beside it. "+
					"So the next job will not know who approved what, and no rule will approve a change.\n%s", remedy))
		}
	}
	return diags.Unique()
}

func localPath(b *stack.Backend) string {
	if !b.Generated() || b.Type != "local" {
		return ""
	}
	return b.Config["path"].AsString()
}
