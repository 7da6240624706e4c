package console

import (
	"time"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

// Progress receives the events of a run, from a pipeline or from a server, and shows them as live lines.
type Progress struct {
	*report.Live
	// OnChange, if set, is also called after each change of the run. Set it before the run is driven.
	OnChange func(*run.Run)
	// Started is when the command began.
	Started time.Time
	// Timings has the steps passed to StepDone. Read it once the run has stopped.
	Timings []report.Timing
}

// Changed shows a run's new status.
func (p *Progress) Changed(r *run.Run) {
	p.Live.Changed(r)
	if p.OnChange != nil {
		p.OnChange(r)
	}
}

// StepDone records how long a step took. It may be called concurrently.
func (p *Progress) StepDone(step run.Step, started time.Time, took time.Duration) {
	p.Above(func() { // holds the lock of the live lines
		p.Timings = append(p.Timings, report.Timing{Step: step, StartedAt: started, Seconds: took.Seconds()})
	})
}
