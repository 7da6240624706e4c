package runner

import (
	"context"
	"maps"
	"path/filepath"

	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

// ModuleChoice says which content a session's remote modules are to have. The zero value takes any earlier download.
type ModuleChoice struct {
	Run   string      // download those that are not pinned, once for this run
	Saved run.Modules // or else use these, if the store has their files
	exact bool        // also restore the files that planning wrote into them
}

// moduleInstaller installs the child modules of one session, and knows what the remote ones read.
type moduleInstaller struct {
	session *Session

	wanted     ModuleChoice
	downloaded map[string]source.Hash // the content of each remote module
	analysis   *remoteReads           // caches the result of remoteReads
	narrowed   bool                   // the folder has only a part of the snapshot
}

// install puts the child modules in place, and returns what they require.
func (m *moduleInstaller) install(ctx context.Context) (*workdir.Survey, error) {
	survey, err := m.place(ctx)
	if err != nil {
		return nil, err
	}
	widened, err := m.widen()
	if err != nil || !widened {
		return survey, err
	}
	return m.place(ctx)
}

// place downloads the child modules, or restores them from the store, as m.wanted asks.
func (m *moduleInstaller) place(ctx context.Context) (*workdir.Survey, error) {
	s := m.session
	get := func() (bool, error) {
		s.progress("initializing")
		return m.download(ctx)
	}
	saved := m.wanted.Saved
	if saved.Files == "" || !m.wanted.exact && s.Folder.HasDownloaded(saved.Contents) {
		survey, err := s.Folder.Modules(ctx, s.runner.moduleCache(), m.wanted.Run, get)
		m.downloaded = s.Folder.Downloaded()
		if err != nil || saved.Files == "" || maps.Equal(m.downloaded, saved.Contents) {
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
	m.downloaded = saved.Contents
	if survey := s.Folder.Survey(); survey.Sure || m.wanted.exact {
		return survey, nil
	}
	installed, err := get() // a preview calls modules that Terrace generates, which were not saved
	survey := s.Folder.Survey()
	survey.Sure = survey.Sure && installed
	return survey, err
}

// download runs the engine's get, and reports whether it succeeded. A failure is left for init to report, which explains it
// better. If credentials were lent it is reported here, since init would run without them.
func (m *moduleInstaller) download(ctx context.Context) (bool, error) {
	s := m.session
	result, lent, err := s.runner.GetModules(ctx, s.Engine)
	if err == nil {
		err = m.checkSources()
	}
	if err == nil {
		err = s.runner.LFS().Fill(ctx, s.Folder.Packages())
	}
	if lent {
		err = s.Check(result, err)
	}
	return !result.Failed(), err
}

// checkSources refuses modules that come from the server's own disk.
func (m *moduleInstaller) checkSources() error {
	s := m.session
	if !s.runner.opts.Confine {
		return nil
	}
	outside, err := s.Folder.Outside()
	if err != nil {
		return err
	}
	for _, call := range outside {
		if refusal := s.runner.checkModuleFolder(call.Text); refusal != nil {
			return refusal.At(call.Pos)
		}
	}
	for _, call := range s.Folder.Sources() {
		if refusal := s.runner.CheckSource(call.Text); refusal != nil {
			return refusal.At(call.Pos)
		}
	}
	return nil
}

// save stores the remote modules for a plan. It reuses the stored files of the last apply if they have the same content and
// the plan will not be applied.
func (m *moduleInstaller) save(applies bool, last run.Modules) (run.Modules, error) {
	s := m.session
	modules := run.Modules{Contents: m.downloaded}
	if modules.IsZero() {
		return run.Modules{}, nil
	}
	modules.Unskippable, modules.Opaque = m.whyUnskippable(), m.remoteReads().opaque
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

// moduleCache is the folder of downloaded modules that the stack's units share.
func (rn *Runner) moduleCache() string {
	return filepath.Join(rn.opts.Cache, "init", rn.opts.StackID, rn.access(rn.opts.Credentials))
}
