package pipeline

import (
	"context"
	"maps"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// moduleChoice says which content a session's remote modules are to have. The zero value takes any earlier download.
type moduleChoice struct {
	run   string      // download those that are not pinned, once for this run
	saved run.Modules // or else use these, if the store has their files
	exact bool        // the files that were written into them too
}

// modulesFor chooses for a plan. A destroy and a drift check run what was last applied.
func modulesFor(r *run.Run, d *run.Deployment, rec store.UnitRecord) moduleChoice {
	lastApplied := d.From != nil && !d.From.Unknown || d.Mode == stack.Destroy && !r.Request.FromFiles
	if lastApplied && rec.Snapshot != "" {
		return moduleChoice{saved: rec.Modules}
	}
	return moduleChoice{run: r.ID}
}

// installModules puts the child modules in place, and surveys them.
func (s *session) installModules(ctx context.Context) (*workdir.Survey, error) {
	survey, err := s.placeModules(ctx)
	if err != nil {
		return nil, err
	}
	widened, err := s.widen()
	if err != nil || !widened {
		return survey, err
	}
	return s.placeModules(ctx)
}

func (s *session) placeModules(ctx context.Context) (*workdir.Survey, error) {
	get := func() (bool, error) {
		s.progress("initializing")
		return s.get(ctx)
	}
	saved := s.wanted.saved
	if saved.Files == "" || !s.wanted.exact && s.dir.HasDownloaded(saved.Contents) {
		survey, err := s.dir.Modules(ctx, s.p.sharedInit(), s.wanted.run, get)
		s.downloaded = s.dir.Downloaded()
		if err != nil || saved.Files == "" || maps.Equal(s.downloaded, saved.Contents) {
			return survey, err
		}
	}
	files, err := source.JSON[*source.Snapshot](s.p.Store, saved.Files)
	if err == nil {
		err = s.dir.RestoreModules(files, s.p.Store)
	}
	if err != nil {
		return nil, err
	}
	s.downloaded = saved.Contents
	if survey := s.dir.Survey(); survey.Sure || s.wanted.exact {
		return survey, nil
	}
	installed, err := get() // a preview calls modules of Terrace's own
	survey := s.dir.Survey()
	survey.Sure = survey.Sure && installed
	return survey, err
}

// saveModules returns the remote modules of a plan. Their files are read again only if it may be applied,
// or if the last apply had others.
func (s *session) saveModules(applies bool, last run.Modules) (run.Modules, error) {
	modules := run.Modules{Contents: s.downloaded}
	if modules.IsZero() {
		return run.Modules{}, nil
	}
	modules.Unskippable, modules.Opaque = s.whyUnskippable(), s.remoteReads().opaque
	if !applies && last.Files != "" && maps.Equal(last.Contents, modules.Contents) {
		modules.Files = last.Files
		return modules, nil
	}
	batch := s.p.Store.Batch()
	files, err := s.dir.SaveModules(batch)
	if err != nil {
		return modules, err
	}
	modules.Files, err = source.PutJSON(batch, files)
	if err != nil {
		return modules, err
	}
	return modules, batch.Flush()
}

// modulesOf returns the remote modules of all a deployment's units, each under its component's block.
func modulesOf(tx *store.Stack, d *run.Deployment) (run.Modules, error) {
	all := run.Modules{Contents: map[string]source.Hash{}}
	for _, u := range d.AllUnits() {
		var own run.Modules
		if u.Plan != nil {
			own = u.Plan.Modules
		} else if u.Unchanged {
			rec, err := tx.Unit(addr.Unit{Deployment: d.Name, Component: u.Addr})
			if err != nil {
				return all, err
			}
			own = rec.Modules
		}
		for call, content := range own.Contents {
			all.Contents[call+" "+string(u.Addr.Block())] = content
		}
	}
	return all, nil
}
