package policy

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// safeguards lists a deployment's gate settings in a form that can be compared, to tell what a later change weakens. It
// returns nil if they have errors, which gateFingerprint reports.
func (s *Settings) safeguards(ctx context.Context, dep *stack.Deployment) *run.Safeguards {
	policies, badPolicy := s.rego(ctx)
	scan, badScan := s.scanConfig(dep)
	if badPolicy != nil || badScan != nil {
		return nil
	}
	g := &run.Safeguards{
		Approval: dep.Approval, After: s.after(dep), Guards: map[addr.Component]stack.Guards{},
		Checkov: dep.Checkov, Exemptions: scan.Exemptions(), Policies: policies.Fingerprint(), PolicyFiles: s.policyFiles(),
		Hooks: s.hooks(), Deployments: s.Stack.DeploymentNames(),
	}
	g.Approval.Notify, g.Approval.Instructions = nil, ""
	if dep.Rules != nil {
		g.Rules = dep.Rules.Fingerprint
	}
	for _, c := range s.Stack.Components {
		g.Guards[c.Addr] = c.Guards
	}
	return g
}

var exceptionRule = regexp.MustCompile(`(?m)^\s*exception\b`)

// policyFiles lists the policy files, and marks those that can waive a rule: Rego with exceptions, and data.
func (s *Settings) policyFiles() map[string]run.PolicyFile {
	files := map[string]run.PolicyFile{}
	for _, root := range s.Stack.Policy.Paths {
		for _, name := range append(s.Tree.Walk(root), root) {
			f, isFile := s.Tree.File(name)
			switch ext := path.Ext(name); {
			case !isFile:
			case rego.ListsPolicies(s.Tree, name):
				files[name] = run.PolicyFile{Hash: f.Hash, SetsLevels: true}
			case ext == ".rego":
				text, _ := s.Tree.ReadText(name) // rego has already read this file
				files[name] = run.PolicyFile{Hash: f.Hash, Waives: exceptionRule.Match(text)}
			case ext == ".json" || ext == ".yaml" || ext == ".yml":
				files[name] = run.PolicyFile{Hash: f.Hash, Waives: true}
			}
		}
	}
	return files
}

// acceptedFromSource reconstructs the safeguards and skip comments of a deployment's last apply from that apply's
// source. This is needed only for a record that has the fingerprint of the settings but not the settings themselves.
// For any other record it returns nil.
func (ck *Checker) acceptedFromSource(ctx context.Context, d *run.Deployment) (*run.Accepted, error) {
	rec, err := ck.store.Deployment(d.Name)
	if err != nil || rec.Accepted != nil || rec.Settings == "" {
		return nil, err
	}
	recalled := &run.Accepted{}
	if rec.Settings == d.Settings {
		recalled.Safeguards = d.Safeguards
	}
	applied, dep, err := ck.loader.LastApplied(d.Name)
	if err != nil {
		return recalled, nil //nolint:nilerr // if the old skips are unknown, every skip counts as new and needs approval
	}
	src := ck.SettingsOf(applied)
	if recalled.Safeguards == nil {
		recalled.Safeguards = src.safeguards(ctx, dep)
	}
	for _, c := range src.Stack.Components {
		skips, _ := checkov.WrittenSkips(src.Code(), c.Dir) // those that cannot be read count as new
		for _, s := range skips {
			recalled.Skips = append(recalled.Skips, run.WaiverOf(c.Addr, s))
		}
	}
	return recalled, nil
}

// compareWithAccepted compares a deployment's settings with those that its last apply accepted. It tells the gate what
// was weakened, which skip comments are new, and which protect patterns were removed but still apply.
func (auth authority) compareWithAccepted(r *run.Run, d *run.Deployment, rec store.DeploymentRecord, f *run.Facts) {
	last := cmp.Or(rec.Accepted, d.Recalled)
	if last == nil {
		return
	}
	f.Holds = append(f.Holds, d.Safeguards.Weakened(last.Safeguards)...)
	f.NewSkips, f.Lifted = d.NewSkips(last.Skips), d.Safeguards.Lifted(last.Safeguards)
	appliesAllSettings := r.Request.Kind.Advances() && !r.Request.RollsBack() && len(r.Request.Targets) == 0 && d.Mode != stack.Destroy
	if !appliesAllSettings {
		return
	}
	// If the protected resource has left the configuration, every normal plan destroys it and is blocked. A refresh-only
	// apply is then the only way to remove the pattern, so it always asks for confirmation.
	f.ConfirmLifted = slices.ContainsFunc(f.Lifted, func(p run.Protection) bool {
		return d.Mode == stack.RefreshOnly || auth.planned.exposes(p, auth.dep.Approval.Protect)
	})
}

// after names all that a deployment comes after: deployments of its own stack, and the folders of other stacks.
func (s *Settings) after(dep *stack.Deployment) []string {
	names := slices.Clip(dep.After)
	for _, folder := range s.Stack.After {
		names = append(names, folder.Dir+"/")
	}
	return names
}
