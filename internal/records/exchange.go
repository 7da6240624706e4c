package records

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/cenkalti/backoff/v5"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// exchange reads a record and passes it to edit, as nil if there is none. If edit returns a record, exchange writes it.
// The engine refuses the write if anyone else has written in the meantime.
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
			return writeRefusedError{s.failure("write", "Another machine may have written it at the same time: see terrace audit. Otherwise check that this machine has write access.", result)}
		}
		return err
	})
}

// writeRefusedError means that the backend refused to write a record.
type writeRefusedError struct{ diag.Diagnostic }

func (e writeRefusedError) Unwrap() error { return e.Diagnostic }

// Peek returns the state file at a place where an earlier commit kept a deployment's state or record. It is empty if there is none.
func (rc *Client) Peek(ctx context.Context, src *load.Source, deployment string, place run.Place) (raw []byte, err error) {
	rp := recordPlace{src: src, name: deployment, signInAs: deployment, phase: stack.Planning}
	b := &stack.Backend{Type: place.Type, Location: place.Location}
	err = rc.inBackend(ctx, rp, b, []byte(place.Block), func(s *backendSession) (err error) {
		raw, err = s.pull(ctx, place.Workspace)
		return err
	})
	return raw, err
}

// rekeysRecords reports whether TF_ENCRYPTION has a fallback, which means that a key is being rotated. Records are
// encrypted like any state, so they must then be written again even if they have not changed.
func (rc *Client) rekeysRecords() bool {
	return module.ParseEncryption(engine.Variables(rc.opts.Env)[runner.EncryptionVariable]).Fallback
}

// retryWrite tries a write up to three times, since it fails if another machine writes at the same moment.
// It does not pause, because each try starts an engine. It goes on after ctx is cancelled, so that claims are freed.
func retryWrite(ctx context.Context, write func() error) error {
	_, err := backoff.Retry(context.WithoutCancel(ctx), func() (struct{}, error) { return struct{}{}, write() },
		backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(3), backoff.WithMaxElapsedTime(0))
	return err
}
