package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// StackChange has the fields of a connection to replace. Its JSON is part of the API.
type StackChange struct {
	Repo         *string           `json:"repo,omitempty"`
	Branch       *string           `json:"branch,omitempty"`
	Path         *string           `json:"path,omitempty"`
	Paused       *bool             `json:"paused,omitempty"`
	NoPulls      *bool             `json:"no_pull_requests,omitempty"`
	Forks        *bool             `json:"forks,omitempty"`
	StatusPrefix *string           `json:"status_prefix,omitempty" doc:"The first word of the commit statuses' names, such as atlantis."`
	DriftEvery   *string           `json:"drift_every,omitempty"`
	Labels       map[string]string `json:"labels,omitzero"`
	Varsets      []string          `json:"varsets,omitzero"`
	Notify       []string          `json:"notify,omitzero"`
	Version      string            `json:"version,omitempty" doc:"The version that you read. If the connection has changed since, the answer is 409."`

	CLIDriven  *bool                    `json:"cli_driven,omitempty"`
	Only       []string                 `json:"only_deployments,omitzero"`
	Workspaces map[string]run.Workspace `json:"workspaces,omitzero"`
	SharedWith []string                 `json:"shared_with,omitzero"`
	RunAfter   []string                 `json:"run_after,omitzero"`
	Imports    map[string]run.Import    `json:"imports,omitzero"`

	ChangeWorkspaces map[string]WorkspaceChange `json:"change_workspaces,omitempty" doc:"By deployment. Unlike workspaces, it keeps what it does not give."`

	ApplyBeforeMerge *bool   `json:"apply_before_merge,omitempty"`
	Automerge        *bool   `json:"automerge,omitempty"`
	CommentDiff      *bool   `json:"comment_diff,omitempty"`
	CommandWord      *string `json:"command_word,omitempty"`
}

// Onto returns a connection with the change made.
func (ch StackChange) Onto(c Connection) Connection {
	before := c
	if ch.CLIDriven != nil && *ch.CLIDriven {
		c.Repo, c.Branch = "", ""
	}
	if ch.Repo != nil && *ch.Repo != "" {
		c.CLIDriven = false
	}
	replace(&c.Repo, ch.Repo)
	replace(&c.Branch, ch.Branch)
	replace(&c.Path, ch.Path)
	replace(&c.Paused, ch.Paused)
	replace(&c.NoPulls, ch.NoPulls)
	replace(&c.Forks, ch.Forks)
	replace(&c.StatusPrefix, ch.StatusPrefix)
	replace(&c.ApplyBeforeMerge, ch.ApplyBeforeMerge)
	replace(&c.Automerge, ch.Automerge)
	replace(&c.CommentDiff, ch.CommentDiff)
	replace(&c.CommandWord, ch.CommandWord)
	replace(&c.DriftEvery, ch.DriftEvery)
	replaceList(&c.Varsets, ch.Varsets)
	replaceList(&c.Notify, ch.Notify)
	replace(&c.CLIDriven, ch.CLIDriven)
	replaceList(&c.Only, ch.Only)
	replaceList(&c.SharedWith, ch.SharedWith)
	replaceList(&c.RunAfter, ch.RunAfter)
	if ch.Workspaces != nil {
		c.Workspaces = ch.Workspaces
	}
	c.Workspaces = withChanges(c.Workspaces, ch.ChangeWorkspaces)
	c.Workspaces = workspacesKept(before, c)
	if ch.Imports != nil {
		c.Imports = ch.Imports
	}
	if ch.Labels != nil {
		c.Labels = ch.Labels
	}
	return c
}

// Reconnect changes a stack's connection. Only a server's administrator may, since it decides what code gets which secrets and workers.
func (s *Service) Reconnect(ctx context.Context, name string, ch StackChange) (*StackDetail, error) {
	var err error
	// Checking the repository takes a while. If another change was stored in the meantime, this one is made again on top of it.
	for range 3 {
		err = s.reconnect(ctx, name, ch)
		if !errors.Is(err, ErrStale) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return s.Stack(ctx, name)
}

func (s *Service) reconnect(ctx context.Context, name string, ch StackChange) error {
	k, p, err := s.open(ctx, name)
	if err == nil {
		_, err = admin(ctx)
	}
	if err != nil {
		return err
	}
	before := k.Connection
	k.Connection = ch.Onto(before)
	if k.CLIDriven && !before.CLIDriven && len(k.Only) == 0 { // it goes on with the deployments that it has
		detail, err := s.Stack(ctx, name)
		if err != nil {
			return err
		}
		k.Only = detail.Deployments
	}
	if err := cmp.Or(needConnected(k), Unchanged(ch.Version, before), k.Check()); err != nil {
		return err
	}
	moved := k.Repo != before.Repo || k.Branch != before.Branch || k.Path != before.Path
	if moved {
		if err := s.launcher.CheckConnection(ctx, k); err != nil {
			return err
		}
	}
	deployments, _, err := catalog.LabelsChecked.Get(k.Store, "")
	if err == nil && (moved || !maps.Equal(k.Labels, before.Labels) || !slices.Equal(k.Only, before.Only)) {
		deployments, err = s.relabel(ctx, k, before, ch.Version != "")
	}
	if err != nil {
		return err
	}
	// The whole store is locked, so that a repository does not register its folders from the old connection meanwhile.
	return s.store.Update(func(whole *store.Store) error {
		tx := &store.Stack{Store: whole, ID: k.Store.ID, Name: k.Name}
		now, found, err := catalog.Connections.Get(tx, "")
		if !found {
			return cmp.Or(err, notFound("stack", name))
		}
		if err := Unchanged(Version(before), now); err != nil {
			return err
		}
		if k.CLIDriven != before.CLIDriven {
			if err := switchSource(tx, actor(p), before); err != nil {
				return err
			}
		}
		if err := cmp.Or(changeDeployments(tx, actor(p), before, k.Connection), checkWorkspaceNames(tx, before, k.Connection)); err != nil {
			return err
		}
		if k.Path != before.Path {
			if err := catalog.AddFormerPath(tx, before.Path); err != nil {
				return err
			}
		}
		if moved {
			if err := cmp.Or(catalog.Cursors.Delete(tx, ""), s.followAgain(whole, before, k.Connection)); err != nil {
				return err
			}
		}
		if err := noteOwnChange(tx, before, k.Connection, moved); err != nil {
			return err
		}
		return errors.Join(catalog.Connections.Put(tx, "", k.Connection), catalog.LabelsChecked.Put(tx, "", deployments),
			record(tx, p, run.ActionStack, "change"+describeChange(before, k.Connection)), s.queue.Add(tx.Store, jobs.CheckBranch{Stack: tx.ID}))
	})
}

// relabel checks the labels of a changed connection. If the caller sent a version they have seen the old labels,
// so any that they left out is dropped on purpose.
func (s *Service) relabel(ctx context.Context, k *Stack, before Connection, seen bool) ([]string, error) {
	stateful, err := k.DeploymentsWithState()
	if err != nil {
		return nil, err
	}
	deployments, err := s.checkLabels(ctx, k, stateful)
	if err != nil || seen {
		return deployments, err
	}
	return deployments, keepsLabels(before, k.Connection, slices.Concat(deployments, stateful))
}
