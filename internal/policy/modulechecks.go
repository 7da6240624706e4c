package policy

import (
	"slices"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// moduleChecks has the Checkov settings for the source of each module, by folder.
// It is nil if the deployment's settings apply to every module.
type moduleChecks map[string]stack.Checkov

// moduleChecks evaluates the Checkov settings of the individual units. If several units share a module, its source is
// scanned if any of them asks for that, and a finding stops the run only if all of them ask for that. Each unit's plan
// is still checked with its own settings.
func (s *Settings) moduleChecks(dep *stack.Deployment, given []stack.Given) moduleChecks {
	if dep.Expand == nil || !slices.ContainsFunc(s.Stack.Components, func(c stack.Component) bool { return c.Guards.Checks != "" }) {
		return nil
	}
	checks := moduleChecks{}
	units, _ := s.ExpandAll(dep, load.Offline(given)) // any error is reported when the unit is planned
	for _, u := range units {
		settings := checkovOf(dep, u)
		if other, shared := checks[u.Module.Dir]; shared {
			settings.Enable, settings.Required = settings.Enable || other.Enable, settings.Required || other.Required
			settings.Quiet, settings.HaltOnFailure = settings.Quiet && other.Quiet, settings.HaltOnFailure && other.HaltOnFailure
		}
		checks[u.Module.Dir] = settings
	}
	for _, dir := range s.Modules() {
		if _, has := checks[dir]; !has {
			checks[dir] = dep.Checkov
		}
	}
	return checks
}

// moduleChecksOfRun is moduleChecks for a run's deployment. A destroy uses the values of the last apply.
func (ck *Checker) moduleChecksOfRun(src *Settings, dep *stack.Deployment, d *run.Deployment) (moduleChecks, error) {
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

func withCheckov(dep *stack.Deployment, settings stack.Checkov) *stack.Deployment {
	changed := *dep
	changed.Checkov = settings
	return &changed
}

// strictest returns a copy of the deployment in which Checkov is enabled, required or halting if it is for any module.
func (m moduleChecks) strictest(dep *stack.Deployment) *stack.Deployment {
	if m == nil {
		return dep
	}
	all := dep.Checkov
	all.Enable = false
	for _, settings := range m {
		if settings.Required && !all.Required {
			all.Required, all.Pos = true, settings.Pos
		}
		all.Enable, all.HaltOnFailure = all.Enable || settings.Enable, all.HaltOnFailure || settings.HaltOnFailure
	}
	return withCheckov(dep, all)
}

// configFor returns the configuration that a module's source is scanned with, or false if it is not scanned.
func (m moduleChecks) configFor(src *Settings, dep *stack.Deployment, dir string, usual scanConfig) (scanConfig, bool) {
	if m == nil {
		return usual, true
	}
	own, _ := src.scanConfig(withCheckov(dep, m[dir])) // any error was already reported for the usual configuration
	return own, m[dir].Enable
}
