package launch

import (
	"context"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// maxChain is how many runs in a row may start each other. Stacks whose states read each other could do so for ever.
const maxChain = 10

const endlessHold = "stacks keep changing the outputs that the others read"

// outdated is a stack that may have read outputs which are no longer the same.
type outdated struct {
	stack      *catalog.Stack
	deployment string // "" for all
	since      time.Time
}

// storedRead is a terraform_remote_state that the engine has read, according to a stack's state.
// The configuration does not show all of them, such as those in child modules.
type storedRead struct {
	change.RemoteRead
	stack      *catalog.Stack
	deployment string
	location   string
}

// RunOutdated is called after a deployment has succeeded. It queues a rollout of the stacks that are left on old outputs:
// those that read this one, and this one if what it read has changed while it ran. Calling it again does no harm.
func (l *Launcher) RunOutdated(ctx context.Context, k *catalog.Stack, r *run.Run, done *run.Deployment) error {
	peers, err := l.catalog.Peers(k.Connection)
	if err != nil || len(peers) < 2 {
		return err
	}
	reads, err := l.readsToCheck(peers, k, done)
	if err != nil || len(reads) == 0 && !changedOutputs(done) {
		return err
	}
	return l.onBranch(ctx, k, func(b *branchHead) error {
		d, err := b.draft(k, "upstream")
		if err != nil {
			return err
		}
		d.trigger.Cause = r.ID
		linked, err := l.link(ctx, b.top, b.commit, d.peers)
		if err != nil {
			return err
		}
		if linked.problem != nil {
			return linked.problem // the job is retried, and a later commit may remove the cycle
		}
		due, err := linked.outdatedBy(k, r, done, reads)
		if err != nil {
			return err
		}
		if err := d.addOutdated(ctx, due, r, done); err != nil {
			return err
		}
		if err := d.complete(ctx, linked, false); err != nil {
			return err
		}
		dissolve(d.parts)
		return d.store()
	})
}

func changedOutputs(d *run.Deployment) bool {
	return slices.ContainsFunc(d.AllUnits(), func(u *run.Unit) bool { return u.Status == run.Applied && len(u.Summary().Outputs) > 0 })
}

// readsToCheck returns the stored reads that a deployment's success may have left out of date.
func (l *Launcher) readsToCheck(peers []*catalog.Stack, k *catalog.Stack, done *run.Deployment) (reads []storedRead, _ error) {
	for _, peer := range peers {
		own := peer.Store.ID == k.Store.ID
		if !own && done.Status != run.Applied {
			continue
		}
		found, err := l.readsOf(peer)
		if err != nil {
			return nil, err
		}
		reads = append(reads, slices.DeleteFunc(found, func(read storedRead) bool {
			_, followed := eval.LinkTo(done.Links, read.location)
			return own && (followed || read.deployment != done.Name)
		})...)
	}
	return reads, nil
}

func (l *Launcher) readsOf(k *catalog.Stack) (reads []storedRead, _ error) {
	units, err := k.Store.Units()
	if err != nil {
		return nil, err
	}
	for _, u := range units {
		current, err := k.Store.CurrentState(u)
		if err != nil {
			return nil, err
		}
		if current.Content == "" || current.Encrypted {
			continue
		}
		found, err := l.stateReads.Get(current.Content, func() ([]change.RemoteRead, error) {
			state, err := decodeState(k, current.Content)
			if err != nil {
				return nil, err
			}
			return state.RemoteReads()
		})
		if err != nil {
			return nil, err
		}
		for _, read := range found {
			reads = append(reads, storedRead{read, k, u.Deployment, format.LocateRead(source.FromMap(k.Path, nil), read)})
		}
	}
	return reads, nil
}

func decodeState(k *catalog.Stack, content source.Hash) (*change.StateFile, error) {
	raw, err := k.Store.Blob(content)
	if err != nil {
		return nil, err
	}
	return change.DecodeState(raw)
}

// outdatedBy lists the readers of a deployment that has changed its outputs, and the stacks whose stored reads are out of date.
func (g *Linked) outdatedBy(k *catalog.Stack, r *run.Run, done *run.Deployment, reads []storedRead) (due []outdated, _ error) {
	for _, link := range g.graph.To(k.Path) {
		if !changedOutputs(done) || link.Via == links.After || link.Via == links.RemoteState && link.State.Deployment != done.Name {
			continue
		}
		for _, reader := range g.in(link.Reader) {
			due = append(due, outdated{reader, link.Deployment, done.Ended})
		}
	}
	for _, read := range reads {
		dir, unit, owned := g.graph.OwnerOf(read.location)
		upstream := g.only(dir)
		if !owned || upstream == nil || dir == read.stack.Path {
			continue
		}
		current, err := upstream.Store.CurrentState(unit)
		if err != nil {
			return nil, err
		}
		written := upstream.Store.ID == k.Store.ID && unit.Deployment == done.Name
		overtaken := read.stack.Store.ID == k.Store.ID && current.At.After(r.Created)
		if !written && !overtaken || current.Content == "" || current.Encrypted {
			continue
		}
		state, err := decodeState(upstream, current.Content)
		if err != nil {
			return nil, err
		}
		if !read.IsCurrent(state) {
			due = append(due, outdated{read.stack, read.deployment, current.At})
		}
	}
	return due, nil
}

// addOutdated adds a run of each stack that has none which will see the new outputs.
func (d *draft) addOutdated(ctx context.Context, due []outdated, cause *run.Run, done *run.Deployment) error {
	wanted := map[string][]string{} // deployments, by stack ID
	for _, o := range due {
		newest, err := d.catalog.NewestApply(o.stack)
		if err != nil {
			return err
		}
		if !o.seenBy(newest, cause, done) {
			wanted[o.stack.Store.ID] = append(wanted[o.stack.Store.ID], o.deployment)
		}
	}
	for _, k := range d.peers {
		if names := wanted[k.Store.ID]; len(names) > 0 {
			if err := d.addReader(ctx, k, names, cause); err != nil {
				return err
			}
		}
	}
	return nil
}

// seenBy reports whether a stack's run, which may be nil, is planned on the new outputs or has already ended for want of them.
func (o outdated) seenBy(newest, cause *run.Run, done *run.Deployment) bool {
	if newest == nil || newest.Request.Kind != run.KindApply || len(newest.Request.Targets) > 0 {
		return false
	}
	follows := func(l run.Link) bool {
		return l.Kind == run.LinkUpstream && l.Run == cause.ID && l.Deployment == done.Name
	}
	return len(newest.Deployments) == 0 && newest.Created.After(o.since) || slices.ContainsFunc(newest.Deployments, func(d *run.Deployment) bool {
		return (o.deployment == "" || o.deployment == d.Name) && (newest.Created.After(o.since) || slices.ContainsFunc(d.Links, follows))
	})
}

// addReader adds a run of some deployments of an outdated stack. "" among the names stands for all.
func (d *draft) addReader(ctx context.Context, k *catalog.Stack, names []string, cause *run.Run) error {
	if k.Paused {
		return putOff(k)
	}
	if err := d.addIfTouched(ctx, k); err != nil || d.partOf(k) != nil {
		return err
	}
	holds, reached := map[string]string{}, false
	p := &Part{Stack: k}
	err := d.addUntouched(ctx, p, func(name string) (bool, error) {
		reached = true
		if !slices.Contains(names, "") && !slices.Contains(names, name) {
			return false, nil
		}
		apart, err := whyApart(k, name)
		if err != nil || apart == "" {
			return true, err
		}
		holds[name] = apart
		occupied, err := history.OccupiedWhere(k.Store, func(u addr.Unit) bool { return u.Deployment == name })
		return len(occupied) > 0, err
	})
	switch {
	case err != nil:
		return err
	case p.Run == nil && !reached: // it cannot fetch its branch
		return putOff(k)
	case p.Run == nil:
		return nil
	}
	inheritAuthors(p.Run, cause)
	endless := d.endsLongChain(cause)
	for _, dep := range p.Run.Deployments {
		if holds[dep.Name] != "" {
			dep.Holds = append(dep.Holds, holds[dep.Name])
		}
		if endless {
			dep.Holds = append(dep.Holds, endlessHold)
		}
	}
	return nil
}

// endsLongChain reports whether a run is the last of maxChain that were each started by the one before.
func (l *Launcher) endsLongChain(r *run.Run) bool {
	for range maxChain {
		_, cause, err := l.catalog.Run(r.Trigger.Cause)
		if err != nil { // it has none, or that has been pruned
			return false
		}
		r = cause
	}
	return true
}

// putOff makes a stack that cannot be run now run the head of its branch when it next can.
func putOff(k *catalog.Stack) error {
	return k.Store.Update(func(tx *store.Stack) error {
		now, _, err := catalog.Cursors.Get(tx, "")
		if err != nil {
			return err
		}
		return catalog.Cursors.Put(tx, "", catalog.Cursor{Problem: now.Problem})
	})
}
