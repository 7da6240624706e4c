package launch

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// draft is a rollout of a branch's head that is being composed. Nothing is stored until all its runs are.
type draft struct {
	*branchHead
	peers []*catalog.Stack
	// by and trigger go to the runs that are added only because of a link.
	by      string
	trigger run.Trigger

	parts []*Part
	// These are by stack ID.
	cursors map[string]catalog.Cursor // as they are now that the clone is locked
	inputs  map[string]string         // see Checkout.inputsID; only for the stacks that have been looked at
	passed  []*catalog.Stack          // the stacks that the commit does not touch

	changes map[string]*source.Changes // up to the head, by earlier commit
}

func (b *branchHead) draft(k *catalog.Stack, by string) (*draft, error) {
	peers, err := b.catalog.Peers(k.Connection)
	if err != nil {
		return nil, err
	}
	cursors, err := catalog.Cursors.ByStack(k.Store.Store, "")
	trigger := run.Trigger{Kind: run.ByLink, Branch: k.Branch}
	return &draft{
		branchHead: b, peers: peers, by: by, trigger: trigger, cursors: cursors, inputs: map[string]string{}, changes: map[string]*source.Changes{},
	}, err
}

// RunNewCommit queues an apply of each stack of a branch whose files the newest commit changes, and of those linked to them.
// They form one rollout. k is any stack of the branch. Those that have seen the commit are passed over.
func (l *Launcher) RunNewCommit(ctx context.Context, k *catalog.Stack) error {
	return l.onBranch(ctx, k, func(b *branchHead) error { return b.runNewCommit(ctx, k) })
}

func (b *branchHead) runNewCommit(ctx context.Context, k *catalog.Stack) error {
	d, err := b.draft(k, "push")
	if err != nil {
		return err
	}
	for _, peer := range d.peers {
		if err := d.addIfTouched(ctx, peer); err != nil {
			return err
		}
	}
	if len(d.parts) == 0 {
		return d.store()
	}
	return d.storeWithLinked(ctx)
}

// storeWithLinked adds the stacks that are linked to the draft's, and stores all their runs.
func (d *draft) storeWithLinked(ctx context.Context) error {
	linked, err := d.link(ctx, d.top, d.commit, d.peers)
	if err != nil {
		return err
	}
	if linked.problem != nil {
		d.fail(ctx, linked.problem)
	}
	if err := d.complete(ctx, linked, false); err != nil {
		return err
	}
	dissolve(d.parts)
	return d.store()
}

// Order is what a person asks of some stacks of one branch.
type Order struct {
	Stacks  []*catalog.Stack
	By      string
	Request run.Request
	// Rollout asks for a rollout even if it has one run, and for links even between runs that only plan.
	Rollout bool
	// Unattended means that the changes are approved in advance.
	Unattended bool
	// Compose makes a stack's run, which may be nil, and reports whether it is whole.
	Compose func(*catalog.Stack, *Checkout) (_ *run.Run, whole bool, _ error)
}

// Start queues runs of the head of a branch, or of the request's commit, and returns those of the order's stacks.
// An apply brings in the stacks that are linked to them.
func (l *Launcher) Start(ctx context.Context, o Order) (started []*run.Run, err error) {
	if o.Request.Commit != "" {
		return l.startCommit(ctx, o)
	}
	err = l.onBranch(ctx, o.Stacks[0], func(b *branchHead) error {
		d, err := b.draft(o.Stacks[0], o.By)
		if err != nil {
			return err
		}
		started = nil
		for _, k := range o.Stacks {
			if err := d.addOrdered(ctx, k, o); err != nil {
				return err
			}
		}
		for _, p := range d.parts {
			started = append(started, p.Run)
		}
		return d.linkAndStore(ctx, o)
	})
	return started, err
}

func (d *draft) linkAndStore(ctx context.Context, o Order) error {
	if o.Rollout || o.Request.Kind.Applies() {
		if err := d.linkOrdered(ctx, o); err != nil {
			return err
		}
	}
	return d.store()
}

