package pipeline

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// OpenTofu may encrypt a state with keys that only it can get. The store then keeps what the engine wrote,
// and Terrace reads and writes that state through the engine.

const encryptionVariable = "TF_ENCRYPTION"

func (s *session) encryption() module.Encryption {
	if s.Binary.Name != stack.Tofu {
		return module.Encryption{}
	}
	return module.ReadEncryption(s.t.src.Tree, s.t.Module.Dir, engine.Variables(s.Env)[encryptionVariable])
}

// encrypts reports whether the state that the engine writes may be encrypted.
func (s *session) encrypts() bool { return s.base.Encrypted || s.encryption().Configured }

// mayChangeKey reports whether an apply may encrypt a unit's state anew, although nothing that Terrace keeps has changed.
func (p *Pipeline) mayChangeKey(d *run.Deployment, u *run.Unit) bool {
	src, _, err := p.defined(d)
	return err != nil || module.ReadEncryption(src.Tree, u.Dir, engine.Variables(p.Env)[encryptionVariable]).Fallback
}

// rekeysRecords reports whether the records in a backend, which TF_ENCRYPTION encrypts like any state, may be due for another key.
func (p *Pipeline) rekeysRecords() bool {
	return module.ParseEncryption(engine.Variables(p.Env)[encryptionVariable]).Fallback
}

// Init sets the backend up. A TF_ENCRYPTION that needs the variables or blocks of a module is of no use
// in this empty one, and so cannot have encrypted a record: the session then goes on without it.
func (s *backendSession) Init(ctx context.Context, o engine.InitOptions) (engine.Result, error) {
	result, err := s.Session.Init(ctx, o)
	if err != nil || !result.Failed() || engine.Variables(s.Env)[encryptionVariable] == "" {
		return result, err
	}
	s.Env = append(slices.Clone(s.Env), encryptionVariable+"=")
	if plain, err := s.Session.Init(ctx, o); err == nil && !plain.Failed() {
		return plain, nil
	}
	return result, nil
}

// decrypt returns the step's state as the engine reads it.
func (s *session) decrypt(ctx context.Context, state stateFile) (stateFile, error) {
	if !state.Encrypted {
		return state, nil
	}
	plain, err := s.pull(ctx)
	if err == nil {
		s.t.hide.Add(plain.Secrets()...)
	}
	return plain, err
}

// lastOutputs returns those of a unit's last apply, for when no engine is at hand to read its state.
func lastOutputs(blobs source.Blobs, rec store.UnitRecord) (cty.Value, error) {
	if rec.Artifacts == "" {
		return cty.EmptyObjectVal, nil
	}
	values, err := getValues(blobs, rec.Artifacts)
	return cty.ObjectVal(values), err
}

// encryptsInStore reports whether the engine may refuse a unit's state if the store kept it in clear.
func (p *Pipeline) encryptsInStore(src *Source, u addr.Unit) (bool, error) {
	current, err := p.Store.CurrentState(u)
	dep := src.Stack.Deployment(u.Deployment)
	if err != nil || current.Encrypted || dep == nil {
		return current.Encrypted, err
	}
	own, _ := dep.Env(stack.Scope{Offline: true}) // only its names count
	if _, set := own[encryptionVariable]; set {
		return true, nil
	}
	c, known := src.component(u.Component)
	return known && module.ReadEncryption(src.Tree, c.Dir, engine.Variables(p.Env)[encryptionVariable]).Configured, nil
}

// writeEncrypted is writeState for the store, by way of the engine. The target may be nil.
func (p *Pipeline) writeEncrypted(ctx context.Context, src *Source, t *target, u addr.Unit, v store.StateVersion, next stateFile, accept func(stateFile) error) (_ int, err error) {
	if t == nil {
		t, err = p.current(src, u, stack.Applying)
		if err != nil {
			return 0, err
		}
	}
	err = p.withSession(ctx, src, t, sessionOptions{run: v.Run, note: v.Note, from: v.From}, func(s *session) error {
		_, err := s.push(ctx, next, accept)
		return err
	})
	if err != nil {
		return 0, err
	}
	current, err := p.Store.CurrentState(u)
	return current.Version, err
}
