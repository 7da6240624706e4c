package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Move is a state that was copied to another place.
type Move struct {
	addr.Unit
	From string `json:"from"`
	To   string `json:"to"`
}

// FindLeftovers looks in the backends of earlier commits for the deployments that this store does not know.
func (p *Pipeline) FindLeftovers(ctx context.Context, src *Source, deployments []string) error {
	for _, name := range deployments {
		if err := p.takeLeftover(ctx, src, name); err != nil {
			return err
		}
	}
	return nil
}

// Migrate copies each chosen unit's state from where it was last applied to where the files now keep it.
// The old place is left as it is, unless vacate is set.
func (p *Pipeline) Migrate(ctx context.Context, src *Source, chosen func(addr.Unit) bool, vacate bool) ([]Move, error) {
	units, err := p.Store.Units()
	if err != nil {
		return nil, err
	}
	var moves []Move
	for _, u := range slices.DeleteFunc(units, func(u addr.Unit) bool { return !chosen(u) }) {
		known, err := p.Store.CurrentState(u)
		if err != nil {
			return moves, err
		}
		rec, err := p.Store.Unit(u)
		if err != nil {
			return moves, err
		}
		if known.Version == 0 || known.Resources == 0 && rec.Snapshot == "" {
			continue
		}
		t, err := p.ownBackend(src, u, stack.Planning)
		if err != nil {
			return moves, err
		}
		var (
			to   string
			home *stack.Backend
		)
		if t != nil {
			to, home = t.location(), t.Backend
		}
		if to == known.Location {
			continue
		}
		if err := p.migrate(ctx, src, rec, known, to, vacate); err != nil {
			return moves, err
		}
		if err := p.noteMove(rec, home); err != nil {
			return moves, err
		}
		moves = append(moves, Move{u, place(known.Location), place(to)})
	}
	return moves, nil
}

func (p *Pipeline) migrate(ctx context.Context, src *Source, rec store.UnitRecord, known store.StateVersion, to string, vacate bool) error {
	u := rec.Unit
	if err := p.hold(ctx, "terrace state migrate", u.Deployment); err != nil {
		return err
	}
	old, err := p.reaching(rec, known)
	if err != nil {
		return err
	}
	// The old place may hold a newer state than the store's copy.
	var state stateFile
	if old != nil {
		state, err = p.pullState(ctx, src, old)
	}
	if err == nil && len(state.raw) == 0 {
		state, err = p.wholeState(u, known)
	}
	if err != nil {
		return err
	}
	err = p.replaceState(ctx, src, u, store.StateVersion{Note: "migrate from " + place(known.Location)}, state, func(current stateFile) error {
		if current.Managed() > 0 && (current.Lineage != state.Lineage || current.Serial > state.Serial) {
			return diag.Errorf(place(to)+" already holds other state",
				"%s was not moved. Point the backend at an empty place, or overwrite it with: terrace state push --force FILE %s", u, flags(u))
		}
		return nil
	})
	if err != nil || !vacate || old == nil || known.Location == "" {
		return err
	}
	empty, err := emptied(state)
	if err != nil {
		return err
	}
	return p.withSession(ctx, src, old, sessionOptions{note: "vacate"}, func(s *session) error { return s.check(s.PushState(ctx, empty.raw)) })
}

// reaching returns a unit as it was last applied, if it takes its engine to read a state, and that was then in the same place.
func (p *Pipeline) reaching(rec store.UnitRecord, state store.StateVersion) (*target, error) {
	if state.Location == "" && !state.Encrypted || rec.Snapshot == "" {
		return nil, nil
	}
	old, err := p.evaluate(rec.Unit, basis{Origin: rec.Origin, upstream: rec.Upstream}, "", stack.Applying)
	if err != nil || old.location() != state.Location {
		return nil, err
	}
	return old, nil
}

// Rename gives deployments, or with components units, other names: all of them or none. History moves along,
// and so does state in the backend of terrace.hcl, where the name is part of its address.
func (p *Pipeline) Rename(ctx context.Context, src *Source, moves [][2]addr.Unit) error {
	for _, move := range moves {
		if err := p.hold(ctx, "terrace state rename", move[0].Deployment, move[1].Deployment); err != nil {
			return err
		}
	}
	err := p.Store.Update(func(tx *store.Stack) (err error) {
		for _, move := range moves {
			from, to := move[0], move[1]
			detail := "rename from " + from.Deployment
			if from.Component == "" {
				err = tx.RenameDeployment(from.Deployment, to.Deployment)
			} else {
				detail, err = "rename from "+from.String(), tx.RenameUnit(from, to)
			}
			if err == nil {
				err = errors.Join(p.stateEdited(tx, to, detail), outdate(tx, from.Deployment, "", stateChanged(from), p.actor()))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || src.Stack.Backends == nil {
		return err
	}
	// Left in place, the old state would be picked up by whatever next takes the old name.
	_, err = p.Migrate(ctx, src, func(u addr.Unit) bool {
		return slices.ContainsFunc(moves, func(m [2]addr.Unit) bool { return m[1] == u || m[1] == addr.Unit{Deployment: u.Deployment} })
	}, true)
	return err
}

// noteMove makes the last apply's source lead to a state's new place, although its files name the old one.
func (p *Pipeline) noteMove(rec store.UnitRecord, to *stack.Backend) (err error) {
	if rec.Snapshot == "" || to != nil && !to.Generated() {
		return nil
	}
	rec.Moved = &store.Place{}
	if to != nil {
		rec.Moved.Type, rec.Moved.Location = to.Type, to.Location
		rec.Moved.Config, err = putValues(p.Store, to.Config)
		if err != nil {
			return err
		}
	}
	return p.Store.PutUnit(rec)
}

// followMove is the other half of noteMove.
func (p *Pipeline) followMove(u *stack.Unit, moved *store.Place) (err error) {
	switch {
	case moved == nil:
	case moved.Type == "":
		u.Backend = nil
	default:
		u.Backend = &stack.Backend{Type: moved.Type, Location: moved.Location}
		u.Backend.Config, err = getValues(p.Store, moved.Config)
	}
	return err
}
