package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/backend/ensure"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
)

// recordPlace is one record in a backend, and how to reach it.
type recordPlace struct {
	src      *Source
	backends stack.Backends
	name     string // the deployment whose record it is
	as       string // the deployment whose environment reaches it
	phase    stack.Phase
}

func (rp recordPlace) backend() (*stack.Backend, error) {
	b, diags := rp.backends(addr.Unit{Deployment: rp.name, Component: backend.RecordComponent})
	return b, diags.Err()
}

// exchange reads a record, which is nil if there is none, and writes what edit returns unless that is nil.
// The engine refuses the write if anyone else has written meanwhile.
func (p *Pipeline) exchange(ctx context.Context, rp recordPlace, edit func(location string, remote *backend.Record) (*backend.Record, error)) error {
	b, err := rp.backend()
	if err != nil {
		return err
	}
	return p.inBackend(ctx, rp, b, workdir.BackendBlock(b), func(s *backendSession) error {
		raw, err := s.pull(ctx, "")
		if err != nil {
			return err
		}
		state, unreadable := parseState(raw)
		remote, err := backend.Decode(p.Key, b.Location, raw)
		if err := errors.Join(unreadable, err); err != nil {
			return err
		}
		next, err := edit(b.Location, remote)
		if err != nil || next == nil {
			return err
		}
		if state.Lineage == "" {
			state.Lineage = strings.ToLower(rand.Text())
		}
		raw, err = next.Encode(p.Key, state.Lineage, state.Serial+1)
		if err != nil {
			return err
		}
		result, err := s.PushNewerState(ctx, raw)
		if err == nil && result.Failed() {
			return unwrittenError{s.failure("write", "Another machine may have got there first: see terrace audit. Otherwise check that this one may write.", result)}
		}
		return err
	})
}

// unwrittenError means that the backend has refused a record.
type unwrittenError struct{ diag.Diagnostic }

func (e unwrittenError) Unwrap() error { return e.Diagnostic }

// backendSession is an engine in an empty module that has only a backend.
type backendSession struct {
	*engine.Session
	deployment string
	backend    *stack.Backend
}

const checkAccess = "Check the backend block, and this machine's credentials."

// inBackend lends a session in which a backend is set up, by the block that configures it.
func (p *Pipeline) inBackend(ctx context.Context, rp recordPlace, b *stack.Backend, block []byte, use func(*backendSession) error) error {
	if err := p.checkBackend(b); err != nil {
		return err
	}
	turn, _ := p.turns.get(b.Location, func() (*sync.Mutex, error) { return &sync.Mutex{}, nil })
	turn.Lock()
	defer turn.Unlock()
	return p.inEmptyModule(ctx, rp.src, map[string][]byte{"main.tf": block}, func(empty *engine.Session) error {
		s := &backendSession{empty, rp.name, b}
		if err := p.signIn(empty, rp); err != nil {
			return err
		}
		if err := p.ensureStorage(ctx, b, empty); err != nil {
			return err
		}
		result, err := s.Init(ctx, engine.InitOptions{})
		if err := s.check("reach", result, err); err != nil {
			return err
		}
		return use(s)
	})
}

// pull returns the state of a workspace, which it does not create. It is empty if there is none.
func (s *backendSession) pull(ctx context.Context, workspace string) ([]byte, error) {
	if workspace != "" && workspace != defaultWorkspace {
		names, result, err := s.Workspaces(ctx)
		if err := s.check("read", result, err); err != nil || !slices.Contains(names, workspace) {
			return nil, err
		}
		result, err = s.SelectWorkspace(ctx, workspace)
		if err := s.check("read", result, err); err != nil {
			return nil, err
		}
	}
	raw, result, err := s.PullState(ctx)
	return raw, s.check("read", result, err)
}

func (s *backendSession) check(doing string, r engine.Result, err error) error {
	if err == nil && r.Failed() {
		return s.failure(doing, checkAccess, r)
	}
	return err
}

func (s *backendSession) failure(doing, remedy string, r engine.Result) diag.Diagnostic {
	return diag.Errorf(fmt.Sprintf("Cannot %s the record of %s", doing, s.deployment),
		"It is kept in %s. %s\n%s", s.backend.Location, remedy, s.Hide.String(unplaced(r).Error())).At(s.backend.Pos)
}

// signIn gives a session with no unit the environment of a deployment, tokens included.
func (p *Pipeline) signIn(s *engine.Session, rp recordPlace) error {
	dep := rp.src.Stack.Deployment(rp.as)
	if dep == nil {
		return nil
	}
	scope, err := p.scope(rp.src, rp.as, basis{}, rp.phase)
	if err != nil {
		return err
	}
	mint := p.minter(rp.src, &target{name: addr.Unit{Deployment: rp.as, Component: backend.RecordComponent}, hide: redact.New()}, "", rp.phase)
	mint.folder, scope.Token = s.Scratch, mint.token
	env, diags := dep.Env(scope)
	if err := p.checkEnv(dep, env); err != nil {
		return err
	}
	s.Hide = redactorOf(scope)
	s.Hide.Add(slices.Collect(maps.Values(mint.files))...)
	s.Env, err = p.emptyModuleEnv(s.Scratch, env)
	if err != nil {
		return err
	}
	for file, token := range mint.files {
		s.Private = append(s.Private, file)
		diags = append(diags, diag.From(os.WriteFile(filepath.Clean(file), []byte(token), 0o600))...)
	}
	return s.Hide.Diagnostics(diags).Err()
}

// ensureStorage creates a backend's storage if the block asks for that, once for all the states in it.
func (p *Pipeline) ensureStorage(ctx context.Context, b *stack.Backend, s *engine.Session) error {
	if b.Ensure == nil || p.ReadOnly {
		return nil
	}
	storage := fmt.Sprintf("%#v %#v %#v", b.Config["bucket"], b.Config["storage_account_name"], b.Config["container_name"])
	_, err := p.ensured.get(storage, func() (bool, error) { return true, ensure.StorageUnder(ctx, *b, s.Env, p.Observer.Notice, s.Enclose) })
	return err
}
