package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// repeatAfter is how seldom the same message is logged. River repeats one at every poll while the database is down.
const repeatAfter = 30 * time.Second

// warnings is a log handler for River. It passes only warnings and errors, and drops repeats that are not about one job.
type warnings struct {
	slog.Handler
	mu   sync.Mutex
	last map[string]time.Time // by message
}

func (w *warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}

func (w *warnings) Handle(ctx context.Context, r slog.Record) error {
	ofOneJob := false
	r.Attrs(func(a slog.Attr) bool { ofOneJob = a.Key == "job_id"; return !ofOneJob })
	if !ofOneJob && !w.due(r) {
		return nil
	}
	return w.Handler.Handle(ctx, r)
}

func (w *warnings) due(r slog.Record) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Time.Sub(w.last[r.Message]) < repeatAfter {
		return false
	}
	w.last[r.Message] = r.Time
	return true
}
