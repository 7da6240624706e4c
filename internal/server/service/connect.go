package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// Connection says where a stack's code is, and how the server treats it. Its JSON is stored, and is a promise to users.
type Connection struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch,omitempty"`
	Path   string `json:"path,omitempty"`
	// Paused stops commits, pull requests and the schedule from starting runs.
	Paused bool `json:"paused,omitempty"`
	// NoPulls leaves pull requests unanswered, and Forks plans those from forks too.
	NoPulls bool `json:"no_pull_requests,omitempty"`
	Forks   bool `json:"forks,omitempty"`
	// DriftEvery is a duration such as 6h; "" checks only on request.
	DriftEvery string `json:"drift_every,omitempty"`
	// Labels send deployments to workers, by deployment or by * for the rest.
	Labels map[string]string `json:"labels,omitempty"`
	// Varsets are the variable sets that it may read.
	Varsets []string `json:"varsets,omitempty"`
	// Notify has addresses to mail, beside those in approval.notify.
	Notify []string `json:"notify,omitempty"`
}

func (c Connection) ref() string { return "refs/heads/" + c.Branch }

// Label returns that of the workers that take a deployment.
func (c Connection) Label(deployment string) string {
	return cmp.Or(c.Labels[deployment], c.Labels["*"], jobs.DefaultLabel)
}

