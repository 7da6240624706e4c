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

func (s *Settings) rego(ctx context.Context) (*rego.Policies, error) {
	return s.policies.Get(struct{}{}, func() (*rego.Policies, error) {
		policies, diags := rego.Load(ctx, s.Tree, s.Stack.Policy)
		if diags.HasErrors() && s.Stack.Policy.Pos.File == "" {
			diags = append(diags, diag.Warnf("Rego in a policy folder is enforced",
				"If that in %s is not meant for this stack's plans, add policy { paths = [] } to terrace.hcl.", strings.Join(s.Stack.Policy.Paths, ", ")))
		}
		return policies, diags.Err()
	})
}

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

// TakeSettings fills in all that decides at a deployment's gate, and returns the judge's deployment
// with its strictest checks; nil if it cannot.
func (ck *Checker) TakeSettings(ctx context.Context, r *run.Run, d *run.Deployment) (*stack.Deployment, diag.List) {
	if r.Request.Base != "" {
		d.GateSnapshot = r.Request.Base
	}
	j, err := ck.authorityOf(d)
	if err != nil {
		return nil, diag.From(err)
	}
	d.Approval, d.ProtectPos = j.dep.Approval, j.dep.Approval.Pos
	ck.opts.Oversight.Tighten(&d.Approval)
	dep, diags := ck.fillSettings(ctx, j.src, j.dep, d)
	d.Recalled, err = ck.recall(ctx, d)
	_, badPolicy := ck.ServerPolicies(ctx)
	diags = slices.Concat(diags, diag.From(err), diag.From(badPolicy))
	if r.Request.Base == "" {
		return dep, diags
	}
	own := *d
	_, faults := ck.fillSettings(ctx, j.planned, j.planned.Stack.Defined(d.Defined), &own)
	was, is := j.src.Stack.Identity, j.planned.Stack.Identity
	was.Pos = is.Pos
	d.EditsGate = own.Settings != d.Settings || was != is
	d.Holds = append(d.Holds, own.Safeguards.Weakened(d.Safeguards)...)
	for _, fault := range faults.Only(diag.Error) {
		diags = append(diags, diag.Warnf(fault.Summary, "%s Once this change is merged, no run can start until that is fixed.", fault.Detail).At(fault.Pos))
	}
	return dep, diags
}

// fillSettings fills in a deployment's gate settings, and returns it with its strictest checks; nil if it cannot.
func (ck *Checker) fillSettings(ctx context.Context, src *Settings, dep *stack.Deployment, d *run.Deployment) (*stack.Deployment, diag.List) {
	own, err := ck.runChecks(src, dep, d)
	if err != nil {
		return nil, diag.From(err)
	}
	dep = own.strictest(dep)
	settings, diags := gateSettings(ctx, src, dep)
	d.Settings, d.Safeguards = src.withGuards(settings, own), src.safeguards(ctx, dep)
	return dep, diags
}

// gateSettings fingerprints everything that decides at a deployment's gate.
func gateSettings(ctx context.Context, src *Settings, dep *stack.Deployment) (string, diag.List) {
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
	}{approval, dep.After, scan.Fingerprint(), policies.Fingerprint(), rules})
	return string(source.HashOf(text)), slices.Concat(diag.From(err), scan.warnings, policies.Warnings())
}

// withGuards adds to the fingerprint of the gate's settings all that components and units set for themselves.
func (s *Settings) withGuards(settings string, checks moduleChecks) string {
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

// Check finds the faults in a stack's files that show with no engine, store or network.
func (s *Settings) Check(ctx context.Context, names []string, given []stack.Given) diag.List {
	policies, err := s.rego(ctx)
	diags := slices.Concat(s.Warnings, s.Unsupported(names, given), diag.From(err))
	if err == nil {
		diags = append(diags, policies.Warnings()...)
	}
	diags = append(diags, s.CheckGenerated(ctx)...)
	for _, name := range names {
		dep := s.Stack.Deployment(name)
		config, err := s.scanConfig(dep)
		_, faults := s.ExpandAll(dep, load.Offline(given))
		diags = slices.Concat(diags, config.warnings, diag.From(err), faults)
	}
	return diags.Unique()
}
