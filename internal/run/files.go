package run

import "github.com/terrace/terrace/internal/addr"

// File names a file or link that an apply wrote or deleted. It tells nothing of the content.
type File struct {
	Path    string `json:"path"` // from the stack's folder
	Deleted bool   `json:"deleted"`
	// Delivered means that the user's tree shows it. If not, Reason says why; a server gives none.
	Delivered bool   `json:"delivered"`
	Reason    string `json:"reason,omitempty"`
}

// UnitAt is a unit with its name, and its place among its deployment's AllUnits.
type UnitAt struct {
	Unit  *Unit
	Name  addr.Unit
	Index int
}

// Undelivered returns the units whose written files have yet to go into the user's tree: those whose apply has run,
// and those that an applying run has left as they are. Planning alone delivers nothing.
func (r *Run) Undelivered() (due []UnitAt) {
	for _, d := range r.Deployments {
		for i, u := range d.AllUnits() {
			if u.Plan == nil || u.Preview || u.Delivered || len(u.Plan.Files)+len(u.Written) == 0 {
				continue
			}
			applied := u.Status == Applied || len(u.Written) > 0
			unchanged := u.Status == NoChanges && u.Removal == "" && d.Status.Settled() && r.Request.Kind.Applies()
			if applied || unchanged {
				due = append(due, UnitAt{u, addr.Unit{Deployment: d.Name, Component: u.Addr}, i})
			}
		}
	}
	return due
}
