package recovery

import (
	"context"
	"errors"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Lock locks deployments for this process's lease, waiting up to LockTimeout for another holder. It needs Options.Own.
func (rv *Recoverer) Lock(ctx context.Context, kind store.LockKind, purpose string, names ...string) error {
	deadline := run.Now().Add(rv.opts.LockTimeout)
	for {
		// The holder may have died since this command began.
		if err := rv.Recover(ctx); err != nil {
			return err
		}
		var locked *store.LockedError
		if err := rv.store.Lock(rv.opts.Own.Lease, kind, purpose+" ("+rv.opts.By+")", names...); !errors.As(err, &locked) {
			return err
		}
		if !run.Now().Before(deadline) {
			return diag.Errorf(locked.Error(), "That command is still running. Wait for it, as with --lock-timeout 10m, or stop a run with terrace cancel.")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// lockPoll is how often Lock tries again.
const lockPoll = 300 * time.Millisecond
