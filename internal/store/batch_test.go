package store

import (
	"strconv"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestALargeBatchKnowsWhatIsStored(t *testing.T) { onBoth(t, testLargeBatch) }

func testLargeBatch(t *testing.T, location string) {
	s := open(t, location, testKey)
	first, second := s.Batch(), s.Batch()
	for i := 0; i < 2*maxSingleLookups; i += 2 {
		if _, err := first.PutBlob([]byte(strconv.Itoa(i))); err != nil {
			t.Fatal(err)
		}
	}
	if err := first.Flush(); err != nil {
		t.Fatal(err)
	}
	for i := range 2 * maxSingleLookups {
		if has, err := second.HasBlob(source.HashOf([]byte(strconv.Itoa(i)))); has != (i%2 == 0) || err != nil {
			t.Fatalf("%d: %t, %v", i, has, err)
		}
	}
}
