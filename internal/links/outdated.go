package links

import (
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/format"
)

// State is a stack's state, as it is after the stack has run.
type State struct {
	Dir      string
	Location string // "" for a state in the store
	File     *change.StateFile
}

// Outdated returns the folder of an upstream whose outputs a reader's state has read, and that are no longer the same; else "".
// It goes by what the engine really read, so it also finds the links that the configuration does not show.
func Outdated(reader *change.StateFile, upstreams []State) (string, error) {
	reads, err := reader.RemoteReads()
	for _, read := range reads {
		wanted := parseLocation(format.LocateRead(read))
		for _, upstream := range upstreams {
			if upstream.File == reader { // a module may read its own earlier outputs on purpose
				continue
			}
			if owned := parseLocation(upstream.Location); wanted.named && owned.named && owned.mayBe(wanted) && !read.IsCurrent(upstream.File) {
				return upstream.Dir, nil
			}
		}
	}
	return "", err
}
