package run

import (
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
)

// FailedCheck is an assertion of a check block that does not hold in a unit. Its JSON is also a promise to users.
type FailedCheck struct {
	Component addr.Component `json:"component"`
	change.FailedCheck
}

// FailedChecks returns the failed checks of the deployment's latest plans and applies. As with the engine, they do not stop
// a run.
func (d *Deployment) FailedChecks() (all []FailedCheck) {
	for _, u := range d.Units {
		for _, c := range u.FailedChecks {
			all = append(all, FailedCheck{u.Addr, c})
		}
	}
	return all
}

// CountFailedChecks counts the check blocks that fail, however many assertions each has.
func CountFailedChecks(deployments ...*Deployment) (n int) {
	for _, d := range deployments {
		for _, u := range d.Units {
			n += u.CountFailedChecks()
		}
	}
	return n
}

// CountFailedChecks counts the unit's check blocks that fail.
func (u *Unit) CountFailedChecks() int {
	return len(slices.CompactFunc(slices.Clone(u.FailedChecks), func(a, b change.FailedCheck) bool { return a.Address == b.Address }))
}
