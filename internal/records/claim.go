package records

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// claims is this process's part in the records of a backend.
type claims struct {
	mu sync.Mutex
	// beside has, where terrace.hcl names no backend, the place of each record that lies next to a module's own state.
	beside map[string]*stack.Backend
	// owed has the deployments whose record must be written before the command ends, each with its claim, if any.
	owed map[string]*recordfile.Claim
}

func (s *claims) keepBeside(name string, b *stack.Backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beside == nil {
		s.beside = map[string]*stack.Backend{}
	}
	s.beside[name] = b
}

func (s *claims) besideOf(name string) *stack.Backend {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.beside[name]
}

func (s *claims) claim(name string) *recordfile.Claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.owed[name]
}

func (s *claims) holds(name string) bool { return s.claim(name) != nil }

func (s *claims) owe(name string, claim *recordfile.Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owed == nil {
		s.owed = map[string]*recordfile.Claim{}
	}
	if s.owed[name] == nil {
		s.owed[name] = claim
	}
}

func (rc *Client) claimedElsewhere(remote *recordfile.Record) bool {
	return remote != nil && remote.Claim != nil && remote.Claim.Holder != rc.store.ID
}

// Claim locks a deployment against other machines, if wanted still says so once the store is up to date.
func (rc *Client) Claim(ctx context.Context, name, runID, purpose string, wanted func() (bool, error)) error {
	if !rc.Has(name) || rc.session.claims.holds(name) {
		return nil
	}
	claim := &recordfile.Claim{Holder: rc.store.ID, Run: runID, Purpose: purpose, By: rc.opts.By, Link: rc.opts.Link, At: run.Now()}
	agree := func(remote *recordfile.Record) (bool, error) {
		if rc.claimedElsewhere(remote) {
			c := remote.Claim
			return false, diag.Errorf(fmt.Sprintf("%s is locked by %s (%s) on another machine", name, c.Purpose, c.By),
				"It began at %s. %s\nWait for it. If it has died, free the lock with: terrace state unlock -d %s", c.At.Format(time.RFC3339), c.Link, name)
		}
		return wanted()
	}
	written, err := rc.writeRecord(ctx, name, claim, agree)
	if rc.mayDoWithout(name, err) { // if another machine got there first, a second try finds its claim
		written, err = rc.writeRecord(ctx, name, claim, agree)
	}
	if rc.mayDoWithout(name, err) {
		rc.doWithout(name, err)
		return nil
	}
	if written {
		rc.session.claims.owe(name, claim)
	}
	return err
}

// mayDoWithout reports whether an error is the refusal of a record beside a module's own state.
func (rc *Client) mayDoWithout(name string, err error) bool {
	return rc.session.claims.besideOf(name) != nil && errors.As(err, &unwrittenError{})
}

func (rc *Client) doWithout(name string, cause error) {
	rc.session.claims.keepBeside(name, nil)
	rc.opts.Notice(withoutRecord(name, cause).Error())
}

// writeRecord writes the store's knowledge of a deployment to its backend, if agree does.
func (rc *Client) writeRecord(ctx context.Context, name string, claim *recordfile.Claim, agree func(remote *recordfile.Record) (bool, error)) (bool, error) {
	var (
		next  *recordfile.Record
		first bool
	)
	// A write that is cut short could leave the backend's own lock behind.
	ctx = context.WithoutCancel(ctx)
	err := rc.exchange(ctx, rc.place(name), func(location string, remote *recordfile.Record) (_ *recordfile.Record, err error) {
		if err := rc.Import(name, location, remote); err != nil {
			return nil, err
		}
		if agreed, err := agree(remote); err != nil || !agreed {
			return nil, err
		}
		next, err = recordfile.Export(rc.store, name, claim, trimmer{rc})
		if err != nil {
			return nil, err
		}
		first = remote == nil || remote.Deployment.Revision == 0
		if !first {
			next.Deployment.Revision = max(next.Deployment.Revision, remote.Deployment.Revision)
		}
		next.Deployment.RecordLocation = location
		next.Deployment.Revision++
		return next, nil
	})
	if err != nil || next == nil {
		return false, err
	}
	if first || claim == nil && rc.rekeysRecords() {
		if err := rc.addToIndex(ctx, rc.loader.Current(), name); err != nil {
			rc.opts.Notice("The list of deployments was not updated, so nobody will be told if " + name + " leaves the files: " + err.Error())
		}
	}
	return true, history.RecordRevision(rc.store, name, next.Deployment.RecordLocation, next.Deployment.Revision)
}

// Announce tells other machines of a new unit before it has resources, so that a crash cannot orphan them.
func (rc *Client) Announce(ctx context.Context, name string) error {
	claim := rc.session.claims.claim(name)
	if claim == nil {
		return nil
	}
	_, err := rc.writeRecord(ctx, name, claim, func(remote *recordfile.Record) (bool, error) {
		if remote == nil || remote.Claim == nil || rc.claimedElsewhere(remote) {
			return false, diag.Errorf("The lock of "+name+" was taken away", "Someone ran terrace state unlock, so nothing more is applied. Start a new run.")
		}
		return true, nil
	})
	return err
}

// Release writes the records that this command has changed, and frees its claims.
func (rc *Client) Release(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(rc.session.claims.owed))
	failures := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() {
			held := rc.session.claims.holds(name)
			for tries := 0; tries == 0 || failures[i] != nil && tries < 3; tries++ {
				_, failures[i] = rc.writeRecord(ctx, name, nil, func(remote *recordfile.Record) (bool, error) {
					if rc.claimedElsewhere(remote) && held {
						return false, diag.Errorf("The lock of "+name+" was taken away", "Another machine holds it, so what this run did is on record only here.")
					}
					return !rc.claimedElsewhere(remote), nil
				})
			}
			if !held && rc.mayDoWithout(name, failures[i]) {
				rc.doWithout(name, failures[i])
				failures[i] = nil
			}
		})
	}
	group.Wait()
	clear(rc.session.claims.owed)
	return errors.Join(failures...)
}

// BreakClaim frees a claim whose machine has died. Whatever that was applying counts as interrupted.
func (rc *Client) BreakClaim(ctx context.Context, name string) error {
	if !rc.Has(name) {
		return nil
	}
	_, err := rc.writeRecord(ctx, name, nil, func(remote *recordfile.Record) (bool, error) {
		if remote == nil || remote.Claim == nil {
			return false, nil
		}
		c := remote.Claim
		err := history.MarkAbandoned(rc.store, name, c.Run)
		detail := fmt.Sprintf("unlock, from %s (%s)", c.Purpose, c.By)
		return true, errors.Join(err, history.Audit(rc.store, run.ActionState, addr.Unit{Deployment: name}, detail, rc.actor()))
	})
	return err
}

// FreeClaim writes a deployment's record without its claim, if this store holds that for a given run.
func (rc *Client) FreeClaim(ctx context.Context, name, runID string) error {
	_, err := rc.writeRecord(ctx, name, nil, func(remote *recordfile.Record) (bool, error) {
		return remote != nil && remote.Claim != nil && remote.Claim.Run == runID && !rc.claimedElsewhere(remote), nil
	})
	return err
}
