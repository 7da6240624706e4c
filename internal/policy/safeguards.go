package policy

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// safeguards spells out a deployment's gate settings; nil if they have errors, which gateSettings reports.
func (s *Settings) safeguards(ctx context.Context, dep *stack.Deployment) *run.Safeguards {
	policies, badPolicy := s.rego(ctx)
	scan, badScan := s.scanConfig(dep)
	if badPolicy != nil || badScan != nil {
		return nil
	}
	g := &run.Safeguards{
		Approval: dep.Approval, After: dep.After, Guards: map[addr.Component]stack.Guards{},
		Checkov: dep.Checkov, Exemptions: scan.Exemptions(), Policies: policies.Fingerprint(), PolicyFiles: s.policyFiles(),
		Deployments: s.Stack.DeploymentNames(),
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

func (s *Settings) policyFiles() map[string]run.PolicyFile {
	files := map[string]run.PolicyFile{}
	for _, root := range s.Stack.Policy.Paths {
		for _, name := range append(s.Tree.Walk(root), root) {
			f, isFile := s.Tree.File(name)
			switch ext := path.Ext(name); {
			case !isFile:
			case ext == ".rego":
				text, _ := s.Tree.ReadText(name) // the policies have loaded
				files[name] = run.PolicyFile{Hash: f.Hash, Waives: exceptionRule.Match(text)}
			case ext == ".json" || ext == ".yaml" || ext == ".yml":
				files[name] = run.PolicyFile{Hash: f.Hash, Waives: true}
			}
		}
	}
	return files
}

// recall reads the safeguards and skips of a deployment's last apply from that apply's files.
// It gives nil unless the record has only the settings' fingerprint.
func (ck *Checker) recall(ctx context.Context, d *run.Deployment) (*run.Accepted, error) {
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
		return recalled, nil //nolint:nilerr // with no skips on record, each one needs a person
	}
	src := ck.SettingsOf(applied)
	if recalled.Safeguards == nil {
		recalled.Safeguards = src.safeguards(ctx, dep)
	}
	for _, c := range src.Stack.Components {
		skips, _ := checkov.WrittenSkips(src.Tree, c.Dir) // those that cannot be read count as new
		for _, s := range skips {
			recalled.Skips = append(recalled.Skips, run.WaiverOf(c.Addr, s))
		}
	}
	return recalled, nil
}

// compareWithAccepted tells the gate what a deployment's files weaken, and which protect patterns stay in force.
func (j authority) compareWithAccepted(r *run.Run, d *run.Deployment, rec store.DeploymentRecord, f *run.Facts) {
	last := cmp.Or(rec.Accepted, d.Recalled)
	if last == nil {
		return
	}
	f.Holds = append(f.Holds, d.Safeguards.Weakened(last.Safeguards)...)
	f.NewSkips, f.Lifted = d.NewSkips(last.Skips), d.Safeguards.Lifted(last.Safeguards)
	if q := r.Request; !q.Kind.Advances() || len(q.Targets) > 0 || d.Mode == stack.Destroy {
		return
	}
	// A refresh is the way out when every other plan would destroy, so the files need not have the resource any more.
	f.ConfirmLifted = slices.ContainsFunc(f.Lifted, func(p run.Protection) bool {
		return d.Mode == stack.RefreshOnly || j.planned.exposes(p, j.dep.Approval.Protect)
	})
}
