// Package isolate runs a repository's code in a child process of the same binary, which is killed at a limit.
// Go can neither stop a goroutine nor recover from a full stack or heap, so nothing less keeps a server alive.
package isolate

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/terrace/terrace/internal/source"
)

// Limits are what one job may take.
type Limits struct {
	Time   time.Duration
	Memory int64 // in bytes
}

// A job first gets sharedMemory, beside other such jobs. One that needs more starts again with its task's
// whole limit, and only one of those runs at a time. That bounds what all jobs take together.
const (
	sharedMemory = 256 << 20
	sharedJobs   = 8
)

var (
	sharedTurns = make(chan struct{}, sharedJobs)
	largeTurn   = make(chan struct{}, 1)
)

// Task is one kind of evaluation. In and Out cross a pipe as gob, so only their exported fields arrive.
// Its package calls Serve from init, so that every binary that can run the task, a test's too, can also serve it.
type Task[In, Out any] struct {
	Name   string
	Limits Limits
	// Do runs in the child process, one job after another. It must have no effects, since a job may be started again.
	Do func(*Job, In) Out
}

// Run does one job, which can read tree; that may be nil. Past a limit, the error is a *Stopped.
// The time that a job waits for its turn does not count.
func (t *Task[In, Out]) Run(ctx context.Context, tree *source.Tree, in In) (Out, error) {
	if isChild { // the limits of the job in hand hold for this one too
		return t.Do(&Job{tree: tree}, in), nil
	}
	whole := t.limits()
	first := Limits{Time: whole.Time, Memory: min(whole.Memory, sharedMemory)}
	out, err := t.attempt(ctx, sharedTurns, first, tree, in)
	if stoppedBy(err, Crash) { // a process that was kept may have been killed meanwhile
		Close()
		out, err = t.attempt(ctx, sharedTurns, first, tree, in)
	}
	if stoppedBy(err, Memory) && first != whole {
		return t.attempt(ctx, largeTurn, whole, tree, in)
	}
	return out, err
}

func stoppedBy(err error, cause Cause) bool {
	stopped, ok := errors.AsType[*Stopped](err)
	return ok && stopped.Cause == cause
}

func (t *Task[In, Out]) attempt(ctx context.Context, turns chan struct{}, limits Limits, tree *source.Tree, in In) (Out, error) {
	var none Out
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	p, err := take(kind{t.Name, limits.Memory})
	if err != nil {
		return none, err
	}
	return converse[In, Out](ctx, p, limits, tree, in)
}

var lowered atomic.Pointer[Limits]

// Lower caps the limits of every task, so that a test reaches them soon. A zero field caps nothing.
func Lower(to Limits) (restore func()) {
	before := lowered.Swap(&to)
	return func() { lowered.Store(before) }
}

func (t *Task[In, Out]) limits() Limits {
	limits, most := t.Limits, lowered.Load()
	if most != nil && most.Time > 0 {
		limits.Time = min(limits.Time, most.Time)
	}
	if most != nil && most.Memory > 0 {
		limits.Memory = min(limits.Memory, most.Memory)
	}
	return limits
}
