// Package jobs is the server's queue: River, in the store's own database,
// so that a job is queued in the same transaction as the change that calls for it.
package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/store"
)

// DefaultLabel is the label of deployments and workers that are given no other.
const DefaultLabel = "default"

// A drive is a Drive job, which runs engines. A chore is any other job but a StateCommand, which does too.
const (
	choreLimit   = 10 * time.Minute
	driveLimit   = 7 * 24 * time.Hour // leases find a dead worker; this only lets River forget its job
	rolloutLimit = time.Hour          // one job composes the runs of all the stacks of a branch
	attempts     = 12                 // over about half a day
	choreSlots   = 8
)

// Config says which work this process does.
type Config struct {
	// Chores turns on all jobs other than drives. They connect to git hosts, mail servers and webhooks.
	Chores bool
	// Labels choose the drives, and Workers is how many of each label run at once.
	Labels  []string
	Workers int
	Log     *slog.Logger
}

// Handlers holds a function for each kind of job.
type Handlers struct{ workers *river.Workers }

// NewHandlers returns an empty set.
func NewHandlers() Handlers { return Handlers{river.NewWorkers()} }

type worker[T Job] struct {
	river.WorkerDefaults[T]
	do func(context.Context, T) error
}

func (w *worker[T]) Work(ctx context.Context, job *river.Job[T]) error {
	return w.do(context.WithValue(ctx, lastTryKey{}, job.Attempt >= job.MaxAttempts), job.Args)
}

type lastTryKey struct{}

// IsLastTry reports whether the job that has this context will not be retried if it fails.
func IsLastTry(ctx context.Context) bool { return ctx.Value(lastTryKey{}) == true }

func (w *worker[T]) Timeout(job *river.Job[T]) time.Duration {
	switch job.Kind {
	case Drive{}.Kind(), StateCommand{}.Kind():
		return driveLimit
	case CheckBranch{}.Kind(), RunReaders{}.Kind(), CheckReads{}.Kind(), RunAfter{}.Kind(), Restore{}.Kind(), Prune{}.Kind():
		return rolloutLimit
	}
	return choreLimit
}

// Handle sets the function for one kind of job. If it returns an error, the job is retried with growing delays.
func Handle[T Job](h Handlers, do func(context.Context, T) error) {
	river.AddWorker(h.workers, &worker[T]{do: do})
}

// Later returns an error that runs the job again after a delay, without counting as a failure.
func Later(d time.Duration) error { return river.JobSnooze(d) }

// GiveUp returns an error that ends a job without a retry.
func GiveUp(err error) error { return river.JobCancel(err) }

// Queue is one process's end of the queue.
type Queue struct {
	client *river.Client[*sql.Tx]
	works  bool
}

// CheckLabel refuses a label that cannot name a queue.
func CheckLabel(label string) error {
	for part := range strings.SplitSeq(label, "-") {
		if part == "" || len(label) > 40 || strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return diag.Errorf(fmt.Sprintf("Invalid label %q", label), "Use up to 40 lower-case letters and digits, with single dashes between them, such as prod-eu.")
		}
	}
	return nil
}

func queueOf(label string) string { return "runs_" + label }

// Open brings River's tables up to date. No job is worked before Start.
func Open(ctx context.Context, s *store.Store, c Config, h Handlers) (*Queue, error) {
	c.Log = slog.New(&warnings{Handler: c.Log.Handler(), last: map[string]time.Time{}})
	var driver riverdriver.Driver[*sql.Tx] = riversqlite.New(s.DB())
	if s.Postgres() {
		driver = riverdatabasesql.New(s.DB())
	}
	if err := migrate(ctx, s, driver, c.Log); err != nil {
		return nil, fmt.Errorf("preparing the job queue: %w", err)
	}
	queues := map[string]river.QueueConfig{}
	if c.Chores {
		queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: choreSlots}
	}
	for _, label := range c.Labels {
		if err := CheckLabel(label); err != nil {
			return nil, err
		}
		if c.Workers > 0 {
			queues[queueOf(label)] = river.QueueConfig{MaxWorkers: c.Workers}
			queues[stateQueueOf(label)] = stateQueueConfig()
		}
	}
	config := &river.Config{
		Workers: h.workers, Logger: c.Log, MaxAttempts: attempts, JobTimeout: choreLimit, RescueStuckJobsAfter: choreLimit + time.Minute,
		PollOnly: true, FetchCooldown: 20 * time.Millisecond, FetchPollInterval: 200 * time.Millisecond, CompletedJobRetentionPeriod: time.Hour,
	}
	if len(queues) > 0 {
		config.Queues = queues
	}
	client, err := river.NewClient(driver, config)
	return &Queue{client, len(queues) > 0}, err
}

