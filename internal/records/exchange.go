package records

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/records/ensure"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// recordPlace is one record in a backend, and how to reach it.
type recordPlace struct {
	src      *load.Source
	backends stack.Backends
	name     string // the deployment whose record it is
	as       string // the deployment whose environment reaches it
	phase    stack.Phase
}

func (rp recordPlace) backend() (*stack.Backend, error) {
	b, diags := rp.backends(addr.Unit{Deployment: rp.name, Component: recordfile.RecordComponent})
	return b, diags.Err()
}

// exchange reads a record, which is nil if there is none, and writes what edit returns unless that is nil.
// The engine refuses the write if anyone else has written meanwhile.
func (rc *Client) exchange(ctx context.Context, rp recordPlace, edit func(location string, remote *recordfile.Record) (*recordfile.Record, error)) error {
	b, err := rp.backend()
	if err != nil {
		return err
	}
	return rc.inBackend(ctx, rp, b, workdir.BackendBlock(b), func(s *backendSession) error {
		raw, err := s.pull(ctx, "")
		if err != nil {
			return err
		}
		state, unreadable := statefile.Parse(raw)
		remote, err := recordfile.Decode(rc.opts.Key, b.Location, raw)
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
		raw, err = next.Encode(rc.opts.Key, state.Lineage, state.Serial+1)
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
func (rc *Client) inBackend(ctx context.Context, rp recordPlace, b *stack.Backend, block []byte, use func(*backendSession) error) error {
	if err := rc.runner.CheckBackend(b); err != nil {
		return err
	}
	turn, _ := rc.session.turns.Get(b.Location, func() (*sync.Mutex, error) { return &sync.Mutex{}, nil })
	turn.Lock()
	defer turn.Unlock()
	return rc.loader.InEmptyModule(ctx, rp.src, map[string][]byte{"main.tf": block}, func(empty *engine.Session) error {
		s := &backendSession{empty, rp.name, b}
		if err := rc.signIn(empty, rp); err != nil {
			return err
		}
		if err := rc.ensureStorage(ctx, b, empty); err != nil {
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
	if workspace != "" && workspace != stack.DefaultWorkspace {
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
		"It is kept in %s. %s\n%s", s.backend.Location, remedy, s.Hide.String(runner.WithoutPlaces(r).Error())).At(s.backend.Pos)
}

// signIn gives a session with no unit the environment of a deployment, tokens included.
func (rc *Client) signIn(s *engine.Session, rp recordPlace) error {
	dep := rp.src.Stack.Deployment(rp.as)
	if dep == nil {
		return nil
	}
	env, err := rc.eval.Environment(rp.src, dep, rp.phase, s.Scratch)
	if err != nil {
		return err
	}
	if err := rc.runner.CheckEnv(dep, env.Vars); err != nil {
		return err
	}
	s.Hide = env.Hide
	s.Env, err = rc.runner.EmptyModuleEnv(s.Scratch, env.Vars)
	if err != nil {
		return err
	}
	diags := env.Diagnostics
	for file, token := range env.Tokens {
		s.Private = append(s.Private, file)
		diags = append(diags, diag.From(os.WriteFile(filepath.Clean(file), []byte(token), 0o600))...)
	}
	return s.Hide.Diagnostics(diags).Err()
}

// Peek returns the state file at a place where an earlier commit kept a deployment's state or record. It is empty if there is none.
func (rc *Client) Peek(ctx context.Context, src *load.Source, deployment string, place run.Place) (raw []byte, err error) {
	rp := recordPlace{src: src, name: deployment, as: deployment, phase: stack.Planning}
	b := &stack.Backend{Type: place.Type, Location: place.Location}
	err = rc.inBackend(ctx, rp, b, []byte(place.Block), func(s *backendSession) (err error) {
		raw, err = s.pull(ctx, place.Workspace)
		return err
	})
	return raw, err
}

// ensureStorage creates a backend's storage if the block asks for that, once for all the states in it.
func (rc *Client) ensureStorage(ctx context.Context, b *stack.Backend, s *engine.Session) error {
	if b.Ensure == nil || rc.opts.ReadOnly {
		return nil
	}
	storage := fmt.Sprintf("%#v %#v %#v", b.Config["bucket"], b.Config["storage_account_name"], b.Config["container_name"])
	_, err := rc.session.ensured.Get(storage, func() (bool, error) {
		return true, ensure.StorageUnder(ctx, *b, s.Env, rc.opts.Notice, s.Enclose)
	})
	return err
}

// Init sets the backend up. A TF_ENCRYPTION that needs the variables or blocks of a module is of no use
// in this empty one, and so cannot have encrypted a record: the session then goes on without it.
func (s *backendSession) Init(ctx context.Context, o engine.InitOptions) (engine.Result, error) {
	result, err := s.Session.Init(ctx, o)
	if err != nil || !result.Failed() || engine.Variables(s.Env)[runner.EncryptionVariable] == "" {
		return result, err
	}
	s.Env = append(slices.Clone(s.Env), runner.EncryptionVariable+"=")
	if plain, err := s.Session.Init(ctx, o); err == nil && !plain.Failed() {
		return plain, nil
	}
	return result, nil
}

// rekeysRecords reports whether the records in a backend, which TF_ENCRYPTION encrypts like any state, may be due for another key.
func (rc *Client) rekeysRecords() bool {
	return module.ParseEncryption(engine.Variables(rc.opts.Env)[runner.EncryptionVariable]).Fallback
}
