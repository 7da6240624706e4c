package policy

import (
	"slices"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// moduleChecks has the Checkov settings for the source of each module, by folder.
// It is nil if the deployment's own hold for all.
type moduleChecks map[string]stack.Checkov

// moduleChecks evaluates the settings that units have of their own. Where several share a module, its source is
// scanned if any asks for that, and halts only if all do; each unit's plan is still checked with its own settings.
func (s *Settings) moduleChecks(dep *stack.Deployment, given []stack.Given) moduleChecks {
	if dep.Expand == nil || !slices.ContainsFunc(s.Stack.Components, func(c stack.Component) bool { return c.Guards.Checks != "" }) {
		return nil
	}
	checks := moduleChecks{}
	units, _ := s.ExpandAll(dep, load.Offline(given)) // a fault shows when the unit is planned
	for _, u := range units {
		k := checkovOf(dep, u)
		if other, shared := checks[u.Module.Dir]; shared {
			k.Enable, k.Required = k.Enable || other.Enable, k.Required || other.Required
			k.Quiet, k.HaltOnFailure = k.Quiet && other.Quiet, k.HaltOnFailure && other.HaltOnFailure
		}
		checks[u.Module.Dir] = k
	}
	for _, dir := range s.Modules() {
		if _, has := checks[dir]; !has {
			checks[dir] = dep.Checkov
		}
	}
	return checks
}

// runChecks is moduleChecks for a run's deployment. A destroy goes by the values of the last apply.
func (ck *Checker) runChecks(src *Settings, dep *stack.Deployment, d *run.Deployment) (moduleChecks, error) {
	if d.From != nil {
		return src.moduleChecks(dep, d.From.Given), nil
	}
	if d.Mode != stack.Destroy {
		return src.moduleChecks(dep, ck.opts.Given), nil
	}
	rec, err := ck.store.Deployment(d.Name)
	return src.moduleChecks(dep, slices.Concat(rec.Last.Given, ck.opts.Given)), err
}

func checkovOf(dep *stack.Deployment, u *stack.Unit) stack.Checkov {
	if u.Checkov != nil {
		return *u.Checkov
	}
	return dep.Checkov
}

func withCheckov(dep *stack.Deployment, k stack.Checkov) *stack.Deployment {
	changed := *dep
	changed.Checkov = k
	return &changed
}

// strictest returns the deployment with the most that any of its modules asks of Checkov.
func (m moduleChecks) strictest(dep *stack.Deployment) *stack.Deployment {
	if m == nil {
		return dep
	}
	all := dep.Checkov
	all.Enable = false
	for _, k := range m {
		if k.Required && !all.Required {
			all.Required, all.Pos = true, k.Pos
		}
		all.Enable, all.HaltOnFailure = all.Enable || k.Enable, all.HaltOnFailure || k.HaltOnFailure
	}
	return withCheckov(dep, all)
}

// configFor returns the configuration that a module's source is scanned with, or false if it is not scanned.
func (m moduleChecks) configFor(src *Settings, dep *stack.Deployment, dir string, usual scanConfig) (scanConfig, bool) {
	if m == nil {
		return usual, true
	}
	own, _ := src.scanConfig(withCheckov(dep, m[dir])) // it reads the same files as the usual one
	return own, m[dir].Enable
}
