package launch

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// ErrInUse means that a CLI-driven stack has a run open, which a run of older code must not replace.
var ErrInUse = errors.New("the stack has a run open")

// runLastApplied is summon for a CLI-driven stack. It has no branch, so each deployment runs the code and the values of its last apply.
func (l *Launcher) runLastApplied(ctx context.Context, k *catalog.Stack, due []summons) error {
	names, err := k.DeploymentsWithState()
	if err != nil || k.Paused {
		return err
	}
	runs := map[*run.Run]store.DeploymentRecord{} // each with the record that it was made from
	for _, name := range names {
		own := slices.DeleteFunc(slices.Clone(due), func(s summons) bool { return s.deployment != "" && s.deployment != name })
		if len(own) == 0 {
			continue
		}
		rec, err := k.Store.Deployment(name)
		if err != nil {
			return err
		}
		r, err := l.composeLastApplied(ctx, k, name, rec)
		if err != nil {
			return err
		}
		if r == nil {
			continue
		}
		r.Trigger = run.Trigger{Kind: run.ByLink, Cause: own[0].cause.ID}
		explain(r, own)
		if l.endsLongChain(own[0].cause) {
			for _, d := range r.Deployments {
				d.Holds = append(d.Holds, endlessHold)
			}
		}
		runs[r] = rec
	}
	return k.Store.Update(func(tx *store.Stack) error {
		for r, rec := range runs {
			if err := checkUnused(tx, r, rec); err != nil {
				return err
			}
			if err := Enqueue(tx, r, false); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkUnused returns ErrInUse if a run would take the place of a person's, or no longer has the code of the last apply.
func checkUnused(tx *store.Stack, r *run.Run, from store.DeploymentRecord) error {
	open, err := tx.OpenRuns()
	if err != nil {
		return err
	}
	for _, d := range r.Deployments {
		rec, err := tx.Deployment(d.Name)
		if err != nil {
			return err
		}
		inUse := slices.ContainsFunc(open, func(other *run.Run) bool {
			same := other.Deployment(d.Name)
			return other.Trigger.Kind == run.ByPerson && other.Request.Kind.Applies() && same != nil && (same.Status.Active() || same.Status == run.Waiting)
		})
		if inUse || rec.Last.Run != from.Last.Run {
			return ErrInUse
		}
	}
	return nil
}

// composeLastApplied returns nil for a deployment that this server has not applied, or that a person has destroyed.
func (l *Launcher) composeLastApplied(ctx context.Context, k *catalog.Stack, name string, rec store.DeploymentRecord) (r *run.Run, _ error) {
	apart, err := whyApart(k, name)
	if err != nil || rec.Last.Snapshot == "" {
		return nil, err
	}
	occupied, err := history.OccupiedWhere(k.Store, func(u addr.Unit) bool { return u.Deployment == name })
	if err != nil || apart != "" && len(occupied) == 0 {
		return nil, err
	}
	if rec.Pending != nil {
		apart = "its last apply left out a part of the code, and this run applies all of it"
	}
	o, err := l.Options(k, "upstream")
	if err != nil {
		return nil, err
	}
	o.Given = rec.Last.Given
	q := run.Request{Kind: run.KindApply, Mode: stack.Normal}
	err = WithOptions(k, o, func(p *pipeline.Pipeline) error {
		src, err := p.Loader.Stored(rec.Last.Snapshot)
		if err == nil {
			r, err = p.Composer.Run(ctx, src, []string{name}, q)
		}
		return err
	})
	switch {
	case ForUser(err):
		return compose.Unreadable(source.Commit{}, q, o.By, err), nil
	case err != nil:
		return nil, err
	case apart != "":
		r.Deployments[0].Holds = append(r.Deployments[0].Holds, apart)
	}
	return r, nil
}
