package pipeline

import (
	"strings"

	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

// RemoteSources returns text that has the address of each submodule and remote module whose files are stored with a
// run's deployment. It may hold a token, so it is not for display.
func (p *Pipeline) RemoteSources(r *run.Run, d *run.Deployment) ([]string, error) {
	tree, err := p.storedTree(r.Snapshot)
	if err != nil {
		return nil, err
	}
	submodules, _ := tree.ReadFile(tree.Name(".gitmodules")) // there may be none
	sources := strings.Fields(string(submodules))
	for _, f := range tree.Snapshot.Fetched {
		sources = append(sources, f.Source)
	}
	for _, u := range d.Units {
		if u.Plan == nil || u.Plan.Modules.Files == "" {
			continue
		}
		modules, err := p.storedTree(u.Plan.Modules.Files)
		if err != nil {
			return nil, err
		}
		called, err := workdir.SavedSources(modules)
		if err != nil {
			return nil, err
		}
		sources = append(sources, called...)
	}
	return sources, nil
}

func (p *Pipeline) storedTree(manifest source.Hash) (*source.Tree, error) {
	snap, err := source.JSON[*source.Snapshot](p.Store, manifest)
	if err != nil {
		return nil, err
	}
	return source.NewTree(snap, p.Store), nil
}
