package githistory

import (
	"sync"

	"github.com/terrace/terrace/internal/source"
)

// Blobs implements source.Blobs for the files that a History lists. Content that is put into it is kept in memory.
type Blobs struct {
	source.Memory
	History *History
	Asked   map[source.Hash]bool // if not nil, records each file that is read
	Err     error                // git's last error, which a parser would otherwise report as a problem in the configuration

	mu sync.Mutex // modules are read concurrently, but a History is not safe for concurrent use
}

// Blob implements source.Blobs.
func (b *Blobs) Blob(h source.Hash) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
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
