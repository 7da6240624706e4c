package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// rego compiles the repository's policies, once.
func (s *Settings) rego(ctx context.Context) (*rego.Policies, error) {
	return s.policies.Get(struct{}{}, func() (*rego.Policies, error) {
		policies, diags := rego.Load(ctx, s.Tree, s.Stack.Policy)
		if diags.HasErrors() && s.Stack.Policy.Pos.File == "" {
			diags = append(diags, diag.Warnf("Rego in a policy folder is enforced",
				"If the Rego in %s is not meant for this stack's plans, add policy { paths = [] } to terrace.hcl.", strings.Join(s.Stack.Policy.Paths, ", ")))
		}
		return policies, diags.Err()
	})
}

// scanConfig is a Checkov configuration, with the warnings from reading it.
type scanConfig struct {
	*checkov.Config
	warnings diag.List
}

func (s *Settings) scanConfig(d *stack.Deployment) (scanConfig, error) {
	return s.scans.Get(fmt.Sprint(d.Checkov), func() (scanConfig, error) {
		read := checkov.Load
		if s.surveyed {
			read = checkov.LoadForBaseline
		}
		c, diags := read(s.Tree, d.Checkov, s.Modules())
		return scanConfig{c, diags}, diags.Err()
	})
}

// TakeSettings copies into d all the settings that its gate will use. It returns the authority's definition of the
// deployment, with the strictest Checkov settings of any module, or nil after an error that prevents this.
func (ck *Checker) TakeSettings(ctx context.Context, r *run.Run, d *run.Deployment) (*stack.Deployment, diag.List) {
	if r.Request.Base != "" {
		d.GateSnapshot = r.Request.Base
	}
	if err := ck.replaceOldSettings(r, d); err != nil {
		return nil, diag.From(err)
	}
	auth, err := ck.authorityOf(d)
	if err != nil {
		return nil, diag.From(err)
	}
	d.Approval, d.ProtectPos = auth.dep.Approval, auth.dep.Approval.Pos
	ck.opts.Oversight.Tighten(&d.Approval)
	dep, diags := ck.fillSettings(ctx, auth.src, auth.dep, d)
	d.Recalled, err = ck.acceptedFromSource(ctx, d)
	_, badPolicy := ck.OversightFingerprint(ctx, d)
	diags = slices.Concat(diags, diag.From(err), diag.From(badPolicy), ck.refuseForbidden(auth.planned.Stack.Hooks))
	if r.Request.Base == "" {
		return dep, diags
	}
	return dep, append(diags, ck.compareWithBase(ctx, auth, d)...)
}

// noteAdded marks a deployment in which a pull request would make a state that its base branch does not know.
func noteAdded(auth authority, d *run.Deployment) {
	base, planned := auth.src.Stack, auth.planned.Stack
	if base.Deployment(d.Name) == nil {
		d.Added, d.AddedProject = true, planned.Defined(d.Defined).Project
	}
	for _, c := range planned.Components {
		d.Added = d.Added || !slices.ContainsFunc(base.Components, func(known stack.Component) bool { return known.Addr == c.Addr })
	}
}

// compareWithBase notes how a pull request changes the gate's settings, compared with its base branch. Errors in the
// new settings are returned as warnings, because those settings do not apply to this run.
func (ck *Checker) compareWithBase(ctx context.Context, auth authority, d *run.Deployment) (diags diag.List) {
	noteAdded(auth, d)
	own := *d
	_, problems := ck.fillSettings(ctx, auth.planned, auth.planned.Stack.Defined(d.Defined), &own)
	was, is := auth.src.Stack.Identity, auth.planned.Stack.Identity
	was.Pos = is.Pos
	d.EditsGate = own.Settings != d.Settings || was != is
	d.Holds = append(d.Holds, own.Safeguards.Weakened(d.Safeguards)...)
	for _, problem := range problems.Only(diag.Error) {
		diags = append(diags, diag.Warnf(problem.Summary, "%s Once this change is merged, no run can start until that is fixed.", problem.Detail).At(problem.Pos))
	}
	return diags
}

// fillSettings sets d's Settings and Safeguards from a source. It returns dep with the strictest Checkov settings of
// any module, or nil after an error that prevents this.
func (ck *Checker) fillSettings(ctx context.Context, src *Settings, dep *stack.Deployment, d *run.Deployment) (*stack.Deployment, diag.List) {
	own, err := ck.moduleChecksOfRun(src, dep, d)
	if err != nil {
		return nil, diag.From(err)
	}
	dep = own.strictest(dep)
	settings, diags := gateFingerprint(ctx, src, dep)
	d.Settings, d.Safeguards = src.fingerprintWithGuards(settings, own), src.safeguards(ctx, dep)
	return dep, diags
}

// gateFingerprint hashes all the settings that a deployment's gate uses. The hash is stored, so what goes into it must
// not change for an unchanged configuration.
func gateFingerprint(ctx context.Context, src *Settings, dep *stack.Deployment) (string, diag.List) {
	policies, badPolicy := src.rego(ctx)
	scan, badScan := src.scanConfig(dep)
	if err := errors.Join(badPolicy, badScan); err != nil {
		return "", diag.From(err)
	}
	approval, rules := dep.Approval, ""
	approval.Notify, approval.Instructions = nil, ""
	if dep.Rules != nil {
		rules = dep.Rules.Fingerprint
	}
	text, err := json.Marshal(struct {
		Approval                 stack.Approval
		After                    []string
		Checkov, Policies, Rules string
		Hooks                    stack.Hooks `json:",omitempty"`
	}{approval, src.after(dep), scan.Fingerprint(), policies.Fingerprint(), rules, src.hooks()})
	return string(source.HashOf(text)), slices.Concat(diag.From(err), scan.warnings, policies.Warnings())
}

// fingerprintWithGuards adds to the fingerprint of the gate's settings all that components and units set for themselves.
func (s *Settings) fingerprintWithGuards(settings string, checks moduleChecks) string {
	guards := map[addr.Component]json.RawMessage{}
	for _, c := range s.Stack.Components {
		if text, _ := json.Marshal(c.Guards); string(text) != "{}" { // strings and booleans always encode
			guards[c.Addr] = text
		}
	}
	if len(guards) == 0 {
		return settings
	}
	text, _ := json.Marshal([]any{settings, guards, checks})
	return string(source.HashOf(text))
}

// Outdated reports whether the gate settings that a deployment was planned with differ from those in today's source.
// Settings that cannot be read count as different.
func (ck *Checker) Outdated(ctx context.Context, today *load.Source, d *run.Deployment) bool {
	now := run.Deployment{Name: d.Name, Mode: d.Mode, Approval: d.Approval, From: d.From}
	if dep := today.Stack.Deployment(d.Name); dep != nil {
		now.Snapshot, now.Defined = today.Manifest, dep.Name
		_, _ = ck.fillSettings(ctx, ck.SettingsOf(today), dep, &now)
	}
	return now.Settings != d.Settings
}
