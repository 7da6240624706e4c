package statefile

import (
	"cmp"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// Version describes one version of a unit's state. Versions are never changed or deleted.
type Version struct {
	Version   int         `json:"-"` // from 1; 0 means that there is no state
	Content   source.Hash `json:"content"`
	Lineage   string      `json:"lineage"`
	Serial    uint64      `json:"serial"`
	Resources int         `json:"resources"` // managed instances
	At        time.Time   `json:"at"`
	By        string      `json:"by"`
	Run       string      `json:"run,omitempty"`
	Note      string      `json:"note,omitempty"`
	// Encrypted means that OpenTofu has encrypted it, so that its resources cannot be counted.
	Encrypted bool `json:"encrypted,omitempty"`
	// From is the hash of the file that was pushed to make it.
	From source.Hash `json:"from,omitempty"`
	// Imported is its ID in the service that it was imported from.
	Imported string `json:"imported,omitempty"`
	// Spool is the ID of the spool that it came from, so that it is stored only once.
	Spool string `json:"spool,omitempty"`
	// Location is set on a copy of state that lives in a backend.
	Location string `json:"location,omitempty"`
	// Stub means that it came from a deployment's record, which has only a state's outputs.
	Stub bool `json:"stub,omitempty"`
	// Unsure means that an apply was under way on another machine, so that there may be more resources.
	Unsure bool `json:"unsure,omitempty"`
	// Aside marks a version that was saved but never became the current state, for example because it arrived late.
	Aside bool `json:"aside,omitempty"`
}

// FoundInBackend is the note of a version that Terrace copied from a backend, and did not write.
const FoundInBackend = "found in the backend"

// Describe returns v with the current time, and with the details that come from the state itself.
func Describe(v Version, state File) Version {
	return Outline{Lineage: state.Lineage, Serial: state.Serial, Managed: state.Managed(), Encrypted: state.Encrypted}.Describe(v)
}

// Place names a state's location for a message. The empty location is the store.
func Place(location string) string { return cmp.Or(location, "the store") }

// NotCurrent says what to do about a version that was saved but is not the unit's current state. One that arrived late must
// not simply be restored, whatever its serial: that would lose what has been applied since.
func NotCurrent(u addr.Unit, v Version) diag.Diagnostic {
	if v.Location == "" {
		return diag.Errorf("A state version of "+u.String()+" was saved but is not the current state",
			"It arrived too late to be used, or it is damaged. Import or delete any resource that only this version has. Read it with:\n  terrace state pull --version %d %s",
			v.Version, addr.Flags(u))
	}
	return diag.Errorf("The newest state of "+u.String()+" did not reach its backend",
		"Terrace has kept it as version %[1]d. Put it in place with:\n  terrace state restore %[1]d %[2]s", v.Version, addr.Flags(u))
}
