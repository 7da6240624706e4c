package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/store"
)

// busyWait is how long a deployment waits before it tries again for a lock that another run holds.
const busyWait = 500 * time.Millisecond

// drive carries out one deployment's steps on this machine.
func (w *Worker) drive(ctx context.Context, job jobs.Drive) error {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return err
	}
	if !slices.Contains(w.config.Jobs.Labels, k.Label(job.Deployment)) {
		return nil // its label has changed, and the sweep queues it again
	}
	log := w.log.With("stack", k.Name, "run", job.Run, "deployment", job.Deployment)
	err = w.runSteps(ctx, k, job, log)
	if errors.Is(err, pipeline.ErrBusy) {
		return jobs.Later(busyWait)
	}
	// A deployment may stop for other stacks with no event, and its links are not followed while it has a step under way.
	if err := errors.Join(err, w.queueFollow(w.store)); err != nil {
		log.Error("a worker failed", "error", err)
	}
	return nil // the queue must not retry: the sweep finds unfinished work, and knows which steps are safe to repeat
}

func (w *Worker) runSteps(ctx context.Context, k *catalog.Stack, job jobs.Drive, log *slog.Logger) error {
	o, err := w.launcher.Options(k, "")
	if err != nil {
		return err
	}
	o.Credentials, err = w.catalog.FetchCredentials(ctx, k)
	if err != nil {
		log.Warn("no credential from the git host, so private modules may not be fetched", "error", err)
	}
	_, r, err := w.catalog.Run(job.Run)
	if err != nil {
		return err
	}
	o.Neighbours = w.launcher.NeighboursOf(k, r)
	o.ConfirmUnmerged = func(ctx context.Context, r *run.Run) (string, error) { return w.desk.Confirm(ctx, k.Store.ID, r) }
	progress := &activity{job: job, log: log}
	o.Observer, o.OnOutput = progress, progress.output
	o.OnStep = func(step run.Step, _ time.Time, took time.Duration) {
		w.config.Metrics.Steps.WithLabelValues(string(step.Kind)).Observe(took.Seconds())
		log.Debug("step ended", "step", step.Kind, "component", step.Component, "seconds", took.Seconds())
	}
	return launch.WithOptions(k, o, func(p *pipeline.Pipeline) error {
		if admitted, err := w.admit(k, p, job); !admitted {
			return err
		}
		defer progress.publish(p.Store)()
		err := w.loggedIn(p, auth.RunPass{Run: job.Run}).Work(ctx, job.Run, job.Deployment, w.stopping)
		if err == nil && progress.status != "" {
			w.config.Metrics.Results.WithLabelValues(string(progress.status)).Inc()
			log.Info("worked on a deployment", "status", progress.status)
		}
		return err
	})
}

// activity gathers what a deployment's units are doing, for the pages that are watching on any machine.
type activity struct {
	log *slog.Logger
	job jobs.Drive

	mu     sync.Mutex
	lines  []store.Activity
	unsent bool
	status run.Status
}

// These bound what is stored twice a second. The step's log has everything.
const (
	maxActivity       = 500
	maxActivityLength = 1000
)

func (a *activity) Changed(r *run.Run) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = r.Deployment(a.job.Deployment).Status
}

func (a *activity) Notice(text string) { a.log.Info(text) }

func (a *activity) Progress(u addr.Unit, doing string) { a.add(store.Activity{Unit: u, Text: doing}) }

func (a *activity) output(u addr.Unit, text string) {
	a.add(store.Activity{Unit: u, Text: text, Output: true})
}

func (a *activity) add(line store.Activity) {
	if len(line.Text) > maxActivityLength {
		line.Text = strings.ToValidUTF8(line.Text[:maxActivityLength], "") + "…"
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	line.At = time.Now().UTC()
	a.lines = append(a.lines[max(0, len(a.lines)+1-maxActivity):], line)
	a.unsent = true
}

// publish stores new lines twice a second, until the function that it returns is called.
func (a *activity) publish(k *store.Stack) (stop func()) {
	done := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		tick := time.NewTicker(500 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-done:
				return
			case <-tick.C:
			}
			a.mu.Lock()
			lines, unsent := slices.Clone(a.lines), a.unsent
			a.unsent = false
			a.mu.Unlock()
			if unsent {
				_ = k.PutActivity(a.job.Run, a.job.Deployment, lines) // if this fails, the step's log still has everything
			}
		}
	})
	return func() { close(done); sending.Wait() }
}
