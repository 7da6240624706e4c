package launch

import (
	"cmp"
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
	for _, name := range names {
		own := slices.DeleteFunc(slices.Clone(due), func(s summons) bool { return s.deployment != "" && s.deployment != name })
		if len(own) == 0 {
			continue
		}
		if err := l.rerun(ctx, k, name, own); err != nil {
			return err
		}
	}
	return nil
}

// rerun queues a run of one deployment's last apply, unless another job has been quicker.
func (l *Launcher) rerun(ctx context.Context, k *catalog.Stack, name string, due []summons) error {
	from, err := k.Store.Deployment(name)
	if err != nil {
		return err
	}
	r, err := l.composeLastApplied(ctx, k, name, from)
	if r == nil {
		return err
	}
	r.Trigger = run.Trigger{Kind: run.ByLink, Cause: due[0].cause.ID}
	explain(r, due)
	if len(r.Deployments) > 0 && l.endsLongChain(due[0].cause) {
		r.Deployments[0].Holds = append(r.Deployments[0].Holds, endlessHold)
	}
	return k.Store.Update(func(tx *store.Stack) error {
		open, err := tx.OpenRuns()
		if err != nil {
			return err
		}
		for _, other := range open {
			d := other.Deployment(name)
			switch {
			case d == nil || !other.Request.Kind.Applies() || !d.Status.Active() && d.Status != run.Waiting:
			case !slices.ContainsFunc(due, func(s summons) bool { return !s.seenBy(other, s.cause, s.done) }):
				return nil
			case other.Trigger.Kind == run.ByPerson:
				return ErrInUse
			}
		}
		now, err := tx.Deployment(name)
		if err != nil || now.Last.Run != from.Last.Run { // it no longer has the code of the last apply
			return cmp.Or(err, ErrInUse)
		}
		return Enqueue(tx, r, false)
	})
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
