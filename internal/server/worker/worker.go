// Package worker does a server's background jobs, which the jobs package defines.
// It acts for the server itself, so it authorises nobody. The comments package does that for comment commands.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/comments"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/server/metrics"
	"github.com/terrace/terrace/internal/store"
)

// Config is what a worker needs.
type Config struct {
	Store    *store.Store
	Catalog  *catalog.Catalog
	Launcher *launch.Launcher
	Auth     *auth.Service // knows the approvers' addresses
	Metrics  *metrics.Metrics
	Mailer   *notify.Mailer // nil sends no mail
	Log      *slog.Logger

	URL   string // of the server, with no final slash
	Cache string
	Poll  time.Duration // how often to ask repositories for new commits
	Jobs  jobs.Config
}

// Worker does the background jobs of one process.
type Worker struct {
	config   Config
	store    *store.Store
	catalog  *catalog.Catalog
	launcher *launch.Launcher
	queue    *jobs.Queue
	desk     *comments.Desk
	log      *slog.Logger

	stopping chan struct{}
	sweeping sync.WaitGroup
	// followRequests counts the calls of followLinks since the one that is at work began. It is 0 if none is.
	followRequests atomic.Int64
}

// New opens the queue, and from then on every change to a run in the store queues the jobs that it calls for.
// No job is worked before Start.
func New(ctx context.Context, c Config) (*Worker, error) {
	w := &Worker{config: c, store: c.Store, catalog: c.Catalog, launcher: c.Launcher, log: c.Log, stopping: make(chan struct{})}
	w.desk = &comments.Desk{Store: c.Store, Catalog: c.Catalog, Launcher: c.Launcher, Auth: c.Auth, Log: c.Log, URL: c.URL}
	h := jobs.NewHandlers()
	jobs.Handle(h, w.drive)
	jobs.Handle(h, w.stateCommand)
	jobs.Handle(h, w.tidyStateCommand)
	jobs.Handle(h, w.poll)
	jobs.Handle(h, w.checkBranch)
	jobs.Handle(h, w.resumeHeld)
	jobs.Handle(h, w.followLinks)
	jobs.Handle(h, w.runReaders)
	jobs.Handle(h, w.findReaders)
	jobs.Handle(h, w.checkReads)
	jobs.Handle(h, w.runAfter)
	jobs.Handle(h, w.checkDrift)
	jobs.Handle(h, w.planPull)
	jobs.Handle(h, w.reportPull)
	jobs.Handle(h, w.desk.Attend)
	jobs.Handle(h, w.locksChanged)
	jobs.Handle(h, w.recheckPulls)
	jobs.Handle(h, w.restore)
	jobs.Handle(h, w.announce)
	jobs.Handle(h, w.send)
	jobs.Handle(h, w.prune)
	queue, err := jobs.Open(ctx, c.Store, c.Jobs, h)
	if err != nil {
		return nil, err
	}
	w.queue, w.desk.Queue = queue, queue
	c.Store.SetOutbox(w.outbox)
	c.Store.OnState(w.stateAdded)
	return w, nil
}

// Queue returns the queue that the worker takes its jobs from.
func (w *Worker) Queue() *jobs.Queue { return w.queue }

// Start begins to work jobs, and to recover what dead processes left.
func (w *Worker) Start(ctx context.Context) error {
	if err := w.queue.Start(ctx); err != nil {
		return err
	}
	w.startSweeping()
	return nil
}

// Stop leaves plans to other workers, and waits for applies to finish. Once ctx ends, it stops their engines gracefully.
func (w *Worker) Stop(ctx context.Context) error {
	close(w.stopping)
	err := w.queue.Stop(ctx)
	w.sweeping.Wait()
	return err
}

// Stopping is closed once Stop is called.
func (w *Worker) Stopping() <-chan struct{} { return w.stopping }

func (w *Worker) runURL(id string) string { return catalog.RunURL(w.config.URL, id) }
