package store

import (
	"fmt"
	"time"
)

// txSlot is a permit to have one transaction open; a store has a fixed number of them. With PostgreSQL, each transaction
// writes a new number, its receipt, into its slot's row. If the connection is lost during the commit, that row shows whether
// the commit took effect.
type txSlot struct {
	name    string
	receipt int64
}

const receiptPrefix = "commit "

func newSlots(owner string, n int) chan *txSlot {
	slots := make(chan *txSlot, n)
	for i := range n {
		slots <- &txSlot{name: fmt.Sprint(receiptPrefix, owner, " ", i)}
	}
	return slots
}

// startReceipts is called once the tables exist. It clears the rows of processes that are long gone.
func (s *Store) startReceipts() error {
	s.pg.receipts = true
	return s.exec(`DELETE FROM turns WHERE name IN (SELECT name FROM turns WHERE name LIKE $1 AND until < $2 FOR UPDATE SKIP LOCKED)`,
		receiptPrefix+"%", time.Now().Add(-24*time.Hour).UnixMicro())
}

func (s *Store) writeReceipt() error {
	if !s.Postgres() || !s.pg.receipts {
		return nil
	}
	slot := s.q.tx.slot
	slot.receipt = max(slot.receipt+1, time.Now().UnixMicro())
	_, err := s.q.Exec(`INSERT INTO turns (name, until) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET until = $2 RETURNING `+setIdleTimeout, slot.name, slot.receipt)
	if err != nil {
		return fmt.Errorf("writing to the store: %w", err)
	}
	return nil
}

// resolveCommit waits for the database to come back, and finds out whether a commit that failed with cause took effect.
func (s *Store) resolveCommit(slot *txSlot, cause error) error {
	var stored int64
	// Unlike a read, a write waits until the database has ended the transaction too.
	ask := func() error {
		return s.db.QueryRow(`INSERT INTO turns (name, until) VALUES ($1, 0)
			ON CONFLICT (name) DO UPDATE SET until = turns.until RETURNING until`, slot.name).Scan(&stored)
	}
	switch {
	case !s.pg.receipts || s.q.retryInOutage(ask) != nil:
		return fmt.Errorf("%w: %w", ErrUnknownCommit, cause)
	case stored != slot.receipt:
		return fmt.Errorf("%w: %w", ErrRolledBack, cause)
	}
	return nil
}
