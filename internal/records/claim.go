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

// claims tracks which records this process must write, and which claims it holds.
type claims struct {
	mu sync.Mutex
	// beside has the location of each record that is kept next to a module's own state. It is used only if
	// terrace.hcl has no backend block.
	beside map[string]*stack.Backend
	// pending has the deployments whose record must be written before the command ends, each with its claim, if any.
	pending map[string]*recordfile.Claim
}

func (c *claims) setBeside(name string, b *stack.Backend) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.beside == nil {
		c.beside = map[string]*stack.Backend{}
	}
	c.beside[name] = b
}

func (c *claims) besideOf(name string) *stack.Backend {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.beside[name]
}

func (c *claims) claim(name string) *recordfile.Claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[name]
}

func (c *claims) holds(name string) bool { return c.claim(name) != nil }

// addPending notes that a deployment's record must be written. It never replaces a claim that is already held.
func (c *claims) addPending(name string, claim *recordfile.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = map[string]*recordfile.Claim{}
	}
	if c.pending[name] == nil {
		c.pending[name] = claim
	}
}

// claimedElsewhere reports whether a record is locked by another store.
func (rc *Client) claimedElsewhere(remote *recordfile.Record) bool {
	return remote != nil && remote.Claim != nil && remote.Claim.Holder != rc.store.ID
}

// Claim locks a deployment against other machines. It first imports the record, and then calls wanted, which can decide
// from the updated store that the lock is no longer needed.
func (rc *Client) Claim(ctx context.Context, name, runID, purpose string, wanted func() (bool, error)) error {
	if !rc.Has(name) || rc.session.claims.holds(name) {
		return nil
	}
	claim := &recordfile.Claim{Holder: rc.store.ID, Run: runID, Purpose: purpose, By: rc.opts.By, Link: rc.opts.Link, At: run.Now()}
	agree := func(remote *recordfile.Record) (bool, error) {
		if rc.claimedElsewhere(remote) {
			c := remote.Claim
			return false, diag.Errorf(fmt.Sprintf("%s is locked by %s (%s) on another machine", name, c.Purpose, c.By),
				"It began at %s. %s\nWait for it to finish. If that process has died, free the lock with: terrace state unlock -d %s", c.At.Format(time.RFC3339), c.Link, name)
		}
		return wanted()
	}
	written, err := rc.writeRecord(ctx, name, claim, agree)
	if rc.isOptionalWriteError(name, err) { // if another machine got there first, a second try finds its claim
		written, err = rc.writeRecord(ctx, name, claim, agree)
	}
	if rc.isOptionalWriteError(name, err) {
		rc.continueWithoutRecord(name, err)
		return nil
	}
	if written {
		rc.session.claims.addPending(name, claim)
	}
	return err
}

// isOptionalWriteError reports whether err means that the backend refused to write an optional record (see
// fetchBeside).
func (rc *Client) isOptionalWriteError(name string, err error) bool {
	return rc.session.claims.besideOf(name) != nil && errors.As(err, &writeRefusedError{})
}

// continueWithoutRecord stops using a deployment's optional record, and tells the user.
func (rc *Client) continueWithoutRecord(name string, cause error) {
	rc.session.claims.setBeside(name, nil)
	rc.opts.Notice(withoutRecord(name, cause).Error())
}

// writeRecord imports a deployment's record, and calls agree with it. If that returns true, it writes a new revision
// from the store, with the given claim. It reports whether it wrote.
func (rc *Client) writeRecord(ctx context.Context, name string, claim *recordfile.Claim, agree func(remote *recordfile.Record) (bool, error)) (bool, error) {
	var (
		next  *recordfile.Record
		first bool
	)
	// An interrupted write could leave the backend's own lock held.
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
			rc.opts.Notice("The list of deployments was not updated, so there will be no warning if " + name + " is removed from the configuration: " + err.Error())
		}
	}
	return true, history.RecordRevision(rc.store, name, next.Deployment.RecordLocation, next.Deployment.Revision)
}

// Announce writes a claimed deployment's record before a new unit gets resources, so that other machines know of the
// unit even if this one crashes.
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
	names := slices.Sorted(maps.Keys(rc.session.claims.pending))
	failures := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() {
			held := rc.session.claims.holds(name)
			failures[i] = retryWrite(ctx, func() error {
				_, err := rc.writeRecord(ctx, name, nil, func(remote *recordfile.Record) (bool, error) {
					if rc.claimedElsewhere(remote) && held {
						return false, diag.Errorf("The lock of "+name+" was taken away", "Another machine holds it, so what this run did is recorded only in this machine's store.")
					}
					return !rc.claimedElsewhere(remote), nil
				})
				return err
			})
			if !held && rc.isOptionalWriteError(name, failures[i]) {
				rc.continueWithoutRecord(name, failures[i])
				failures[i] = nil
			}
		})
	}
	group.Wait()
	clear(rc.session.claims.pending)
	return errors.Join(failures...)
}

// BreakClaim frees the claim of a machine that has died. The run that held it is recorded as interrupted.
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

// FreeClaim frees a deployment's claim, if this store holds it for the given run.
func (rc *Client) FreeClaim(ctx context.Context, name, runID string) error {
	_, err := rc.writeRecord(ctx, name, nil, func(remote *recordfile.Record) (bool, error) {
		return remote != nil && remote.Claim != nil && remote.Claim.Run == runID && !rc.claimedElsewhere(remote), nil
	})
	return err
}
