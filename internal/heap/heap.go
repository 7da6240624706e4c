// Package heap keeps a process's memory near what it needs while it handles something large, such as a state.
package heap

import "runtime/debug"

// large is far more than a usual state, so that few commands ever pay for a collection.
const large = 16 << 20

// MakeRoom gives the garbage back to the system, if the caller is about to allocate many bytes. The collector
// would wait until there is more garbage than live data, so each earlier copy would still count.
func MakeRoom(bytes int) {
	if bytes >= large {
		debug.FreeOSMemory()
	}
}

// Meter is MakeRoom for work in small pieces, each of which leaves garbage. The zero value is ready for use.
type Meter struct{ bytes int }

// Add counts a piece.
func (m *Meter) Add(bytes int) {
	m.bytes += bytes
	if m.bytes >= large {
		MakeRoom(m.bytes)
		m.bytes = 0
	}
}
