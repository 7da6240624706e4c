package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// sharing is this process's part in the records of a backend.
type sharing struct {
	src *Source // whose files say where they are; set by Sync
	mu  sync.Mutex
	// beside has, where terrace.hcl names no backend, the place of each record that lies next to a module's own state.
	beside map[string]*stack.Backend
	// owed has the deployments whose record must be written before the command ends, each with its claim, if any.
	owed map[string]*backend.Claim
}

func (s *sharing) keepBeside(name string, b *stack.Backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beside == nil {
		s.beside = map[string]*stack.Backend{}
	}
	s.beside[name] = b
}

func (s *sharing) besideOf(name string) *stack.Backend {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.beside[name]
}

// has reports whether a deployment keeps a record outside the store.
func (s *sharing) has(name string) bool {
	return s.src != nil && s.src.Stack.Backends != nil || s.besideOf(name) != nil
}

func (s *sharing) place(name string) recordPlace {
	if b := s.besideOf(name); b != nil {
		return besidePlace(s.src, b, name, stack.Applying)
	}
	return placeOf(s.src, name, stack.Applying)
}

func (s *sharing) claim(name string) *backend.Claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.owed[name]
}

func (s *sharing) holds(name string) bool { return s.claim(name) != nil }

func (s *sharing) owe(name string, claim *backend.Claim) {
	if !s.has(name) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owed == nil {
		s.owed = map[string]*backend.Claim{}
	}
	if s.owed[name] == nil {
		s.owed[name] = claim
	}
}

func (p *Pipeline) foreign(remote *backend.Record) bool {
	return remote != nil && remote.Claim != nil && remote.Claim.Holder != p.Store.ID
}

// claimRecord locks a deployment against other machines, if wanted still says so once the store is up to date.
func (p *Pipeline) claimRecord(ctx context.Context, name, runID, purpose string, wanted func() (bool, error)) error {
	if !p.shared.has(name) || p.shared.holds(name) {
		return nil
	}
	claim := &backend.Claim{Holder: p.Store.ID, Run: runID, Purpose: purpose, By: p.By, Link: p.Link, At: now()}
	agree := func(remote *backend.Record) (bool, error) {
		if p.foreign(remote) {
			c := remote.Claim
			return false, diag.Errorf(fmt.Sprintf("%s is locked by %s (%s) on another machine", name, c.Purpose, c.By),
				"It began at %s. %s\nWait for it. If it has died, free the lock with: terrace state unlock -d %s", c.At.Format(time.RFC3339), c.Link, name)
		}
		return wanted()
	}
	written, err := p.writeRecord(ctx, name, claim, agree)
	if p.mayDoWithout(name, err) { // if another machine got there first, a second try finds its claim
		written, err = p.writeRecord(ctx, name, claim, agree)
	}
	if p.mayDoWithout(name, err) {
		p.doWithout(name, err)
		return nil
	}
	if written {
		p.shared.owe(name, claim)
	}
	return err
}

// mayDoWithout reports whether an error is the refusal of a record beside a module's own state.
func (p *Pipeline) mayDoWithout(name string, err error) bool {
	return p.shared.besideOf(name) != nil && errors.As(err, &unwrittenError{})
}

func (p *Pipeline) doWithout(name string, cause error) {
	p.shared.keepBeside(name, nil)
	p.Observer.Notice(withoutRecord(name, cause).Error())
}

// writeRecord writes the store's knowledge of a deployment to its backend, if agree does.
func (p *Pipeline) writeRecord(ctx context.Context, name string, claim *backend.Claim, agree func(remote *backend.Record) (bool, error)) (bool, error) {
	var (
		next  *backend.Record
		first bool
	)
	// A write that is cut short could leave the backend's own lock behind.
	ctx = context.WithoutCancel(ctx)
	err := p.exchange(ctx, p.shared.place(name), func(location string, remote *backend.Record) (_ *backend.Record, err error) {
		if err := p.takeRecord(name, location, remote); err != nil {
			return nil, err
		}
		if agreed, err := agree(remote); err != nil || !agreed {
			return nil, err
		}
		next, err = backend.Export(p.Store, name, claim, lightener{p})
		if err != nil {
			return nil, err
		}
		first = remote == nil || remote.Deployment.Revision == 0
		if !first {
			next.Deployment.Revision = max(next.Deployment.Revision, remote.Deployment.Revision)
		}
		next.Deployment.Home = location
		next.Deployment.Revision++
		return next, nil
	})
	if err != nil || next == nil {
		return false, err
	}
	if first || claim == nil && p.rekeysRecords() {
		if err := p.addToIndex(ctx, p.shared.src, name); err != nil {
			p.Observer.Notice("The list of deployments was not updated, so nobody will be told if " + name + " leaves the files: " + err.Error())
		}
	}
	return true, p.Store.EditDeployment(name, func(rec *store.DeploymentRecord) {
		rec.Home, rec.Revision = next.Deployment.Home, next.Deployment.Revision
	})
}

// announce tells other machines of a new unit before it has resources, so that a crash cannot orphan them.
func (p *Pipeline) announce(ctx context.Context, name string) error {
	claim := p.shared.claim(name)
	if claim == nil {
		return nil
	}
	_, err := p.writeRecord(ctx, name, claim, func(remote *backend.Record) (bool, error) {
		if remote == nil || remote.Claim == nil || p.foreign(remote) {
			return false, diag.Errorf("The lock of "+name+" was taken away", "Someone ran terrace state unlock, so nothing more is applied. Start a new run.")
		}
		return true, nil
	})
	return err
}

// Release writes the records that this command has changed, and frees its claims.
func (p *Pipeline) Release(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(p.shared.owed))
	failures := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() {
			held := p.shared.holds(name)
			for tries := 0; tries == 0 || failures[i] != nil && tries < 3; tries++ {
				_, failures[i] = p.writeRecord(ctx, name, nil, func(remote *backend.Record) (bool, error) {
					if p.foreign(remote) && held {
						return false, diag.Errorf("The lock of "+name+" was taken away", "Another machine holds it, so what this run did is on record only here.")
					}
					return !p.foreign(remote), nil
				})
			}
			if !held && p.mayDoWithout(name, failures[i]) {
				p.doWithout(name, failures[i])
				failures[i] = nil
			}
		})
	}
	group.Wait()
	clear(p.shared.owed)
	return errors.Join(failures...)
}

// breakClaim frees a claim whose machine has died. Whatever that was applying counts as interrupted.
func (p *Pipeline) breakClaim(ctx context.Context, name string) error {
	if !p.shared.has(name) {
		return nil
	}
	_, err := p.writeRecord(ctx, name, nil, func(remote *backend.Record) (bool, error) {
		if remote == nil || remote.Claim == nil {
			return false, nil
		}
		c := remote.Claim
		err := p.Store.EditDeployment(name, func(rec *store.DeploymentRecord) {
			rec.Interrupted = true
			rec.Use(c.Run, run.Interrupted)
			rec.Applies++
		})
		return true, errors.Join(err, p.record(p.Store, run.ActionState, addr.Unit{Deployment: name}, fmt.Sprintf("unlock, from %s (%s)", c.Purpose, c.By)))
	})
	return err
}
