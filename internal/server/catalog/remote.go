package catalog

import (
	"errors"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/transcript"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// The records of the runs that the stock CLIs start. Their names are stored.
const (
	// Configurations are kept by their ID.
	Configurations store.Collection[Configuration] = "configuration"
	// RemoteRuns are kept by the run's ID.
	RemoteRuns store.Collection[RemoteRun] = "remote-run"
)

// Configuration is a person's files for one run, which come before the request for that run. Its JSON is stored.
type Configuration struct {
	ID          string    `json:"id"`
	By          string    `json:"by"`
	Created     time.Time `json:"created"`
	Unit        addr.Unit `json:"unit"`
	Speculative bool      `json:"speculative,omitempty"`
	// Archive is "" before the upload, and again once there is a run, which has its own snapshot.
	Archive source.Hash `json:"archive,omitempty"`
	Run     string      `json:"run,omitempty"`
	// Request identifies what was asked of that run, to tell a repeated request from another.
	Request source.Hash `json:"request,omitempty"`
}

// RemoteRun is what the stock CLI has been told of a run. Its JSON is stored.
type RemoteRun struct {
	Run     string    `json:"run"`
	Created time.Time `json:"created"`
	Unit    addr.Unit `json:"unit"`
	transcript.Transcript
	// Digest identifies the plans in the plan's log, which ended at Shown. A "yes" approves those and no others.
	Digest string    `json:"digest,omitempty"`
	Shown  time.Time `json:"shown,omitzero"`
	// Following means that the client has gone on to the apply.
	Following bool `json:"following,omitempty"`
}

// keepRemote is longer than any command of the stock CLIs takes.
const keepRemote = 24 * time.Hour

// PruneRemote deletes old uploads, and the records of old runs that can go no further.
func (c *Catalog) PruneRemote(now time.Time) error {
	uploads, err := Configurations.All(c.store)
	for id, all := range uploads {
		for _, u := range all {
			if now.Sub(u.Created) > keepRemote {
				err = errors.Join(err, Configurations.Delete(c.store.StackByID(id), u.ID))
			}
		}
	}
	runs, unread := RemoteRuns.All(c.store)
	for id, all := range runs {
		for _, r := range all {
			over, failure := c.isOver(r, now)
			if over {
				failure = RemoteRuns.Delete(c.store.StackByID(id), r.Run)
			}
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, unread)
}

func (c *Catalog) isOver(remote RemoteRun, now time.Time) (bool, error) {
	if now.Sub(remote.Created) <= keepRemote {
		return false, nil
	}
	_, r, err := c.Run(remote.Run)
	if errors.Is(err, auth.ErrNotFound) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	d := r.Deployment(remote.Unit.Deployment)
	if d.Status == run.Planned {
		return !r.Request.Kind.CanApply() || now.After(d.Gate.Deadline), nil
	}
	return !d.Ended.IsZero() && now.Sub(d.Ended) > keepRemote, nil
}
