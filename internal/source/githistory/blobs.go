package githistory

import (
	"sync"

	"github.com/terrace/terrace/internal/source"
)

// Blobs serves the files that a History lists, beside any that are put in.
type Blobs struct {
	source.Memory
	History *History
	Asked   map[source.Hash]bool // if set, it notes each file that is read
	Err     error                // git's, which a reader would take for a fault of the files

	turn sync.Mutex // modules are read concurrently, and a history answers one question at a time
}

// Blob implements Blobs.
func (b *Blobs) Blob(h source.Hash) ([]byte, error) {
	b.turn.Lock()
	defer b.turn.Unlock()
	if b.Asked != nil {
		b.Asked[h] = true
	}
	if content, err := b.Memory.Blob(h); err == nil {
		return content, nil
	}
	content, err := b.History.Blob(h)
	if err != nil {
		b.Err = err
	}
	return content, err
}
