package hcp

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
)

// assessmentInterval is about how often HCP Terraform assesses a workspace's health.
const assessmentInterval = "24h"

// connect makes a stack, paused, or brings one that an import has made up to date.
func (im *importer) connect(ctx context.Context, k *target) {
	c := im.connection(k)
	if k.stored != nil && service.Version(c) == service.Version(*k.stored) {
		return
	}
	var answer api.Stack
	err := c.Check() // as the server will, so that a dry run finds the same
	switch {
	case err != nil:
	case im.DryRun:
		return
	case k.stored == nil:
		answer, err = client.Send[api.Stack](ctx, im.server, http.MethodPost, "/stacks", api.NewStack{Name: k.name, Connection: c})
	default:
		answer, err = client.Send[api.Stack](ctx, im.server, http.MethodPatch, client.Path("stacks", k.name), service.StackChange{
			Version: service.Version(*k.stored), Only: c.Only, Workspaces: c.Workspaces, Imports: c.Imports,
			Varsets: append([]string{}, c.Varsets...), SharedWith: append([]string{}, c.SharedWith...), RunAfter: c.RunAfter,
		})
	}
	if err != nil {
		k.err = diag.Errorf("Cannot connect the stack "+k.name, "%s.", reasonOf(diag.From(err)))
		return
	}
	k.stored, k.branch = &answer.Connection, answer.Branch
}

// connection returns what a stack's connection should be.
func (im *importer) connection(k *target) service.Connection {
	c := service.Connection{Repo: k.repo, Branch: k.branch, Path: k.path, CLIDriven: k.repo == "", Paused: true}
	for _, w := range k.members {
		c.NoPulls = c.NoPulls || !c.CLIDriven && !w.SpeculativeEnabled
		if w.AssessmentsEnabled {
			c.DriftEvery = assessmentInterval
		}
	}
	if k.stored != nil {
		c = *k.stored
	}
	c.Imports = maps.Collect(maps.All(c.Imports))
	grows := false
	for _, w := range k.members {
		if _, has := c.Imports[w.deployment]; !has {
			c.Only, c.Workspaces = append(slices.Clip(c.Only), w.deployment), maps.Collect(maps.All(c.Workspaces))
			c.Workspaces[w.deployment], grows = im.describe(w), true
		}
		c.Imports[w.deployment] = im.importOf(w, c.Imports[w.deployment])
	}
	if k.frozen {
		return c
	}
	if grows { // what the stack has shared so far may not be meant for the new deployments' state
		c.SharedWith = nil
	}
	c.Varsets, c.SharedWith, c.RunAfter = k.varsets, withAll(c.SharedWith, k.sharedWith), withAll(c.RunAfter, k.runAfter)
	return c
}

// withAll adds to a list the names that it lacks.
func withAll(list, names []string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(slices.Clip(list), name)
		}
	}
	return list
}

func (im *importer) describe(w *workspace) run.Workspace {
	tags := withAll(nil, w.TagNames)
	for _, tag := range w.details.Tags {
		tags = withAll(tags, []string{strings.TrimSuffix(tag.Key+"="+tag.Value, "=")})
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return strings.Contains(tag, ",") }) // noteWorkspace lists them
	return run.Workspace{Name: w.Name, Organization: im.from.Organization, Project: w.projectName(), Description: w.Description, Tags: tags}
}

// importOf says what a deployment needs before its first run.
func (im *importer) importOf(w *workspace, before run.Import) run.Import {
	imported := run.Import{From: w.identity, State: before.State, Skipped: im.skipped(w)}
	// Until its versions are listed, a deployment that exists keeps the state that it has. A new one waits for the source's.
	if w.current != nil && (before.From == "" || len(w.versions) > 0) {
		imported.State = w.current.ID
	}
	if w.upToDate {
		imported.State = w.last
	}
	for _, v := range w.values {
		imported.Values = append(imported.Values, run.ImportedValue{Name: v.Name, Env: v.Env, Secret: v.secret, Varset: v.varset})
	}
	return imported
}

// everyStack is the pattern that shares a stack's state with all others.
const everyStack = "*"

// sharing returns the stacks that may read a stack's state. That holds for all of its deployments, so it has only those
// which every one of its workspaces was shared with.
func (im *importer) sharing(k *target) []string {
	shared := []string{everyStack}
	for _, w := range k.members {
		readers := im.readersOf(w)
		if slices.Contains(shared, everyStack) {
			shared = readers
		} else if !slices.Contains(readers, everyStack) {
			shared = slices.DeleteFunc(shared, func(name string) bool { return !slices.Contains(readers, name) })
		}
	}
	for _, w := range k.members {
		lost := slices.DeleteFunc(im.readersOf(w), func(name string) bool {
			return slices.Contains(shared, name) || slices.Contains(shared, everyStack) || k.stored != nil && slices.Contains(k.stored.SharedWith, name)
		})
		if len(lost) > 0 {
			im.note(w, kindSharing, "with %s, which other deployments of the stack %s were not shared with", diag.Names(lost), k.name)
		}
	}
	return shared
}

// readersOf returns the stacks of the workspaces that may read one's state, whether or not they are imported yet.
func (im *importer) readersOf(w *workspace) (stacks []string) {
	if w.GlobalRemoteState {
		return []string{everyStack}
	}
	add := func(reader *workspace) {
		if reader != nil && reader != w && !slices.Contains(im.foreign, reader.stack.name) {
			stacks = append(stacks, reader.stack.name)
		}
	}
	for _, consumer := range w.details.Consumers {
		add(im.workspaces[consumer.ID])
	}
	if w.ProjectRemoteState && w.Project != nil {
		for _, other := range im.workspaces {
			if other.Project != nil && other.Project.ID == w.Project.ID {
				add(other)
			}
		}
	}
	slices.Sort(stacks)
	return slices.Compact(stacks)
}

// upstreams returns the workspaces whose applies start a workspace's runs.
func (im *importer) upstreams(w *workspace) (all []*workspace) {
	for _, trigger := range w.details.Triggers {
		from := trigger.SourceableChoice
		if from != nil && from.Workspace != nil && im.workspaces[from.Workspace.ID] != nil {
			all = append(all, im.workspaces[from.Workspace.ID])
		}
	}
	return all
}

// triggers returns the workspaces of other stacks that start a stack's runs. A trigger within the stack becomes an after.
func (im *importer) triggers(k *target) (names []string) {
	for _, w := range k.members {
		upstreams := im.upstreams(w)
		if len(upstreams) < len(w.details.Triggers) {
			im.note(w, kindTrigger, "from a workspace that the token may not read")
		}
		for _, upstream := range upstreams {
			switch {
			case k.repo == "":
				im.note(w, kindTrigger, "from %s, since a CLI-driven stack has no branch to run", upstream.Name)
			case upstream.stack != k:
				names = withAll(names, []string{upstream.Name})
			case !slices.Contains(k.members, upstream):
				im.note(w, kindTrigger, "from %s, until that is imported too", upstream.Name)
			}
		}
	}
	return names
}
