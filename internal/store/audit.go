package store

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/terrace/terrace/internal/run"
)

// Record appends to the audit record.
func (k *Stack) Record(events ...run.Event) error {
	for _, e := range events {
		if err := put(k.Store, "event", e, `INSERT INTO events (stack, at, sealed) VALUES ($1, $2, $3)`, k.ID, e.At.UnixMicro()); err != nil {
			return err
		}
	}
	return nil
}

// Events returns the audit record between two times, oldest first. A zero until means no end.
func (k *Stack) Events(since, until time.Time) ([]run.Event, error) {
	return documents[run.Event](k.Store, "event",
		`SELECT sealed FROM events WHERE stack = $1 AND at >= $2 AND ($4 OR at <= $3) ORDER BY at, seq`,
		k.ID, since.UnixMicro(), until.UnixMicro(), until.IsZero())
}

// Entry is an event with its position in the audit record of the whole store.
type Entry struct {
	Seq     int64  `json:"seq"`
	Stack   string `json:"stack,omitempty"`
	StackID string `json:"-"`
	run.Event
}

// EventQuery filters the events of all stacks. A field with its zero value filters nothing.
type EventQuery struct {
	Stacks       []string // IDs
	Since, Until time.Time
	Before       int64 // a Seq
	Limit        int   // required
}

// ListEvents returns events, newest first.
func (s *Store) ListEvents(q EventQuery) ([]Entry, error) {
	var c conditions
	c.in("e.stack", q.Stacks)
	if !q.Since.IsZero() {
		c.add("e.at >= %s", q.Since.UnixMicro())
	}
	if !q.Until.IsZero() {
		c.add("e.at <= %s", q.Until.UnixMicro())
	}
	if q.Before > 0 {
		c.add("e.seq < %s", q.Before)
	}
	return collect(s, func(rows *sql.Rows) (e Entry, err error) {
		var sealed []byte
		err = rows.Scan(&e.Seq, &e.StackID, &e.Stack, &sealed)
		if err == nil {
			err = s.cipher.openJSON("event", sealed, &e.Event)
		}
		return e, err
	}, fmt.Sprintf(`SELECT e.seq, e.stack, COALESCE((SELECT name FROM stacks WHERE id = e.stack), ''), e.sealed FROM events e%s ORDER BY e.seq DESC LIMIT %d`,
		c.where(), q.Limit), c.args...)
}