// Awaited names the workers that a run's queued deployments need, such as "a worker with the label prod". It is "" if none has a label.
func (c Connection) Awaited(r *run.Run) string {
	var labels []string
	for _, d := range r.With(run.Queued) {
		if label := c.Label(d.Name); label != jobs.DefaultLabel && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	switch len(labels) {
	case 0:
		return ""
	case 1:
		return "a worker with the label " + labels[0]
	}
	return "workers with the labels " + strings.Join(labels, ", ")
}

func (c Connection) String() string {
	words := fmt.Sprintf("%s, branch %s, path %s", c.Repo, c.Branch, c.Path)
	var labels []string
	for _, deployment := range slices.Sorted(maps.Keys(c.Labels)) {
		labels = append(labels, strings.TrimPrefix(deployment+"="+c.Labels[deployment], "*="))
	}
	for _, part := range []struct {
		set  bool
		text string
	}{
		{c.Paused, "paused"}, {c.NoPulls, "no pull requests"}, {c.Forks, "forks"}, {c.DriftEvery != "", "drift every " + c.DriftEvery},
		{len(c.Labels) > 0, "labels " + strings.Join(labels, " ")}, {len(c.Varsets) > 0, "variable sets " + strings.Join(c.Varsets, " ")},
		{len(c.Notify) > 0, "notify " + strings.Join(c.Notify, " ")},
	} {
		if part.set {
			words += ", " + part.text
		}
	}
	return words
}

func (c *Connection) check() error {
	c.Repo, c.Branch = strings.TrimSpace(c.Repo), strings.TrimSpace(c.Branch)
	c.Path = path.Clean(strings.Trim(strings.ReplaceAll(c.Path, `\`, "/"), "/ "))
	err := gitremote.CheckURL(c.Repo)
	if c.Branch != "" {
		err = errors.Join(err, gitremote.CheckBranch(c.Branch))
	}
	if !filepath.IsLocal(c.Path) {
		err = errors.Join(err, diag.Errorf("The path leaves the repository", "Give the stack's folder from the repository's top, such as infra/web."))
	}
	if every, bad := config.ParseDuration(c.DriftEvery); c.DriftEvery != "" && (bad != nil || every < time.Second) {
		err = errors.Join(err, diag.Errorf("Invalid drift schedule", "%q is no interval of a second or more. Write one such as 30m, 6h or 7d.", c.DriftEvery))
	}
	for deployment, label := range c.Labels {
		if deployment != "*" && !addr.ValidName(deployment) {
			err = errors.Join(err, diag.Errorf("Invalid worker label", "%q is not the name of a deployment. Write production=secure, or *=secure for the rest.", deployment))
		}
		err = errors.Join(err, jobs.CheckLabel(label))
	}
	for _, address := range c.Notify {
		if _, bad := mail.ParseAddress(address); bad != nil {
			err = errors.Join(err, diag.Errorf("Invalid mail address", "%q is none. Write one such as ops@example.com.", address))
		}
	}
	return err
}

// reach makes sure that the server can read a connection's folder, and fills in the default branch.
func (s *Service) reach(ctx context.Context, k *Stack) error {
	repo, err := s.repo(ctx, k)
	if err == nil && k.Branch == "" {
		k.Branch, err = repo.DefaultBranch(ctx)
	}
	if err != nil {
		return err
	}
	return repo.Checkout(ctx, k.ref(), func(top, _ string) error {
		_, err := k.folder(top)
		return err
	})
}

// Connect adds a stack, and runs its branch unless it is paused. A stack of that name that the command line made keeps its state.
func (s *Service) Connect(ctx context.Context, name string, c Connection) (*StackDetail, error) {
	p, err := admin(ctx)
	if err != nil {
		return nil, err
	}
	if !addr.ValidName(name) {
		return nil, diag.Errorf("Invalid stack name", "%s", config.NameRule)
	}
	k := &Stack{Name: name, Connection: c}
	if err := k.check(); err != nil {
		return nil, err
	}
	if err := s.reach(ctx, k); err != nil {
		return nil, err
	}
	deployments, err := s.checkLabels(ctx, k, nil)
	if err != nil {
		return nil, err
	}
	err = s.store.Update(func(tx *store.Store) error {
		added, err := tx.AddStack(name)
		if err != nil {
			return err
		}
		if _, taken, err := connections.Get(added, ""); err != nil || taken {
			return cmp.Or(err, conflict("That name is taken", "A stack named %s is already connected. Choose another name.", name))
		}
		// The wait lets a script that starts the first run itself get there first.
		return errors.Join(connections.Put(added, "", k.Connection), cleared.Put(added, "", deployments),
			record(added, p, run.ActionStack, "connect "+k.Connection.String()), s.queue.AddIn(tx, jobs.Look{Stack: added.ID}, time.Second))
	})
	if err != nil {
		return nil, err
	}
	return s.Stack(ctx, name)
}

// DeleteStack removes a stack, with its secrets and the roles on it. Unless forced, it must have no resources.
// Its state and history stay in the store, under another name.
func (s *Service) DeleteStack(ctx context.Context, name string, force bool) error {
	k, p, err := s.open(ctx, name)
	if err != nil {
		return err
	}
	if err := cmp.Or(need(p, auth.Manage, k, ""), k.served()); err != nil {
		return err
	}
	return s.store.Update(func(whole *store.Store) error {
		locked := &store.Stack{Store: whole, ID: k.store.ID, Name: k.Name}
		return locked.Update(func(tx *store.Stack) error {
			occupied, err := pipeline.Occupied(tx)
			if err != nil {
				return err
			}
			detail := "delete"
			if len(occupied) > 0 && !force {
				return conflict(k.Name+" still has resources",
					"They are in %s, among them %s. Destroy each deployment first, or force the deletion to leave them running, unmanaged.",
					report.Count(len(occupied), "unit"), occupied[0])
			} else if len(occupied) > 0 {
				detail = "delete by force, leaving the resources of " + report.Count(len(occupied), "unit")
			}
			if err := withdrawAll(tx, actor(p)); err != nil {
				return err
			}
			err = errors.Join(record(tx, p, run.ActionStack, detail), whole.DropGrants(k.Name), relimit(whole, k.Name, tx.RetiredName()), tx.Retire())
			if err != nil || len(occupied) == 0 {
				return err
			}
			return disconnected.Put(tx, "", k.Connection)
		})
	})
}

// relimit renames a stack in the credentials and webhooks that are limited to it, so that none passes to a later stack of its name.
// Dropping the name could empty a list, which means every stack.
func relimit(whole *store.Store, from, to string) error {
	return whole.Server().Update(func(tx *store.Stack) error {
		renamed := func(names []string) bool {
			found := false
			for i, name := range names {
				if name == from {
					names[i], found = to, true
				}
			}
			return found
		}
		granted, err := credentials.List(tx)
		for _, c := range granted {
			if renamed(c.Stacks) {
				err = errors.Join(err, credentials.Put(tx, c.Name, c))
			}
		}
		hooks, failure := webhooks.List(tx)
		for _, w := range hooks {
			if renamed(w.Stacks) {
				err = errors.Join(err, webhooks.Put(tx, w.Name, w))
			}
		}
		return errors.Join(err, failure)
	})
}

// withdrawAll cancels a stack's open runs, unless a worker has one.
func withdrawAll(tx *store.Stack, a run.Actor) error {
	open, err := tx.OpenRuns()
	if err != nil {
		return err
	}
	for _, r := range open {
		if err := pipeline.Stop(tx, r, "the stack was deleted", a); err != nil {
			return err
		}
		if r.StopBy != "" {
			return conflict("Run "+r.ID+" is under way", "Wait for it to end, or cancel it, and then delete the stack.")
		}
		if err := tx.SaveRun(r); err != nil {
			return err
		}
	}
	return nil
}
