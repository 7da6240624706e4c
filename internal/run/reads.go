package run

import (
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
)

// Read says that an engine has read a workspace of its own server, with terraform_remote_state or tfe_outputs.
// The server notes it as it answers, so it does not depend on what the configuration shows. Its JSON is stored.
type Read struct {
	// By is the component whose engine read it, and Step tells that engine's step from the component's others.
	By   addr.Component `json:"by"`
	Step string         `json:"step"`
	At   time.Time      `json:"at"`

	// Workspace is the name that was read. It stands for a unit of the stack with the ID in Stack.
	Workspace string    `json:"workspace"`
	Stack     string    `json:"stack"`
	Unit      addr.Unit `json:"unit"`
	// State and Version are those of the workspace's state at that time. Both are zero if it had none.
	State   source.Hash `json:"state,omitempty"`
	Version int         `json:"version,omitempty"`
}

// Same reports whether two reads are of one workspace, by one component.
func (r Read) Same(other Read) bool {
	return r.By == other.By && r.Stack == other.Stack && r.Unit == other.Unit
}

// NoteRead records a read, and returns the one that counts. That is the first of the component's latest plan, since a
// step asks several times, and an apply has the values that its plan read.
func (d *Deployment) NoteRead(read Read, planning bool) Read {
	i := slices.IndexFunc(d.Reads, read.Same)
	switch {
	case i < 0:
		d.Reads = append(d.Reads, read)
	case planning && d.Reads[i].Step != read.Step:
		d.Reads[i] = read
	default:
		return d.Reads[i]
	}
	return read
}

// NoteRefusal records that a step of a component was refused a workspace.
func (d *Deployment) NoteRefusal(by addr.Component, step string) {
	if d.Refused == nil {
		d.Refused = map[addr.Component]string{}
	}
	d.Refused[by] = step
}
