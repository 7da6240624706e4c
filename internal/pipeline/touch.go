package pipeline

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// Where a module's own backend has no record beside it, the state is all that other machines see.
// Touching it, which changes nothing but its serial, is the one way to tell them something.

// touch writes a state again with the next serial, or an empty one if there is none. The engine refuses if another has written since.
func (s *session) touch(ctx context.Context, state stateFile) (stateFile, error) {
	next, err := follow(state, state, func(stateFile) error { return nil })
	if len(state.raw) == 0 {
		next, err = newState()
	}
	if err != nil {
		return state, err
	}
	if err := s.check(s.PushNewerState(ctx, next.raw)); err != nil {
		return state, err
	}
	touched, err := s.pull(ctx)
	if err == nil && len(state.raw) == 0 && len(touched.raw) > 0 && touched.isBlank() {
		return s.touch(ctx, touched) // the engine starts every new state at serial 1
	}
	return touched, err
}

// newState returns an empty state whose serial is too high for a blank one.
func newState() (stateFile, error) {
	return emptied(stateFile{State: &change.State{Serial: 1, Lineage: strings.ToLower(rand.Text())}})
}

// markAttempt leaves an empty state after a first apply that saved none, so that no other machine takes the deployment for new.
func (s *applying) markAttempt(ctx context.Context, pulled stateFile) {
	if !pulled.isBlank() || s.shared.has(s.d.Name) {
		return
	}
	_, _ = s.session.touch(ctx, pulled) // if the engine's lock is still there, that stops the next run
}

// outdateFiles makes stale the older run files of a deployment that has no shared record and no changes.
func (p *Pipeline) outdateFiles(ctx context.Context, r *run.Run, d *run.Deployment) error {
	for _, u := range d.Units {
		if u.Location == "" || u.Plan == nil || u.Plan.State == "" {
			continue
		}
		planned, err := p.storedState(u.Plan.State)
		if err != nil {
			return err
		}
		name := addr.Unit{Deployment: d.Name, Component: u.Addr}
		t, err := p.evaluate(name, basis{Origin: appliedFrom(r, d, u.Addr)}, r.ID, stack.Applying)
		if err != nil {
			return err
		}
		err = p.withSession(ctx, t.src, t, sessionOptions{note: "touch"}, func(s *session) error {
			state, err := s.pull(ctx)
			if err != nil || state.Lineage != planned.Lineage || state.Serial != planned.Serial {
				return err // whatever has changed it has made them stale
			}
			touched, err := s.touch(context.WithoutCancel(ctx), state)
			if err != nil || s.base.Lineage != state.Lineage || s.base.Serial != state.Serial {
				return err
			}
			return keepCopy(p.Store, name, s.copyOf("make older run files stale"), touched)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
