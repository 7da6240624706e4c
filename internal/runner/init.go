package runner

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
)

// Init prepares the folder for the engine: it installs modules and providers, and sets up the backend.
// It runs the engine's own init only for what the caches and earlier steps cannot supply.
func (s *Session) Init(ctx context.Context, o engine.InitOptions) error {
	if err := errors.Join(s.checkSameEngine(), s.beforeInit()); err != nil {
		return err
	}
	s.Engine.Verified, s.Engine.BuiltInOnly = nil, false
	survey, err := s.modules.install(ctx)
	if err == nil {
		err = s.providers.install(ctx, o, survey)
	}
	if err != nil {
		return WithPlatformRemedy(err)
	}
	if err := s.providers.checkLocked(); err != nil {
		return err
	}
	if err := s.Folder.PutBack(s.modules.downloaded); err != nil {
		return err
	}
	if s.providers.survey != nil && slices.ContainsFunc(s.spec.Kept, func(f written.File) bool { return source.IsConfig(path.Base(f.Path)) }) {
		s.providers.survey = s.Folder.Survey() // it may have been put back into a downloaded module
	}
	return s.writeGit()
}

// initFor prepares the folder for a saved plan, with that plan's modules, providers and types.
func (s *Session) initFor(ctx context.Context, plan *run.Plan) error {
	s.providers.pinned, s.modules.wanted = plan.LockFile != "", ModuleChoice{Saved: plan.Modules, exact: true}
	if err := s.Init(ctx, engine.InitOptions{}); err != nil {
		return err
	}
	if plan.Hosting != nil {
		s.Engine.Host(plan.Hosting.Types)
	}
	return nil
}

// checkSameEngine stops a destroy or a drift check whose engine would read other files than the last apply did. Only
// OpenTofu reads .tofu files.
func (s *Session) checkSameEngine() error {
	applied := stack.EngineName(s.Target.Tree.Snapshot.Engine)
	if applied != s.Engine.Binary.Name.Other() || len(choice.TofuFiles(s.Target.Tree, s.Target.Stack)) == 0 {
		return nil
	}
	return diag.Errorf(s.Target.Name.String()+" was last applied with "+applied.Title(),
		"Its module has .tofu files, so %s would read other code than that apply did. Use --engine %s, or first apply with %[1]s.",
		s.Engine.Binary.Name.Title(), applied)
}

// beforeInit checks what init is about to read. For untrusted code, it also removes what an earlier init or plan installed.
func (s *Session) beforeInit() error {
	_, err := os.Lstat(filepath.Join(s.Engine.Dir, "terraform.d"))
	if err == nil && len(s.runner.opts.Providers) > 0 {
		return diag.Errorf("A module cannot bring its own providers here",
			"This server runs only the providers on its list, and a provider in terraform.d could claim any name. Remove that folder.").At(s.Target.Pos)
	}
	if !s.runner.opts.Confine {
		return nil
	}
	if b := s.Target.Backend; b != nil {
		for _, name := range b.ConfigFiles {
			if !fspath.Within(s.Folder.Tree(), s.Folder.Abs(name)) {
				return diag.Errorf("A backend's settings lie outside the repository", "Move %s into it.", name).At(s.Target.Pos)
			}
		}
	}
	if err := errors.Join(s.Folder.Uninstall(), s.Folder.Unready()); err != nil {
		return err
	}
	return s.modules.checkSources()
}

// runInit runs the engine's own init.
func (s *Session) runInit(ctx context.Context, o engine.InitOptions) error {
	s.progress("initializing")
	hasBackend := s.Target.Backend != nil && !o.NoBackend
	if hasBackend {
		for _, name := range s.Target.Backend.ConfigFiles {
			o.BackendConfig = append(o.BackendConfig, s.Folder.Abs(name))
		}
		// A workspace that an earlier step selected may be gone, or no longer the one wanted.
		_ = os.Remove(filepath.Join(s.Engine.Dir, ".terraform", "environment"))
	}
	if err := s.Check(s.Engine.Init(ctx, o)); err != nil {
		return err
	}
	if err := s.modules.checkSources(); err != nil {
		return err
	}
	if hasBackend && !s.Target.Backend.Generated() && s.Target.Workspace != "" && s.Target.Workspace != "default" {
		if err := s.Check(s.Engine.SelectWorkspace(ctx, s.Target.Workspace)); err != nil {
			return err
		}
	}
	return nil
}
