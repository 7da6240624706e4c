package history

import (
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/store"
)

// Occupied returns the units that may still have resources.
func Occupied(k *store.Stack) ([]addr.Unit, error) {
	return OccupiedWhere(k, func(addr.Unit) bool { return true })
}

// OccupiedWhere lists the units whose state has resources.
func OccupiedWhere(k *store.Stack, match func(addr.Unit) bool) ([]addr.Unit, error) {
	units, err := k.Units()
	if err != nil {
		return nil, err
	}
	return OccupiedAmong(k, units, match)
}

func OccupiedAmong(k *store.Stack, units []addr.Unit, match func(addr.Unit) bool) ([]addr.Unit, error) {
	var found []addr.Unit
	for _, u := range units {
		if !match(u) {
			continue
		}
		state, err := k.CurrentState(u)
		if err != nil {
			return nil, err
		}
		holds := state.Resources > 0
		if state.Encrypted || state.Unsure {
			rec, err := k.Unit(u)
			if err != nil {
				return nil, err
			}
			holds = rec.Snapshot != ""
		}
		if holds {
			found = append(found, u)
		}
	}
	return found, nil
}

func OrphanedDeployment(name string) diag.Diagnostic {
	return diag.Errorf("Deployment "+name+" has resources, but is no longer in the files",
		"Nothing is planned until they have a home. Put it back, or:\n"+
			"  destroy them:  terrace destroy -d %[1]s\n"+
			"  rename it:     terrace state rename %[1]s NEW_NAME", name)
}

func OrphanedUnit(u addr.Unit) diag.Diagnostic {
	return diag.Errorf(fmt.Sprintf("Component %s has resources in %s, but is no longer in the files", u.Component, u.Deployment),
		"Nothing is planned until they have a home. Put it back, or:\n"+
			"  remove it in the files:  add a removed block for it\n"+
			"  destroy them:            terrace destroy %s\n"+
			"  rename it:               terrace state rename %s NEW_NAME -d %s", addr.Flags(u), diag.ShellWord(string(u.Component)), u.Deployment)
}

// UnknownDeployments returns those of the deployments for which the store has neither a state nor an apply.
func UnknownDeployments(k *store.Stack, deployments ...string) ([]string, error) {
	units, err := k.Units()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(deployments), func(name string) bool {
		return slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == name })
	}), nil
}

// IsUnknown is UnknownDeployments for one deployment.
func IsUnknown(k *store.Stack, deployment string) (bool, error) {
	unknown, err := UnknownDeployments(k, deployment)
	return len(unknown) > 0, err
}
