package links

import (
	"context"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// A link skips a reader only in the rollout in which its upstream fails. This file holds the reader in every later run.

// upstreamsOf lists what a deployment of the stack in dir rests on. The list is never nil.
// That includes the upstreams of a stack that it comes after, since that stack may find no changes on bad outputs and pass no gate.
func (o Rollout) upstreamsOf(dir, deployment string) []run.UpstreamRef {
	found := []run.UpstreamRef{}
	note := func(link Link, sameName string) {
		u := run.UpstreamRef{Dir: fspath.Relative(dir, link.Upstream), Deployment: link.State.Deployment}
		if link.Via != RemoteState && link.Via != UpstreamInput {
			u.Deployment, u.OrAll = sameName, true
		}
		if !slices.Contains(found, u) {
			found = append(found, u)
		}
	}
	reads := func(reader string) []Link {
		return slices.DeleteFunc(slices.Clone(o.Graph.From(reader)), func(link Link) bool { return link.Via == After })
	}
	var earlier []string
	for _, link := range o.Graph.From(dir) {
		if link.Via == After {
			earlier = append(earlier, link.Upstream)
		} else if link.Via != RemoteState || link.Deployment == deployment {
			note(link, deployment)
		}
	}
	upstreams := func(reader string) []string {
		return distinct(reads(reader), func(link Link) string { return link.Upstream })
	}
	for _, reader := range graph.Sort(earlier, upstreams, nil) {
		for _, link := range reads(reader) {
			if o.RunIn(link.Upstream) == nil { // otherwise the links wait for that run
				note(link, "")
			}
		}
	}
	return found
}

// UpstreamHolds returns a reason why no rule may approve a deployment for each upstream whose last apply has not succeeded.
// tree is the deployment's source.
func UpstreamHolds(ctx context.Context, k *store.Stack, others history.Neighbours, tree *source.Tree, r *run.Run, d *run.Deployment) (holds []string, _ error) {
	upstreams := d.Upstreams
	if upstreams == nil {
		rec, err := k.Deployment(d.Name)
		if err != nil {
			return nil, err
		}
		upstreams = rec.Upstreams
	}
	for _, u := range slices.Concat(upstreams, ownersOfFilesRead(tree, d)) {
		dir := path.Join(r.Dir, u.Dir)
		found, err := holdsFor(ctx, others, r, d, dir, u)
		if err != nil {
			found = []string{"it depends on " + dir + ", which cannot be checked: " + diag.From(err)[0].Summary}
		}
		holds = append(holds, found...)
	}
	holds, err := withReadHolds(k.Store, r, d, holds)
	slices.Sort(holds)
	return slices.Compact(holds), err
}

// ownersOfFilesRead returns the deployments whose local state files the plans were given, and to which no link leads.
func ownersOfFilesRead(tree *source.Tree, d *run.Deployment) (found []run.UpstreamRef) {
	for _, u := range d.Units {
		if u.Plan == nil {
			continue
		}
		for key := range u.Plan.Upstream {
			location := string(key)
			_, local := addr.LocalStatePath(location)
			if !local || slices.ContainsFunc(d.Links, func(l run.Link) bool { return l.Location == location }) {
				continue
			}
			if owner, unit := ownerOfFile(tree, location); owner != nil && owner.Tree.Snapshot.Dir != tree.Snapshot.Dir {
				found = append(found, run.UpstreamRef{Dir: fspath.Relative(tree.Snapshot.Dir, owner.Tree.Snapshot.Dir), Deployment: unit.Deployment})
			}
		}
	}
	return found
}

// holdsFor checks one upstream, which is in dir. It passes over a deployment whose new run d is still waiting for.
func holdsFor(ctx context.Context, others history.Neighbours, r *run.Run, d *run.Deployment, dir string, u run.UpstreamRef) (holds []string, _ error) {
	linked := slices.DeleteFunc(slices.Clone(d.Links), func(l run.Link) bool { return l.Kind != run.LinkUpstream || l.Dir != dir })
	there, err := others.Stored(ctx, r.Dir, dir)
	if len(linked) == 0 { // its own run has not read what other machines have applied
		there, err = freshest(ctx, others, r, run.Link{Dir: dir})
	}
	if there == nil {
		return nil, err
	}
	units, err := there.Units()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, unit := range units {
		names = append(names, unit.Deployment)
	}
	if slices.Contains(names, u.Deployment) || u.Deployment != "" && !u.OrAll {
		names = []string{u.Deployment}
	}
	for _, name := range slices.Compact(names) {
		if slices.ContainsFunc(linked, func(l run.Link) bool { return l.Deployment == name && l.Open() }) {
			continue
		}
		rec, err := there.Deployment(name)
		if err != nil {
			return nil, err
		}
		if why := history.WhyUnsound(rec); why != "" {
			holds = append(holds, "it depends on "+run.NameIn(dir, name)+", which "+why)
		}
		if rec.Ahead != nil && !r.IsOfPull(rec.Ahead.Pull) {
			holds = append(holds, "it depends on "+run.NameIn(dir, name)+", which is ahead of its branch")
		}
	}
	return holds, nil
}
