package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/diag"
)

// A process stores a blob, or finds that it is stored, some time before it stores the document that refers to it. So a
// blob that nothing refers to is first only *set aside*: the time is added to its ID. Blob still finds it, but HasBlob
// does not, so whoever needs it from then on stores it again. A later sweep puts it back if something refers to it by
// then, and otherwise deletes it once Grace has passed.

// Grace is how long a blob stays set aside. It is far longer than a process takes to refer to a blob.
const Grace = 48 * time.Hour

type blobRow struct {
	id   []byte
	size int64
}

func (b blobRow) name() string { return string(b.id[:min(len(b.id), sha256.Size)]) }

// setAside returns when the blob was set aside, or the zero time.
func (b blobRow) setAside() time.Time {
	if len(b.id) != sha256.Size+8 {
		return time.Time{}
	}
	return time.Unix(int64(binary.BigEndian.Uint64(b.id[sha256.Size:])), 0)
}

func asideID(name string, at time.Time) []byte {
	return binary.BigEndian.AppendUint64([]byte(name), uint64(at.Unix()))
}

// sweep deletes the blobs that are not in use, and adds their sizes to pruned. A dry run counts as if some runs were gone.
func (s *Store) sweep(ctx context.Context, o Retention, gone []expiredRun, pruned *Pruned) (err error) {
	alone := o.Reclaim && s.excludeOthers()
	if alone {
		defer func() { err = errors.Join(err, s.using.Unlock(), s.using.RLock()) }()
		leases, err := s.localLeases() // a dead process may have left work that refers to blobs
		alone = err == nil && len(leases) == 0
	}
	var (
		stored []blobRow
		used   map[string]bool
		began  = time.Now()
	)
	err = s.snapshot(ctx, func(then *Store) (err error) {
		stored, err = collect(then, func(rows *sql.Rows) (b blobRow, err error) {
			err = rows.Scan(&b.id, &b.size)
			return b, err
		}, `SELECT id, LENGTH(sealed) FROM blobs ORDER BY id`)
		if err == nil {
			used, err = then.usedBlobs(ctx, stored, gone)
		}
		return err
	})
	if err != nil {
		return err
	}
	var changes []func(*Store) error
	kept := map[string]bool{} // by name; a part comes after its head
	for _, b := range stored {
		since := b.setAside()
		expired := alone || !since.IsZero() && began.Sub(since) > Grace
		if b.isPart() {
			expired = !kept[b.name()] && (alone || began.Sub(b.written()) > Grace)
		} else if !expired {
			kept[b.name()] = true
		}
		switch {
		case used[b.name()] && since.IsZero():
		case used[b.name()]:
			changes = append(changes, b.putBack)
		case expired:
			pruned.Freed += b.size
			changes = append(changes, b.delete)
		case since.IsZero() && !b.isPart():
			pruned.Pending += b.size
			changes = append(changes, b.putAside)
		default:
			pruned.Pending += b.size
		}
	}
	if o.DryRun {
		return nil
	}
	err = s.changeBlobs(ctx, changes)
	if err != nil || !alone || pruned.Freed == 0 {
		return err
	}
	return s.shrink()
}

// changeBlobs makes changes in short transactions, so that other writers get their turn.
func (s *Store) changeBlobs(ctx context.Context, changes []func(*Store) error) error {
	size := pruneBatch
	if s.Postgres() {
		size = 1 // a transaction that holds several blobs could deadlock with insertBlobs
	}
	for batch := range slices.Chunk(changes, size) {
		err := s.Update(func(tx *Store) error {
			for _, change := range batch {
				if err := change(tx); err != nil {
					return err
				}
			}
			return nil
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (b blobRow) delete(tx *Store) error { return tx.exec(`DELETE FROM blobs WHERE id = $1`, b.id) }

func (b blobRow) putAside(tx *Store) error {
	return tx.exec(`UPDATE blobs SET id = $2 WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM blobs WHERE id = $2)`, b.id, asideID(b.name(), time.Now()))
}

func (b blobRow) putBack(tx *Store) error {
	err := tx.exec(`INSERT INTO blobs (id, sealed) SELECT $2, sealed FROM blobs WHERE id = $1 ON CONFLICT DO NOTHING`, b.id, []byte(b.name()))
	if err != nil {
		return err
	}
	return b.delete(tx)
}

// excludeOthers reports whether no other process has a SQLite store open. If so, none can open it until s.using is unlocked.
func (s *Store) excludeOthers() bool {
	if s.Postgres() {
		return false
	}
	opening := flock.New(filepath.Join(s.dir, openLock))
	if locked, _ := opening.TryLock(); !locked {
		return false
	}
	defer func() { _ = opening.Unlock() }()
	return s.requireAlone() == nil
}

// shrink gives a SQLite database's free pages back to the file system.
func (s *Store) shrink() error {
	for _, statement := range []string{`VACUUM`, `PRAGMA wal_checkpoint(TRUNCATE)`} {
		if _, err := s.db.Exec(statement); err != nil {
			return diag.Errorf("Cannot shrink the store's file",
				"%v. The store is pruned, and reuses the space. To shrink it takes as much free space as it still needs.", err)
		}
	}
	return nil
}
