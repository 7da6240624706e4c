package runner

import (
	"context"
	"maps"

	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

// ModuleChoice says which content a session's remote modules are to have. The zero value takes any earlier download.
type ModuleChoice struct {
	Run   string      // download those that are not pinned, once for this run
	Saved run.Modules // or else use these, if the store has their files
	exact bool        // the files that were written into them too
}

// installModules puts the child modules in place, and surveys them.
func (s *Session) installModules(ctx context.Context) (*workdir.Survey, error) {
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

func (s *Session) placeModules(ctx context.Context) (*workdir.Survey, error) {
	get := func() (bool, error) {
		s.progress("initializing")
		return s.get(ctx)
	}
	saved := s.wanted.Saved
	if saved.Files == "" || !s.wanted.exact && s.Folder.HasDownloaded(saved.Contents) {
		survey, err := s.Folder.Modules(ctx, s.runner.sharedInit(), s.wanted.Run, get)
		s.downloaded = s.Folder.Downloaded()
		if err != nil || saved.Files == "" || maps.Equal(s.downloaded, saved.Contents) {
			return survey, err
		}
	}
	files, err := source.JSON[*source.Snapshot](s.runner.host, saved.Files)
	if err == nil {
		err = s.Folder.RestoreModules(files, s.runner.host)
	}
	if err != nil {
		return nil, err
	}
	s.downloaded = saved.Contents
	if survey := s.Folder.Survey(); survey.Sure || s.wanted.exact {
		return survey, nil
	}
	installed, err := get() // a preview calls modules of Terrace's own
	survey := s.Folder.Survey()
	survey.Sure = survey.Sure && installed
	return survey, err
}

// saveModules returns the remote modules of a plan. Their files are read again only if it may be applied,
// or if the last apply had others.
func (s *Session) saveModules(applies bool, last run.Modules) (run.Modules, error) {
	modules := run.Modules{Contents: s.downloaded}
	if modules.IsZero() {
		return run.Modules{}, nil
	}
	modules.Unskippable, modules.Opaque = s.whyUnskippable(), s.remoteReads().opaque
	if !applies && last.Files != "" && maps.Equal(last.Contents, modules.Contents) {
		modules.Files = last.Files
		return modules, nil
	}
	batch := s.runner.host.Batch()
	files, err := s.Folder.SaveModules(batch)
	if err != nil {
		return modules, err
	}
	modules.Files, err = source.PutJSON(batch, files)
	if err != nil {
		return modules, err
	}
	return modules, batch.Flush()
}
