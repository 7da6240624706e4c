package store

import (
	"fmt"
	"sync"
	"testing"
)

func TestReadsSucceedWhileTheirStatementsAreEvicted(t *testing.T) {
	k := open(t, kinds["sqlite"](t), testKey)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for want := range int64(2 * maxPrepared) {
				if got, err := k.number(fmt.Sprint("SELECT ", want)); got != want || err != nil {
					t.Errorf("got %d, %v; want %d", got, err, want)
				}
			}
		})
	}
	readers.Wait()
}
