package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

const busyWait = 500 * time.Millisecond

// drive carries out one deployment's steps on this machine.
func (s *Service) drive(ctx context.Context, job jobs.Drive) error {
	k, err := s.stackByID(job.Stack)
	if k == nil {
		return err
	}
	if !slices.Contains(s.config.Jobs.Labels, k.Label(job.Deployment)) {
		return nil // its label has changed, and the sweep queues it again
	}
	log := s.log.With("stack", k.Name, "run", job.Run, "deployment", job.Deployment)
	err = s.withPipeline(k, "", func(p *pipeline.Pipeline) (err error) {
		if admitted, err := s.admit(k, p, job); !admitted {
			return err
		}
		p.Credentials, err = s.fetching(ctx, k)
		if err != nil {
			log.Warn("no credential from the git host, so private modules may not be fetched", "error", err)
		}
		activity := &activity{quiet: quiet{log}, job: job}
		p.Observer = activity
		p.OnStep = func(step run.Step, _ time.Time, took time.Duration) {
			s.Metrics.steps.WithLabelValues(string(step.Kind)).Observe(took.Seconds())
			log.Debug("step ended", "step", step.Kind, "component", step.Component, "seconds", took.Seconds())
		}
		defer activity.publish(p.Store)()
		err = p.Work(ctx, job.Run, job.Deployment, s.drain)
		if err == nil && activity.status != "" {
			s.Metrics.rounds.WithLabelValues(string(activity.status)).Inc()
			log.Info("worked on a deployment", "status", activity.status)
		}
		return err
	})
	if errors.Is(err, pipeline.ErrBusy) {
		return jobs.Later(busyWait)
	}
	if err != nil {
		log.Error("a worker failed", "error", err)
	}
	return nil // the sweep finds what is left, and knows what may be tried again
}

// admit reports whether the stack's settings, as they are now, let a deployment of a run go on. If not, it ends the deployment.
func (s *Service) admit(k *Stack, p *pipeline.Pipeline, job jobs.Drive) (bool, error) {
	_, r, err := s.loadRun(job.Run)
	if err != nil {
		return false, err
	}
	stray, err := k.strayFor(p, r, job.Deployment)
	if err != nil {
		return false, err
	}
	if stray != "" {
		return false, k.failUntaken(job, k.unclearWorkers(job.Deployment, stray))
	}
	host, err := k.withdrawnFrom(p, r, r.Deployment(job.Deployment))
	if err != nil || host == "" {
		return err == nil, err
	}
	return false, k.failUntaken(job, diag.Errorf("The credential for "+host+" was withdrawn",
		"This run has files that were fetched with it. Start a new run, which fetches them with the credentials that %s has now.", k.Name))
}

// failUntaken ends a deployment, unless a worker has it.
func (k *Stack) failUntaken(job jobs.Drive, why diag.Diagnostic) error {
	_, err := k.store.UpdateRun(job.Run, func(tx *store.Stack, r *run.Run) error {
		drives, err := tx.Drives(r.ID)
		if !slices.ContainsFunc(drives, func(v store.Drive) bool { return v.Deployment == job.Deployment && v.Lease == "" }) {
			return err
		}
		d := r.Deployment(job.Deployment)
		d.Diagnostics = append(d.Diagnostics, why)
		r.End(d, run.Failed, "", run.Actor{At: time.Now().UTC()})
		return nil
	})
	return err
}

// activity gathers what a deployment's units are doing, for the pages that are watching on any machine.
type activity struct {
	quiet
	job jobs.Drive

	mu     sync.Mutex
	lines  []store.Activity
	unsent bool
	status run.Status
}

const maxActivity = 300

func (a *activity) Changed(r *run.Run) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = r.Deployment(a.job.Deployment).Status
}

func (a *activity) Progress(u addr.Unit, doing string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lines = append(a.lines[max(0, len(a.lines)+1-maxActivity):], store.Activity{Unit: u, At: time.Now().UTC(), Text: doing})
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
				_ = k.PutActivity(a.job.Run, a.job.Deployment, lines) // the step's log has it all in the end
			}
		}
	})
	return func() { close(done); sending.Wait() }
}

func (s *Service) follow(_ context.Context, job jobs.Follow) error {
	return pipeline.Follow(s.store.StackByID(job.Stack))
}

// outbox queues all that a run's change calls for. It runs in the transaction that stores the change.
func (s *Service) outbox(tx *store.Stack, r *run.Run, events []run.Event, unqueued []store.Drive) error {
	if len(events)+len(unqueued) == 0 && r.Status() == run.Running && len(r.With(run.Waiting)) == 0 {
		return nil
	}
	c, found, err := connections.Get(tx, "")
	if !found {
		return err
	}
	for _, d := range unqueued {
		if err := s.queue.AddDrive(tx, d, c.Label(d.Deployment)); err != nil {
			return err
		}
	}
	if !r.Request.Kind.CanApply() {
		if r.Trigger.Kind != run.ByPull || r.Status().Active() {
			return nil
		}
		return s.queue.Add(tx.Store, jobs.ReportPull{Stack: tx.ID, Number: r.Trigger.Pull})
	}
	if slices.ContainsFunc(events, func(e run.Event) bool { return run.Status(e.Action).Settled() }) {
		if err := s.queue.Add(tx.Store, jobs.Follow{Stack: tx.ID}); err != nil {
			return err
		}
	}
	return errors.Join(s.queueNews(tx, r, events), s.noteDrift(tx, r, events))
}