func (d *draft) addOrdered(ctx context.Context, k *catalog.Stack, o Order) error {
	options, err := d.Options(k, o.By)
	if err != nil {
		return err
	}
	options.MayLackModules = o.Request.Mode == stack.Destroy
	return d.with(ctx, k, options, func(h Head) error {
		r, whole, err := o.Compose(k, h.Checkout)
		if err != nil || r == nil {
			return err
		}
		return d.add(ctx, h, &Part{Stack: k, Run: r, Whole: whole})
	})
}

// linkOrdered links the runs that a person asked for. A single stack can be run even if the links cannot be found.
func (d *draft) linkOrdered(ctx context.Context, o Order) (err error) {
	var linked *Linked
	destroys := o.Request.Mode == stack.Destroy
	switch chosen := d.chosenSources(); {
	case destroys:
		linked, err = d.linkDestroyed(ctx, o.Stacks[0].Connection)
	case len(chosen) > 0 && len(d.peers) > 1:
		graph, problem := d.findLinks(ctx, d.top, d.peers, false, chosen)
		linked, err = linkedBy(ctx, d.peers, graph, problem)
	default:
		linked, err = d.link(ctx, d.top, d.commit, d.peers)
	}
	switch {
	case err != nil:
		return err
	case linked.problem != nil && o.Rollout:
		return linked.problem
	case destroys || !o.Request.Kind.Applies():
		d.parts = linked.join(links.Rollout{ID: links.NewRolloutID()}, d.parts, nil)
		if destroys {
			slices.Reverse(d.parts)
		}
	default:
		err = d.complete(ctx, linked, o.Unattended)
	}
	if !o.Rollout {
		dissolve(d.parts)
	}
	return err
}

// linkDestroyed finds the links for a destroy. A stack that has vanished counts too, since its resources still use what it read.
func (d *draft) linkDestroyed(ctx context.Context, on catalog.Connection) (*Linked, error) {
	vanished, err := d.catalog.VanishedPeers(on)
	if err != nil {
		return nil, err
	}
	vanished = slices.DeleteFunc(vanished, func(k *catalog.Stack) bool {
		return slices.ContainsFunc(d.peers, func(peer *catalog.Stack) bool { return peer.Path == k.Path })
	})
	return d.linkForDestroy(ctx, d.top, slices.Concat(d.peers, vanished), func(k *catalog.Stack) bool { return d.partOf(k) != nil })
}

func (d *draft) partOf(k *catalog.Stack) *Part {
	if i := slices.IndexFunc(d.parts, func(p *Part) bool { return p.Stack.Store.ID == k.Store.ID }); i >= 0 {
		return d.parts[i]
	}
	return nil
}

// add makes a run of a checkout part of the rollout.
func (d *draft) add(ctx context.Context, h Head, p *Part) error {
	if id := p.Stack.Store.ID; d.inputs[id] == "" {
		d.inputs[id] = d.examine(ctx, h)
	}
	if p.Run.Request.Mode != stack.Destroy { // a destroy may go on even if a credential is removed
		p.Run.Granted = h.credentialHosts
	}
	d.parts = append(d.parts, p)
	return h.addAuthors(ctx, p.Run)
}

// visit is branchHead.with for a stack that nobody has asked for. One that cannot fetch the branch is passed over:
// its own poll shows the problem, and runs the commit once that is solved.
func (d *draft) visit(ctx context.Context, k *catalog.Stack, by string, use func(Head) error) error {
	o, err := d.Options(k, by)
	if err == nil {
		err = d.with(ctx, k, o, use)
	}
	if ctx.Err() == nil && errors.As(err, &unreachable{}) {
		d.config.Log.Info("the stack is left out of a rollout, since it cannot fetch its branch", "stack", k.Name, "error", err)
		return nil
	}
	return err
}

