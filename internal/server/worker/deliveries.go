package worker

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
)

// Deliver verifies a git host's webhook, and queues jobs that ask the host what has changed.
// The content only chooses the stacks, so a repeated or late webhook does no harm.
func (w *Worker) Deliver(credential string, header http.Header, body []byte) error {
	c, found, err := catalog.Credentials.Get(w.store.Server(), credential)
	if !found {
		return cmp.Or(err, unsigned())
	}
	d, err := forge.Verify(c.Forge(), header, body)
	if err != nil {
		w.log.Warn("a webhook was refused", "credential", c.Name, "error", err)
		return unsigned()
	}
	if d.Kind != forge.Push && d.Kind != forge.PullRequest && d.Kind != forge.Commented {
		return nil
	}
	all, err := catalog.Connections.ByStack(w.store, "")
	var pushed, commented []string
	for id, k := range all {
		switch {
		case k.CLIDriven || !slices.ContainsFunc(d.RepoURLs, func(url string) bool { return forge.SameRepo(url, k.Repo) }):
		case d.Kind == forge.Commented:
			commented = append(commented, id)
		case d.Kind == forge.PullRequest: // it may just have left the stack's branch
			err = errors.Join(err, w.queuePlan(id, d.Pull))
		case d.Branch == "" || d.Branch == k.Branch:
			pushed = append(pushed, id)
		}
	}
	groups, unread := w.groupByAccess(pushed)
	for _, stacks := range groups {
		err = errors.Join(err, w.queue.Add(w.store, checkOf(stacks)))
	}
	return errors.Join(err, unread, w.queueAttend(commented, d.Pull))
}

// queueAttend queues one job for a pull request's comments, with the first stack that can ask the host for them.
func (w *Worker) queueAttend(stackIDs []string, number int) error {
	for _, id := range stackIDs {
		k, err := w.catalog.Connected(id)
		if err != nil {
			return err
		}
		if k == nil {
			continue
		}
		if host, _ := w.catalog.Host(k); host != nil { // polling reports a credential that does not work
			return w.queue.Add(w.store, jobs.AttendPull{Stack: id, Number: number})
		}
	}
	return nil
}

// queuePlan has a stack look at a pull request, unless its repository does that for it.
func (w *Worker) queuePlan(stackID string, number int) error {
	k, err := w.catalog.Connected(stackID)
	if k == nil {
		return err
	}
	if owner, err := w.catalog.PullsOwner(k); owner != k || err != nil {
		return err
	}
	return w.queue.Add(w.store, jobs.PlanPull{Stack: stackID, Number: number})
}

func unsigned() error {
	return auth.Refuse(auth.ErrUnauthenticated, "Cannot verify the webhook", "On the git host, set the webhook's URL and secret to those of the same Terrace credential.")
}
