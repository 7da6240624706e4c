package run

import "github.com/terrace/terrace/internal/addr"

// File names a file or link that an apply wrote or deleted. It holds nothing about the content.
type File struct {
	Path    string `json:"path"` // from the stack's folder
	Deleted bool   `json:"deleted"`
	// Delivered means that the change was copied to the user's working tree. If it was not, Reason says why, except on a
	// server.
	Delivered bool   `json:"delivered"`
	Reason    string `json:"reason,omitempty"`
}

// UnitAt is a unit with its name, and its index in its deployment's AllUnits.
type UnitAt struct {
	Unit  *Unit
	Name  addr.Unit
	Index int
}

// Undelivered returns the units whose written files have not yet been copied to the user's working tree: those that were
// applied, and those in which an applying run found no changes. Planning alone delivers nothing.
func (r *Run) Undelivered() (due []UnitAt) {
	for _, d := range r.Deployments {
		for i, u := range d.AllUnits() {
			if u.Plan == nil || u.Preview || u.Delivered || len(u.Plan.Files)+len(u.Written) == 0 {
				continue
			}
			applied := u.Status == Applied || len(u.Written) > 0
			unchanged := u.Status == NoChanges && u.Removal == "" && d.Status.Succeeded() && r.Request.Kind.Applies()
			if applied || unchanged {
				due = append(due, UnitAt{u, addr.Unit{Deployment: d.Name, Component: u.Addr}, i})
			}
		}
	}
	return due
}
