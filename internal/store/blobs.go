package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/terrace/terrace/internal/source"
)

const insertBlob = `INSERT INTO blobs (id, sealed) VALUES ($1, $2) ON CONFLICT DO NOTHING`

// HasBlob reports whether the content is stored, so that there is no need to put it. It is false for content that is set aside.
func (s *Store) HasBlob(h source.Hash) (bool, error) {
	var has bool
	err := s.q.QueryRow(`SELECT EXISTS (SELECT 1 FROM blobs WHERE id = $1)`, s.cipher.name(string(h))).Scan(&has)
	return has, err
}

// PutBlob stores content once, however often it is put.
func (s *Store) PutBlob(content []byte) (source.Hash, error) {
	b := s.Batch()
	h, err := b.PutBlob(content)
	if err != nil {
		return "", err
	}
	return h, b.Flush()
}

// Blob returns stored content. The empty hash stands for no content.
func (s *Store) Blob(h source.Hash) ([]byte, error) {
	if h == "" {
		return nil, nil
	}
	name := s.cipher.name(string(h))
	// The range includes content that is set aside, whose ID is longer.
	sealed, err := s.blobRow(`SELECT sealed FROM blobs WHERE id >= $1 AND id < $2 ORDER BY id LIMIT 1`, name, append(slices.Clip(name), afterName))
	if err != nil {
		return nil, err
	}
	content, err := s.cipher.open(string(h), sealed)
	var parts head
	if err != nil && s.cipher.openJSON(headKind(h), sealed, &parts) == nil {
		return s.joinParts(h, parts)
	}
	return content, err
}

func (s *Store) blobRow(query string, args ...any) (sealed []byte, _ error) {
	err := s.q.QueryRow(query, args...).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("the store is %w that it refers to; restore it from a backup", source.ErrMissingBlob)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	return sealed, nil
}

// sealBlob returns what content's own row holds.
func (s *Store) sealBlob(h source.Hash, content []byte) ([]byte, error) {
	if len(content) > maxWhole {
		return s.putParts(h, content)
	}
	return s.cipher.seal(string(h), content)
}

// Batch puts many blobs in few transactions. They are safely stored only after Flush.
type Batch struct {
	store   *Store
	mu      sync.Mutex
	pending map[source.Hash][]byte
	size    int
	asked   atomic.Int64
	// few and many list the stored blobs, up to fewListed and maxListed.
	few, many func() (map[string]bool, error)
}

const batchBytes = 16 << 20

// Batch starts a batch.
func (s *Store) Batch() *Batch {
	list := func(limit int) func() (map[string]bool, error) {
		return sync.OnceValues(func() (map[string]bool, error) { return s.blobNames(limit) })
	}
	return &Batch{store: s, pending: map[source.Hash][]byte{}, few: list(fewListed), many: list(maxListed)}
}

// After maxSingleLookups calls of HasBlob, a batch loads up to maxListed blob names at once. Otherwise a large repository
// would cost one query for each file. A shorter list is quick to load, and so is tried sooner.
const (
	fewLookups       = 50
	fewListed        = 5000
	maxSingleLookups = 2000
	maxListed        = 500_000
)

func (s *Store) blobNames(limit int) (map[string]bool, error) {
	names, err := collect(s, func(rows *sql.Rows) (name []byte, err error) {
		err = rows.Scan(&name)
		return name, err
	}, `SELECT id FROM blobs LIMIT $1`, limit)
	held := make(map[string]bool, len(names))
	for _, name := range names {
		held[string(name)] = true
	}
	return held, err
}

// HasBlob reports whether the content is stored already.
func (b *Batch) HasBlob(h source.Hash) (bool, error) {
	asked, list, limit := b.asked.Add(1), b.few, fewListed
	if asked > maxSingleLookups {
		list, limit = b.many, maxListed
	}
	if asked > fewLookups {
		held, err := list()
		has := held[string(b.store.cipher.name(string(h)))]
		if has || err != nil || len(held) < limit {
			return has, err
		}
	}
	return b.store.HasBlob(h)
}

// Blob returns content that was put or stored.
func (b *Batch) Blob(h source.Hash) ([]byte, error) {
	if err := b.Flush(); err != nil {
		return nil, err
	}
	return b.store.Blob(h)
}

// PutBlob adds content to the batch.
func (b *Batch) PutBlob(content []byte) (source.Hash, error) {
	h := source.HashOf(content)
	if has, err := b.HasBlob(h); has || err != nil {
		return h, err
	}
	sealed, err := b.store.sealBlob(h, content)
	if err != nil {
		return "", err
	}
	b.mu.Lock()
	b.pending[h] = sealed
	b.size += len(sealed)
	full := b.size > batchBytes
	b.mu.Unlock()
	if full {
		return h, b.Flush()
	}
	return h, nil
}

// Flush stores what was put.
func (b *Batch) Flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pending) == 0 {
		return nil
	}
	err := b.store.insertBlobs(b.pending)
	if err == nil {
		clear(b.pending)
		b.size = 0
	}
	return err
}

func (s *Store) insertBlobs(blobs map[source.Hash][]byte) error {
	var ids, contents [][]byte
	for h, sealed := range blobs {
		ids, contents = append(ids, s.cipher.name(string(h))), append(contents, sealed)
	}
	return s.insertRows(ids, contents)
}

func (s *Store) insertRows(ids, contents [][]byte) error {
	if !s.Postgres() {
		return s.Update(func(tx *Store) error {
			for i := range ids {
				if err := tx.exec(insertBlob, ids[i], contents[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	// Insert in a fixed order and outside any transaction. Otherwise two processes that store the same blobs could deadlock.
	q := s.root().q
	return q.retryInOutage(func() error {
		_, err := q.Exec(`INSERT INTO blobs (id, sealed) SELECT * FROM unnest($1::bytea[], $2::bytea[]) ORDER BY 1 ON CONFLICT DO NOTHING`, ids, contents)
		if err != nil {
			return fmt.Errorf("writing to the store: %w", err)
		}
		return nil
	})
}