// addIfTouched adds the run that a push starts, if the stack has not seen the commit and that changes a file that it may read.
func (d *draft) addIfTouched(ctx context.Context, k *catalog.Stack) error {
	id := k.Store.ID
	if k.Paused || d.cursors[id].Head == d.commit || d.inputs[id] != "" {
		return nil
	}
	if d.isUntouched(ctx, k) {
		d.pass(k)
		return nil
	}
	return d.visit(ctx, k, "push", func(h Head) error {
		d.inputs[id] = d.examine(ctx, h)
		if d.inputs[id] == d.cursors[id].Inputs {
			d.pass(k)
			return nil
		}
		r, err := h.composeAll(ctx, run.Request{Kind: run.KindApply, Mode: stack.Normal})
		if err != nil {
			return err
		}
		r.Trigger = run.Trigger{Kind: run.ByPush, Branch: k.Branch}
		return d.add(ctx, h, &Part{Stack: k, Run: r, Whole: true})
	})
}

// pass notes that the commit does not touch a stack.
func (d *draft) pass(k *catalog.Stack) {
	d.config.Log.Info("the commit does not touch the stack", "stack", k.Name, "commit", d.commit)
	d.inputs[k.Store.ID], d.passed = d.cursors[k.Store.ID].Inputs, append(d.passed, k)
}

// fail replaces each run with one that shows an error. The next commit runs those stacks again, whichever files it changes.
func (d *draft) fail(ctx context.Context, why error) {
	commit := source.HeadOf(ctx, d.top)
	for _, p := range d.parts {
		p.fail(commit, why)
		d.inputs[p.Stack.Store.ID] = ""
	}
}

func (p *Part) fail(commit source.Commit, why error) {
	failed := compose.Unreadable(commit, p.Run.Request, p.Run.By, why)
	failed.Trigger = p.Run.Trigger
	p.Run = failed
}

// store queues all the runs and moves the cursors, in one transaction.
func (d *draft) store() error {
	if len(d.parts)+len(d.passed) == 0 {
		return nil
	}
	return d.catalog.Update(func(whole *store.Store) error {
		for _, k := range d.passed {
			if d.partOf(k) != nil {
				continue
			}
			err := d.update(whole, k, func(tx *store.Stack, now catalog.Cursor) error {
				if now.Inputs != d.inputs[k.Store.ID] { // a run has changed the cursor in the meantime
					return nil
				}
				return catalog.Cursors.Put(tx, "", catalog.Cursor{Head: d.commit, Inputs: now.Inputs})
			})
			if err != nil {
				return err
			}
		}
		for _, p := range d.parts {
			if err := d.update(whole, p.Stack, func(tx *store.Stack, now catalog.Cursor) error { return d.enqueue(tx, now, p) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// update changes a stack only if no other commit has been seen since the fetch, so that an older commit never supersedes a newer one.
func (d *draft) update(whole *store.Store, k *catalog.Stack, change func(tx *store.Stack, now catalog.Cursor) error) error {
	locked := &store.Stack{Store: whole, ID: k.Store.ID, Name: k.Store.Name}
	return locked.Update(func(tx *store.Stack) error {
		now, _, err := catalog.Cursors.Get(tx, "")
		if err != nil {
			return err
		}
		if now.Head != d.before[k.Store.ID].Head && now.Head != d.commit {
			return branchMoved()
		}
		return change(tx, now)
	})
}

// enqueue stores one run. A whole run moves the cursor, so polling does not run the commit again.
func (d *draft) enqueue(tx *store.Stack, now catalog.Cursor, p *Part) error {
	if kind := p.Run.Trigger.Kind; kind != run.ByPerson {
		folder, _, err := catalog.Folders.Get(tx, "")
		if err != nil {
			return err
		}
		// Another process has queued this commit, or has seen a later one that removes the stack. The next attempt sees that.
		if kind == run.ByPush && now.Head == d.commit || folder.Vanished != nil {
			return branchMoved()
		}
	}
	if err := Enqueue(tx, p.Run, p.Whole); err != nil || p.ofChosenCommit() {
		return err
	}
	inputs := d.inputs[tx.ID]
	switch {
	case p.Whole || now.Inputs == inputs && slices.Contains(d.passed, p.Stack):
		return catalog.Cursors.Put(tx, "", catalog.Cursor{Head: d.commit, Inputs: inputs})
	case now.Inputs == inputs:
		return nil
	}
	// Part of the stack is now ahead of the cursor, so the next commit must run even if it reverts to the cursor's files.
	return catalog.Cursors.Put(tx, "", catalog.Cursor{})
}