// migrate updates River's tables. River does not lock them, so it waits while another process is migrating.
func migrate(ctx context.Context, s *store.Store, driver riverdriver.Driver[*sql.Tx], log *slog.Logger) error {
	const turn = "migrate jobs"
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: log})
	if err != nil {
		return err
	}
	errBusy := errors.New("another process is migrating")
	_, err = backoff.Retry(ctx, func() (done struct{}, _ error) {
		if state, err := migrator.Validate(ctx, nil); err == nil && state.OK {
			return done, nil
		}
		taken, err := s.TakeTurn(turn, 30*time.Second)
		if err != nil {
			return done, backoff.Permanent(err)
		}
		if !taken {
			return done, errBusy
		}
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return done, backoff.Permanent(errors.Join(err, s.EndTurn(turn)))
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(0))
	return err
}

// Start begins to work jobs.
func (q *Queue) Start(ctx context.Context) error {
	if !q.works {
		return nil
	}
	return q.client.Start(context.WithoutCancel(ctx))
}

// Stop takes no more jobs and waits for those that are running. Once ctx ends, it cancels them and waits for that.
func (q *Queue) Stop(ctx context.Context) error {
	if !q.works || q.client.Stop(ctx) == nil {
		return nil
	}
	return q.client.StopAndCancel(context.WithoutCancel(ctx))
}

// Add queues a chore, in the transaction that s is in, if any.
func (q *Queue) Add(s *store.Store, job Job) error { return q.AddIn(s, job, 0) }

// AddIn queues a chore that starts after a delay.
func (q *Queue) AddIn(s *store.Store, job Job, wait time.Duration) error {
	var o river.InsertOpts
	if wait > 0 {
		o.ScheduledAt = time.Now().Add(wait)
	}
	_, err := q.insert(s, job, &o)
	return err
}

// AddDrive queues a drive for the workers with a label.
func (q *Queue) AddDrive(tx *store.Stack, d store.Drive, label string) error {
	id, err := q.insert(tx.Store, Drive{d.Stack, d.Run, d.Deployment}, &river.InsertOpts{Queue: queueOf(label)})
	if err != nil {
		return err
	}
	return tx.QueueDrive(d, id)
}

func (q *Queue) insert(s *store.Store, job Job, o *river.InsertOpts) (id int64, err error) {
	err = s.Server().Update(func(tx *store.Stack) error {
		result, err := q.client.InsertTx(context.Background(), tx.Tx(), job, o)
		if err == nil {
			id = result.Job.ID
		}
		return err
	})
	return id, err
}

// Pending reports whether a drive that no worker has taken still has a job that will take it soon, in the queue for that label.
// A job that started a while ago and has still not taken its drive must have died with its process.
func (q *Queue) Pending(ctx context.Context, d store.Drive, label string) (bool, error) {
	const grace = 20 * time.Second
	job, err := q.client.JobGet(ctx, d.Job)
	switch {
	case errors.Is(err, river.ErrNotFound):
		return false, nil
	case err != nil:
		return true, err
	case job.Queue != queueOf(label) || job.FinalizedAt != nil || !strings.Contains(string(job.EncodedArgs), d.Run):
		return false, nil
	case job.State == rivertype.JobStateRunning:
		return time.Since(*job.AttemptedAt) < grace, nil
	}
	return time.Until(job.ScheduledAt) < grace, nil
}
