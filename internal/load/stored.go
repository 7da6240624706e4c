package load

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Stored returns a snapshot that an earlier step stored.
func (ld *Loader) Stored(manifest source.Hash) (*Source, error) {
	return ld.cache.sources.Get(manifest, func() (*Source, error) {
		snap, err := source.JSON[*source.Snapshot](ld.store, manifest)
		if err == nil {
			snap, err = ld.restoreWithheld(snap)
		}
		if err != nil {
			return nil, err
		}
		src, err := Read(source.NewTree(snap, ld.store))
		if err == nil {
			src.Manifest = manifest
		}
		return src, err
	})
}

// SourceOf returns the files that a run was made from.
func (ld *Loader) SourceOf(r *run.Run) (*Source, error) { return ld.Stored(r.Snapshot) }

// LastSource returns the source of the newest run, or nil if there is none.
func (ld *Loader) LastSource() (*Source, error) {
	runs, err := ld.store.Runs(1)
	if len(runs) == 0 || runs[0].Snapshot == "" {
		return nil, err
	}
	return ld.Stored(runs[0].Snapshot)
}

// Defined returns the source that a run's deployment is planned from, and its definition there.
func (ld *Loader) Defined(d *run.Deployment) (*Source, *stack.Deployment, error) {
	src, err := ld.Stored(d.Snapshot)
	if err != nil {
		return nil, nil, err
	}
	dep, err := src.Deployment(d.Defined)
	return src, dep, err
}

// LastApplied returns the source of a deployment's last apply, and its definition there.
func (ld *Loader) LastApplied(name string) (*Source, *stack.Deployment, error) {
	rec, err := ld.store.Deployment(name)
	if err != nil {
		return nil, nil, err
	}
	if rec.Last.Snapshot == "" {
		return nil, nil, diag.Errorf("Deployment "+name+" has state but was never applied",
			"Terrace has no configuration to destroy it with. Add the deployment to the configuration again, or rename it with: terrace state rename %s NEW_NAME", name)
	}
	src, err := ld.Stored(rec.Last.Snapshot)
	if err != nil {
		return nil, nil, err
	}
	dep, err := src.Deployment(rec.Last.Name.Deployment)
	return src, dep, err
}

// Applied returns the source of the stack's latest apply, or nil, and the deployments that have applied anything.
func (ld *Loader) Applied() (*Source, []string, error) {
	units, err := ld.store.Units()
	if err != nil {
		return nil, nil, err
	}
	var (
		names  []string
		latest store.Origin
	)
	for _, u := range slices.CompactFunc(units, func(a, b addr.Unit) bool { return a.Deployment == b.Deployment }) {
		rec, err := ld.store.Deployment(u.Deployment)
		if err != nil {
			return nil, nil, err
		}
		if rec.Last.Snapshot == "" {
			continue
		}
		names = append(names, u.Deployment)
		if rec.Last.At.After(latest.At) {
			latest = rec.Last
		}
	}
	if len(names) == 0 {
		return nil, nil, nil
	}
	src, err := ld.Stored(latest.Snapshot)
	return src, names, err
}

// restoreWithheld completes a snapshot that came from an unencrypted record, which leaves out files that may hold secrets.
// It takes them from the current source. If one is missing there too and the code names it, an empty file is used, so that
// the stack can still be read.
func (ld *Loader) restoreWithheld(snap *source.Snapshot) (*source.Snapshot, error) {
	if len(snap.Withheld) == 0 {
		return snap, nil
	}
	whole := *snap
	whole.Files = slices.Clone(snap.Files)
	tree := source.NewTree(snap, ld.store)
	for _, w := range snap.Withheld {
		var f source.File
		found := false
		if today := ld.cache.current; today != nil {
			f, found = today.Tree.File(tree.Name(w.Path))
		}
		if !found && !w.Named {
			continue
		}
		if !found {
			var content []byte
			if path.Ext(w.Path) == ".json" {
				content = []byte("{}")
			}
			var err error
			f.Hash, err = ld.store.PutBlob(content)
			if err != nil {
				return nil, err
			}
		}
		f.Path = w.Path
		whole.Files = append(whole.Files, f)
	}
	slices.SortFunc(whole.Files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
	return &whole, nil
}

// RemoteSources returns strings that include the address of each submodule and remote module whose files are stored with a
// run's deployment. An address may contain a token, so do not display them.
func (ld *Loader) RemoteSources(r *run.Run, d *run.Deployment) ([]string, error) {
	tree, err := ld.storedTree(r.Snapshot)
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
		modules, err := ld.storedTree(u.Plan.Modules.Files)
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

func (ld *Loader) storedTree(manifest source.Hash) (*source.Tree, error) {
	snap, err := source.JSON[*source.Snapshot](ld.store, manifest)
	if err != nil {
		return nil, err
	}
	return source.NewTree(snap, ld.store), nil
}

// Tree returns the files of a stored source.
func (ld *Loader) Tree(manifest source.Hash) (*source.Tree, error) {
	src, err := ld.Stored(manifest)
	if err != nil {
		return nil, err
	}
	return src.Tree, nil
}
