package launch

import (
	"context"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/stack"
)

// A companion is a stack that joins a rollout because of a link, although none of its own files has changed.

// complete adds the companions of the runs so far, and then links all the runs.
func (d *draft) complete(ctx context.Context, linked *Linked, unattended bool) error {
	for i := 0; i < len(d.parts); i++ { // the list grows
		if err := d.addCompanionsOf(ctx, linked, d.parts[i]); err != nil {
			return err
		}
	}
	earlier := map[string]*run.Run{}
	for _, p := range d.parts {
		for _, dir := range linked.graph.Upstreams(p.Stack.Path) {
			k := linked.only(dir)
			if k == nil || earlier[dir] != nil {
				continue
			}
			open, err := unfinishedApply(k)
			if err != nil {
				return err
			}
			earlier[dir] = open
		}
	}
	d.parts = linked.join(links.Rollout{ID: links.NewRolloutID(), Unattended: unattended}, d.parts, earlier)
	shareAuthors(d.parts, earlier)
	return nil
}

func (d *draft) addCompanionsOf(ctx context.Context, linked *Linked, p *Part) error {
	dir := p.Stack.Path
	if p.ofChosenCommit() { // `after` needs the same commit, which no run of the head has
		return d.addReadersOf(ctx, linked, dir)
	}
	for _, link := range linked.graph.From(dir) {
		k := linked.only(link.Upstream)
		if k == nil {
			continue
		}
		if err := d.addIfTouched(ctx, k); err != nil { // a person may be quicker than the poll
			return err
		}
		if link.Via == links.After && !p.Run.Request.IgnoreAfter {
			if err := d.addIf(ctx, k, d.lacksCommit); err != nil {
				return err
			}
		}
	}
	if err := d.addReadersOf(ctx, linked, dir); err != nil {
		return err
	}
	for _, link := range linked.graph.To(dir) {
		if k := linked.only(link.Reader); k != nil && link.Via == links.After {
			if err := d.addIf(ctx, k, awaitsOthers); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) addReadersOf(ctx context.Context, linked *Linked, dir string) error {
	for _, k := range linked.readers(dir) {
		if err := d.addCompanion(ctx, k, true); err != nil {
			return err
		}
	}
	return nil
}

// addIf adds a companion if its newest apply, which may be nil, calls for it.
func (d *draft) addIf(ctx context.Context, k *catalog.Stack, needed func(newest *run.Run) bool) error {
	newest, err := d.catalog.NewestApply(k)
	if err != nil || !needed(newest) {
		return err
	}
	return d.addCompanion(ctx, k, false)
}

// lacksCommit reports whether a stack must run before another may come after it.
func (d *draft) lacksCommit(newest *run.Run) bool {
	if newest == nil || newest.Commit.ID != d.commit {
		return true
	}
	q := newest.Request
	return q.Kind != run.KindApply || q.Mode != stack.Normal || len(q.Targets) > 0 || newest.Status().Unsuccessful()
}

// awaitsOthers reports whether a stack has changes that depend on an earlier stack's run, which the new one replaces.
func awaitsOthers(newest *run.Run) bool {
	return newest != nil && newest.Request.Mode != stack.Destroy && len(newest.Following())+len(newest.With(run.Skipped)) > 0
}

// addCompanion adds a run of a stack, unless it has one. reader means that it is needed only for what it reads.
func (d *draft) addCompanion(ctx context.Context, k *catalog.Stack, reader bool) error {
	if err := d.addIfTouched(ctx, k); err != nil || k.Paused {
		return err
	}
	if p := d.partOf(k); p != nil {
		p.Reader = p.Reader && reader
		return nil
	}
	return d.addUntouched(ctx, &Part{Stack: k, Reader: reader}, func(name string) (bool, error) {
		apart, err := whyApart(k, name)
		return apart == "", err
	})
}

// addUntouched composes a run of the wanted deployments, if there are any. It plans only the units whose inputs have changed.
func (d *draft) addUntouched(ctx context.Context, p *Part, wanted func(deployment string) (bool, error)) error {
	return d.visit(ctx, p.Stack, d.by, func(h Head) error {
		r, err := h.composeAll(ctx, run.Request{Kind: run.KindApply, Mode: stack.Normal, Changed: true})
		if err != nil {
			return err
		}
		all := r.Deployments
		r.Deployments, r.Trigger = nil, d.trigger
		for _, dep := range all {
			keep, err := wanted(dep.Name)
			if err != nil {
				return err
			}
			if keep {
				r.Deployments = append(r.Deployments, dep)
			}
		}
		if len(r.Deployments) == 0 && len(all) > 0 {
			return nil
		}
		p.Run, p.Whole = r, len(r.Deployments) == len(all)
		return d.add(ctx, h, p)
	})
}

// whyApart says how a person has set a deployment apart from its branch, or returns "". No link may quietly undo that.
func whyApart(k *catalog.Stack, deployment string) (string, error) {
	rec, err := k.Store.Deployment(deployment)
	if err != nil {
		return "", err
	}
	if rec.Behind != nil {
		return "it was rolled back, and this run brings it back to its branch", nil
	}
	if known, err := k.Store.HasRun(rec.NewestRun); !known {
		return "", err
	}
	newest, err := k.Store.Run(rec.NewestRun)
	if err != nil {
		return "", err
	}
	d := newest.Deployment(deployment)
	switch {
	case d == nil || !d.Begun && (d.Status.Unsuccessful() || d.Status == run.Blocked):
	case newest.Request.Mode == stack.Destroy:
		return "a person has asked to destroy it, and this run brings it back", nil
	case newest.Request.RollsBack():
		return "a person has asked to roll it back, and this run keeps it on its branch", nil
	}
	return "", nil
}

// unfinishedApply returns a stack's newest run that has yet to apply, with only those deployments; or nil.
// A reader waits for that run. A new one would cost it the approvals that it has.
func unfinishedApply(k *catalog.Stack) (*run.Run, error) {
	open, err := k.Store.OpenRuns()
	for _, r := range slices.Backward(open) {
		if r.Trigger.Kind == "" || !r.Request.Kind.Applies() || r.Request.Kind == run.KindUnmerged || r.Request.Mode == stack.Destroy {
			continue
		}
		var current []*run.Deployment
		for _, d := range r.With(run.Queued, run.Running, run.Waiting) {
			rec, err := k.Store.Deployment(d.Name)
			if err != nil {
				return nil, err
			}
			if history.WhySuperseded(rec, r) == "" {
				current = append(current, d)
			}
		}
		if len(current) > 0 {
			r.Deployments = current
			return r, nil
		}
	}
	return nil, err
}

// shareAuthors counts whoever changes an upstream among the authors of its readers, whose plans follow from that change.
// The parts are in order.
func shareAuthors(parts []*Part, earlier map[string]*run.Run) {
	runs := map[string]*run.Run{}
	for _, r := range earlier {
		if r != nil {
			runs[r.ID] = r
		}
	}
	for _, p := range parts {
		runs[p.Run.ID] = p.Run
		for _, d := range p.Run.Deployments {
			for _, l := range d.Links {
				if upstream := runs[l.Run]; upstream != nil && l.Kind == run.LinkUpstream {
					inheritAuthors(p.Run, upstream)
				}
			}
		}
	}
}

func inheritAuthors(r, from *run.Run) {
	names := from.Trigger.Authors
	if from.Trigger.Kind == run.ByPerson {
		names = union(names, []string{from.By})
	}
	for _, d := range r.Deployments {
		d.Authors = union(r.AuthorsOf(d), names)
	}
	r.Trigger.Authors = union(r.Trigger.Authors, names)
}

// dropAmbiguous takes from a part's upstreams the folders to which several stacks are connected, since no link leads there.
func (g *Linked) dropAmbiguous(p *Part) {
	for _, d := range p.Run.Deployments {
		d.Upstreams = slices.DeleteFunc(d.Upstreams, func(u run.UpstreamRef) bool { return g.only(path.Join(p.Stack.Path, u.Dir)) == nil })
	}
}

// dropUnlisted keeps a part from coming after the deployments that an earlier stack never runs. If that would leave no
// link to the stack, they all stay, so that the part is held.
func (g *Linked) dropUnlisted(p *Part) {
	unlisted := func(l run.Link) bool {
		k := g.only(l.Dir)
		return k != nil && !k.Runs(l.Deployment)
	}
	for _, d := range p.Run.Deployments {
		kept := map[string]bool{} // by folder
		for _, l := range d.Links {
			kept[l.Dir] = kept[l.Dir] || l.Kind == run.LinkAfter && !unlisted(l)
		}
		d.Links = slices.DeleteFunc(d.Links, func(l run.Link) bool { return l.Kind == run.LinkAfter && unlisted(l) && kept[l.Dir] })
	}
}
