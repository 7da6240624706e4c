package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/diag"
)

const (
	defaultTTL = 30 * time.Second
	nowMillis  = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`
	started    = `(extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint`
)

// ErrLeaseLost means that another machine has decided that this process is dead, and has ended its work.
var ErrLeaseLost = errors.New("this process lost its lease on the store, so it cannot write to the store; " +
	"any state that it has is kept on this machine, and the next command here will recover it")

func leaseTTL() (time.Duration, error) {
	text := os.Getenv("TERRACE_LEASE_TTL")
	if text == "" {
		return defaultTTL, nil
	}
	ttl, err := time.ParseDuration(text)
	if err != nil || ttl < 100*time.Millisecond {
		return 0, diag.Errorf("TERRACE_LEASE_TTL is not valid", "Give a duration of at least 100ms, such as 30s.")
	}
	return ttl, nil
}

// heartbeat renews all of a process's leases in one statement. It has its own connection, so other work cannot delay it.
type heartbeat struct {
	db   *sql.DB
	ttl  time.Duration
	ctx  context.Context // ends when the store is closed
	stop func()

	mu     sync.Mutex
	leases map[string]*Lease
}

func newHeartbeat(db *sql.DB, ttl time.Duration, missed func()) *heartbeat {
	db.SetMaxOpenConns(1)
	h := &heartbeat{db: db, ttl: ttl, leases: map[string]*Lease{}}
	h.ctx, h.stop = context.WithCancel(context.Background())
	go func() {
		tick := time.NewTicker(ttl / 6)
		defer tick.Stop()
		for {
			select {
			case <-h.ctx.Done():
				return
			case <-tick.C:
				if h.beat() != nil {
					missed()
				}
			}
		}
	}()
	return h
}

func (h *heartbeat) close() error {
	h.stop()
	return h.db.Close()
}

func (h *heartbeat) keep(l *Lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leases[l.ID], l.renewed = l, time.Now()
}

func (h *heartbeat) drop(l *Lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.leases[l.ID] == l {
		delete(h.leases, l.ID)
	}
}

// lose tells a lease's holder to stop.
func (h *heartbeat) lose(l *Lease) {
	h.drop(l)
	l.losing.Do(func() { close(l.lost) })
}

func (h *heartbeat) beat() error {
	h.mu.Lock()
	ids := slices.Collect(maps.Keys(h.leases))
	h.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(h.ctx, max(h.ttl/3, 2*time.Second))
	defer cancel()
	var renewed string
	err := h.db.QueryRowContext(ctx, `WITH renewed AS (UPDATE leases SET beat = `+nowMillis+` WHERE id = ANY($1) RETURNING id)
		SELECT COALESCE(string_agg(id, ' '), '') FROM renewed`, ids).Scan(&renewed)
	alive := strings.Fields(renewed)

	var lost []*Lease
	h.mu.Lock()
	for _, id := range ids {
		switch l := h.leases[id]; {
		case l == nil:
		case slices.Contains(alive, id):
			l.renewed = time.Now()
		// After such a long outage, any machine that can reach the database has declared this process dead.
		case err == nil || time.Since(l.renewed) > h.ttl+maxOutage:
			lost = append(lost, l)
		}
	}
	h.mu.Unlock()
	for _, l := range lost {
		h.lose(l)
	}
	return err
}

// checkFence fails if the store's lease has been lost. It locks the lease's row until the transaction ends, so a write
// either commits before the lease is declared dead, or does not commit at all.
func (s *Store) checkFence() error {
	if !s.Postgres() {
		return nil
	}
	select {
	case <-s.fence.lost:
		return ErrLeaseLost
	default:
	}
	var id string
	err := s.q.QueryRow(`SELECT id FROM leases WHERE id = $1 FOR KEY SHARE`, s.fence.ID).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		s.pg.lose(s.fence)
		return ErrLeaseLost
	}
	if err != nil {
		return fmt.Errorf("writing to the store: %w", err)
	}
	return nil
}

// expire deletes the leases that were not renewed in time, which makes their holders' writes fail. A database outage does
// not count against a lease, whether the database restarted or this process could not reach it.
func (s *Store) expire() error {
	const overdue = `SELECT id FROM leases WHERE GREATEST(beat, ` + started + `) + ttl < ` + nowMillis
	ids, err := s.texts(overdue)
	if lastOutage := s.pg.lastOutage.Load(); err != nil || len(ids) == 0 || lastOutage != nil && time.Since(*lastOutage) < s.pg.ttl {
		return err
	}
	return s.exec(`DELETE FROM leases WHERE id IN (` + overdue + ` FOR UPDATE SKIP LOCKED)`)
}
