package run

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// Modules are the remote modules that a unit was planned with.
type Modules struct {
	// Contents has the hash of each module as it was downloaded, keyed by the module call.
	Contents map[string]source.Hash `json:"contents,omitempty"`
	// Files names a snapshot of them all. It is "" where only Contents is kept, as in a backend's record.
	Files source.Hash `json:"files,omitempty"`
	// Unskippable says why they keep --changed from skipping the unit; "" if they do not.
	Unskippable string `json:"unskippable,omitempty"`
	// Opaque means that they may run a program, such as git, or read files that they do not name.
	Opaque bool `json:"opaque,omitempty"`
}

// IsZero reports whether there are none.
func (m Modules) IsZero() bool { return len(m.Contents) == 0 }

// ChangedSince names a module call that both have, but whose downloaded content differs. It returns "" if there is none.
func (m Modules) ChangedSince(earlier Modules) string {
	for _, call := range slices.Sorted(maps.Keys(m.Contents)) {
		if was, had := earlier.Contents[call]; had && was != m.Contents[call] {
			address, _, _ := strings.Cut(call, " ")
			return address
		}
	}
	return ""
}
