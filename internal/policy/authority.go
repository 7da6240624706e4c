package policy

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// authority is the source whose settings, policies and rules decide on a deployment's plans. That is the one being
// planned, but for a pull request, which its base branch judges, and a drift run, which today's files do.
type authority struct {
	src     *Settings
	dep     *stack.Deployment
	planned *Settings
	given   []stack.Given
}

func (ck *Checker) authorityOf(d *run.Deployment) (authority, error) {
	src, dep, err := ck.defined(d)
	j := authority{src: src, dep: dep, planned: src, given: ck.opts.Given}
	if d.From != nil {
		j.given = d.From.Given
	}
	if err != nil || d.GateSnapshot == "" {
		return j, err
	}
	j.src, err = ck.stored(d.GateSnapshot)
	if err != nil {
		return j, err
	}
	j.dep = j.src.Stack.Deployment(d.Name)
	if j.dep == nil {
		j.dep = &stack.Deployment{Name: d.Name, After: dep.After, Approval: j.src.Stack.Approval, Checkov: j.src.Stack.Checkov}
		if others := j.src.Stack.Deployments; len(others) > 0 {
			j.dep.Expand = others[0].Expand // for the checks that a bundle's steps ask for
		}
	}
	return j, nil
}

// moduleChecks returns the judge's Checkov settings for each of the modules that are planned.
func (j authority) moduleChecks() moduleChecks {
	own := j.src.moduleChecks(j.dep, j.given)
	if own == nil || j.src == j.planned {
		return own
	}
	checks := moduleChecks{}
	for _, c := range j.planned.Stack.Components {
		was, _ := j.src.Component(c.Addr) // its folder may have moved
		k, known := own[cmp.Or(was.Dir, c.Dir)]
		if !known {
			k = j.dep.Checkov
		}
		if other, shared := checks[c.Dir]; !shared || !other.Enable {
			checks[c.Dir] = k
		}
	}
	return checks
}

// checkovFor returns the judge's Checkov settings for the plan of a unit.
func (j authority) checkovFor(u *stack.Unit) stack.Checkov {
	if j.src == j.planned {
		return checkovOf(j.dep, u)
	}
	k, known := j.moduleChecks()[u.Module.Dir]
	if !known {
		return j.dep.Checkov
	}
	units, _ := j.src.ExpandAll(j.dep, load.Offline(j.given))
	if i := slices.IndexFunc(units, func(have *stack.Unit) bool { return have.Addr == u.Addr }); i >= 0 {
		return checkovOf(j.dep, units[i])
	}
	return k
}

// guards returns the judge's guards for a unit, or if it has no such component, the unit's own.
func (j authority) guards(unit addr.Component) stack.Guards {
	c, known := j.src.Component(unit)
	if !known {
		c, _ = j.planned.Component(unit)
	}
	return c.Guards
}

// unscanned holds a deployment that Checkov should have looked at, but was not there to. A destroy is never scanned.
func (j authority) unscanned(d *run.Deployment) []string {
	if d.Scan.Status != run.Skipped || d.Mode == stack.Destroy || !j.moduleChecks().strictest(j.dep).Checkov.Enable {
		return nil
	}
	return []string{"Checkov is not installed, so nothing was scanned; install it, or set enable = false in the checkov block of terrace.hcl"}
}
