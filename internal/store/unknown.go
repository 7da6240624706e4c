package store

import (
	"slices"

	"github.com/terrace/terrace/internal/addr"
)

// UnknownDeployments returns those of the deployments for which the store has neither a state nor an apply.
func (k *Stack) UnknownDeployments(deployments ...string) ([]string, error) {
	units, err := k.Units()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(deployments), func(name string) bool {
		return slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == name })
	}), nil
}
