package guard

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// Strays refuses to plan beside a state file that the bare engine would have used, until it is brought in.
func (gd *Guard) Strays(u addr.Unit, strays []string) error {
	for _, name := range strays {
		file := name
		if !filepath.IsAbs(file) {
			file = filepath.Join(gd.opts.Dir, name)
		}
		raw, err := gd.loader.ReadUntracked(file)
		if os.IsNotExist(err) {
			continue
		}
		state, unreadable := statefile.Parse(raw)
		err = cmp.Or(err, unreadable)
		if err != nil {
			return diag.Errorf("Cannot read a state file beside the module", "%v. Mend it, or move it away if it is of no use.", err).At(diag.Pos{File: name})
		}
		if state.Managed() == 0 && !state.Encrypted {
			continue
		}
		if adopted, err := history.Imported(gd.store, source.HashOf(raw)); err != nil {
			return err
		} else if !adopted {
			return diag.Errorf("This state file has not been brought in",
				"Terrace does not use the file, so a plan would create its resources again. Bring it in with:\n"+
					"  terrace state push %s %s\nName the deployment that it belongs to. If it is of no use, move it away.",
				diag.ShellWord(name), addr.Flags(u)).At(diag.Pos{File: name})
		}
	}
	return nil
}

// Unsupported is Doubts for a command. One that only looks at or takes down what exists may go on
// with the deployments that Terrace has applied, so that files in doubt never strand their resources.
func (gd *Guard) Unsupported(src *load.Source, names []string, onlyExisting bool) diag.List {
	var doubted []string
	for _, name := range names {
		rec, err := gd.store.Deployment(name)
		if err != nil {
			return diag.From(err)
		}
		if !onlyExisting || rec.Last.Snapshot == "" {
			doubted = append(doubted, name)
		}
	}
	return src.Unsupported(doubted, gd.opts.Given)
}

func (gd *Guard) Orphans(src *load.Source, names []string) error {
	orphans, err := history.OccupiedWhere(gd.store, func(u addr.Unit) bool {
		dep := src.Stack.Deployment(u.Deployment)
		return dep == nil || !dep.Destroy && slices.Contains(names, u.Deployment) &&
			!slices.ContainsFunc(src.Stack.Components, func(c stack.Component) bool { return c.Addr == u.Component.Block() })
	})
	for _, u := range orphans {
		if src.Stack.Deployment(u.Deployment) == nil {
			err = errors.Join(err, history.OrphanedDeployment(u.Deployment))
		} else {
			err = errors.Join(err, history.OrphanedUnit(u))
		}
	}
	return err
}

// SharedState looks at every deployment, since one that is not in this run can be harmed just as well.
func (gd *Guard) SharedState(src *load.Source) error {
	if len(src.Stack.Components) > 1 {
		return nil // only a root module has a backend of its own
	}
	owners := map[string]string{}
	for _, dep := range src.Stack.Deployments {
		units, diags := gd.eval.Units(src, dep)
		for _, u := range units {
			if u.Backend == nil || u.Backend.Generated() {
				return nil
			}
			if first, taken := owners[u.Backend.Location]; taken && !diags.HasErrors() {
				return format.SharedStateError(u.Module, u.Backend.Location, first, dep.Name)
			}
			owners[u.Backend.Location] = dep.Name
		}
	}
	return nil
}
