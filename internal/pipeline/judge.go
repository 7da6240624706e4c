package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// judge is the source whose settings, policies and rules decide on a deployment's plans. That is the one being
// planned, but for a pull request, which its base branch judges, and a drift run, which today's files do.
type judge struct {
	src     *Source
	dep     *stack.Deployment
	planned *Source
	given   []stack.Given
}

// Manifest names the snapshot in the store, as Request.Base takes it.
func (s *Source) Manifest() source.Hash { return s.manifest }

func (p *Pipeline) judgeOf(d *run.Deployment) (judge, error) {
	src, dep, err := p.defined(d)
	j := judge{src: src, dep: dep, planned: src, given: p.Given}
	if d.From != nil {
		j.given = d.From.Given
	}
	if err != nil || d.Judge == "" {
		return j, err
	}
	j.src, err = p.source(d.Judge)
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
func (j judge) moduleChecks() moduleChecks {
	own := j.src.moduleChecks(j.dep, j.given)
	if own == nil || j.src == j.planned {
		return own
	}
	checks := moduleChecks{}
	for _, c := range j.planned.Stack.Components {
		was, _ := j.src.component(c.Addr) // its folder may have moved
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
func (j judge) checkovFor(u *stack.Unit) stack.Checkov {
	if j.src == j.planned {
		return checkovOf(j.dep, u)
	}
	k, known := j.moduleChecks()[u.Module.Dir]
	if !known {
		return j.dep.Checkov
	}
	units, _ := j.src.expandAll(j.dep, offline(j.given))
	if i := slices.IndexFunc(units, func(have *stack.Unit) bool { return have.Addr == u.Addr }); i >= 0 {
		return checkovOf(j.dep, units[i])
	}
	return k
}

// guards returns the judge's guards for a unit, or if it has no such component, the unit's own.
func (j judge) guards(unit addr.Component) stack.Guards {
	c, known := j.src.component(unit)
	if !known {
		c, _ = j.planned.component(unit)
	}
	return c.Guards
}

// takeSettings fills in all that decides at a deployment's gate, and returns the judge's deployment
// with its strictest checks; nil if it cannot.
func (p *Pipeline) takeSettings(ctx context.Context, r *run.Run, d *run.Deployment) (*stack.Deployment, diag.List) {
	if r.Request.Base != "" {
		d.Judge = r.Request.Base
	}
	j, err := p.judgeOf(d)
	if err != nil {
		return nil, diag.From(err)
	}
	d.Approval, d.ProtectPos = j.dep.Approval, j.dep.Approval.Pos
	p.Oversight.Tighten(&d.Approval)
	dep, diags := p.settle(ctx, j.src, j.dep, d)
	d.Recalled, err = p.recall(ctx, d)
	_, badPolicy := p.serverPolicies(ctx)
	diags = slices.Concat(diags, diag.From(err), diag.From(badPolicy))
	if r.Request.Base == "" {
		return dep, diags
	}
	own := *d
	_, faults := p.settle(ctx, j.planned, j.planned.Stack.Defined(d.Defined), &own)
	was, is := j.src.Stack.Identity, j.planned.Stack.Identity
	was.Pos = is.Pos
	d.EditsGate = own.Settings != d.Settings || was != is
	d.Holds = append(d.Holds, own.Safeguards.Weakened(d.Safeguards)...)
	for _, fault := range faults.Only(diag.Error) {
		diags = append(diags, diag.Warnf(fault.Summary, "%s Once this change is merged, no run can start until that is fixed.", fault.Detail).At(fault.Pos))
	}
	return dep, diags
}

// checkRequest refuses what does not go together.
func checkRequest(r *run.Run) error {
	switch q := r.Request; {
	case q.Base != "" && q.Kind.CanApply():
		return diag.Errorf("Only a speculative run has a base", "A run that can apply is judged by its own files.")
	case q.Kind.FromLastApply() && (q.NoRefresh || len(q.Targets)+len(q.Replace) > 0 || q.Mode == stack.Destroy || q.Mode == stack.RefreshOnly):
		return diag.Errorf("A drift check takes no options for its plans", "It compares all that was last applied with the real world.")
	}
	return nil
}

// SyncFor is Sync for a run that is about to start. A speculative run or a drift check creates no storage,
// and a pull request cannot choose which records are taken in: its base says where they are.
func (p *Pipeline) SyncFor(ctx context.Context, q run.Request, src *Source, names []string) diag.List {
	p.ReadOnly = p.ReadOnly || q.Kind.ReadOnly()
	if q.Base != "" {
		var err error
		src, err = p.source(q.Base)
		if err != nil {
			return diag.From(err)
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return src.Stack.Deployment(name) == nil })
	}
	return p.Sync(ctx, src, names)
}
