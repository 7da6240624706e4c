package store

import (
	"bytes"
	"encoding/binary"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/source"
)

// ageParts makes it seem that all parts were written longer ago than Grace. They can no longer be read then.
func ageParts(t *testing.T, k *Stack) {
	ids, err := k.blobNames(maxListed)
	check(t, err)
	for id := range ids {
		if old := []byte(id); (blobRow{id: old}).isPart() {
			binary.BigEndian.PutUint64(old[partIDSize-8-writingSize:], uint64(time.Now().Add(-Grace-time.Minute).Unix()))
			check(t, k.exec(`UPDATE blobs SET id = $2 WHERE id = $1`, []byte(id), old))
		}
	}
}

func TestLargeContentIsKeptAndFreedWhole(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		k := open(t, location, testKey)
		const refs Collection[source.Hash] = "reference"
		inner := newBlob(t, k)
		content := append(bytes.Repeat([]byte("large text "), maxWhole/11+1), inner...)
		wantRows := func(want int) {
			t.Helper()
			if ids, err := k.blobNames(maxListed); err != nil || len(ids) != want {
				t.Fatalf("there are %d rows, want %d: %v", len(ids), want, err)
			}
		}
		h, err := k.PutBlob(content)
		check(t, err)
		const parts = 5
		wantRows(2 + parts)

		// It is set aside with its parts, and then needed after all.
		prune(t, k, Retention{})
		check(t, refs.Put(k, "", h))
		passGrace(t, k)
		prune(t, k, Retention{})
		if got, err := k.Blob(h); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("%d bytes came back, of %d: %v", len(got), len(content), err)
		}
		wantBlobs(t, k, true, inner)

		check(t, refs.Delete(k, ""))
		prune(t, k, Retention{})
		passGrace(t, k)
		prune(t, k, Retention{})
		wantRows(parts) // for all that a sweep knows, their head is about to be written
		ageParts(t, k)
		prune(t, k, Retention{})
		wantRows(0)
	})
}
