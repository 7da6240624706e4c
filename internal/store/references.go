package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/terrace/terrace/internal/source"
)

// This file finds the blobs that are in use. It takes anything that looks like a hash, in any document or in any blob
// that is in use, for a reference. So a new field cannot be forgotten, and a mistake only keeps too much.

// These queries give the cipher's kind, a run's ID or "", and the sealed value of every document that may refer to a blob.
var (
	recordQueries = []string{
		`SELECT 'deployment', '', sealed FROM deployments`,
		`SELECT 'unit', '', sealed FROM units`,
		`SELECT kind, '', sealed FROM entries`,
	}
	documentQueries = append([]string{
		`SELECT 'run', id, sealed FROM runs`,
		`SELECT 'state', '', sealed FROM states`,
		`SELECT 'published', '', sealed FROM stacks WHERE sealed IS NOT NULL`,
		`SELECT 'activity', '', sealed FROM drives WHERE sealed IS NOT NULL`,
		`SELECT 'event', '', sealed FROM events`,
	}, recordQueries...)
)

func (s *Store) eachDocument(queries []string, visit func(runID string, doc []byte)) error {
	for _, query := range queries {
		_, err := collect(s, func(rows *sql.Rows) (none struct{}, err error) {
			var (
				kind, runID string
				sealed      []byte
			)
			if err := rows.Scan(&kind, &runID, &sealed); err != nil {
				return none, err
			}
			doc, err := s.cipher.open(kind, sealed)
			if err == nil {
				visit(runID, doc)
			}
			return none, err
		}, query)
		if err != nil {
			return err
		}
	}
	return nil
}

// usedBlobs returns the names of the stored blobs that are in use, or would be without some runs. Call it on a snapshot.
func (s *Store) usedBlobs(ctx context.Context, stored []blobRow, without []expiredRun) (map[string]bool, error) {
	exists, used, seen := map[string]bool{}, map[string]bool{}, map[source.Hash]bool{}
	for _, row := range stored {
		exists[row.name()] = exists[row.name()] || !row.isPart()
	}
	var unread []source.Hash
	note := func(h source.Hash) {
		if seen[h] {
			return
		}
		seen[h] = true
		if name := string(s.cipher.name(string(h))); exists[name] {
			used[name] = true
			unread = append(unread, h)
		}
	}
	skipped := map[string]bool{}
	for _, r := range without {
		skipped[r.Run] = true
		for _, h := range r.sources {
			note(h)
		}
	}
	err := s.eachDocument(documentQueries, func(runID string, doc []byte) {
		if !skipped[runID] {
			eachHash(doc, note)
		}
	})
	for err == nil && len(unread) > 0 {
		h := unread[0]
		unread = unread[1:]
		content, failure := s.Blob(h)
		eachHash(content, note)
		err = errors.Join(failure, ctx.Err())
	}
	return used, err
}

// eachHash finds the runs of hex digits that are as long as a hash.
func eachHash(text []byte, visit func(source.Hash)) {
	const length = 64
	digits := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && ('0' <= text[i] && text[i] <= '9' || 'a' <= text[i] && text[i] <= 'f') {
			digits++
			continue
		}
		if digits == length {
			visit(source.Hash(text[i-length : i]))
		}
		digits = 0
	}
}
