package pipeline

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// safeguards spells out a deployment's gate settings; nil if they have errors, which gateSettings reports.
func (s *Source) safeguards(ctx context.Context, dep *stack.Deployment) *run.Safeguards {
	policies, badPolicy := s.policy(ctx)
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

func (s *Source) policyFiles() map[string]run.PolicyFile {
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
func (p *Pipeline) recall(ctx context.Context, d *run.Deployment) (*run.Accepted, error) {
	rec, err := p.Store.Deployment(d.Name)
	if err != nil || rec.Accepted != nil || rec.Settings == "" {
		return nil, err
	}
	recalled := &run.Accepted{}
	if rec.Settings == d.Settings {
		recalled.Safeguards = d.Safeguards
	}
	src, dep, err := p.lastApplied(d.Name)
	if err != nil {
		return recalled, nil //nolint:nilerr // with no skips on record, each one needs a person
	}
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
func (j judge) compareWithAccepted(r *run.Run, d *run.Deployment, rec store.DeploymentRecord, f *run.Facts) {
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

// weakerThanOthers keeps a commit from approving itself by way of a new deployment, which has no settings on record.
// It says how that deployment's are weaker, if they are weaker than those of every other that has been applied.
func weakerThanOthers(tx *store.Stack, d *run.Deployment, rec store.DeploymentRecord) (holds []string, err error) {
	if rec.Settings != "" || d.Safeguards == nil {
		return nil, nil
	}
	units, err := tx.Units()
	if err != nil {
		return nil, err
	}
	for _, u := range slices.CompactFunc(units, func(a, b addr.Unit) bool { return a.Deployment == b.Deployment }) {
		other, err := tx.Deployment(u.Deployment)
		if err != nil {
			return nil, err
		}
		if u.Deployment == d.Name || other.Accepted == nil || other.Accepted.Safeguards == nil {
			continue
		}
		ways := d.Safeguards.WeakerThanOther(d.Name, other.Accepted.Safeguards)
		if len(ways) == 0 {
			return nil, nil
		}
		holds = []string{"it is new, and its settings are weaker than those of " + u.Deployment + ": " + strings.Join(ways, "; ")}
	}
	return holds, nil
}

// accept records the safeguards and skips of an approval that is about to be acted on.
func accept(rec *store.DeploymentRecord, r *run.Run, d *run.Deployment) {
	if d.Safeguards == nil {
		rec.Accepted = nil // the run does not have them, so the next one recalls them
		return
	}
	var before []run.Waiver
	if last := cmp.Or(rec.Accepted, d.Recalled); last != nil {
		before = last.Skips
	}
	rec.Accepted = &run.Accepted{Safeguards: d.Safeguards, Skips: r.Waivers(d, before)}
}

// acceptStricter records what a run with no changes adds to the safeguards, and the skips that it drops.
// Nobody approved it, so it accepts nothing new.
func acceptStricter(rec *store.DeploymentRecord, r *run.Run, d *run.Deployment) {
	last := cmp.Or(rec.Accepted, d.Recalled)
	if last == nil || d.Safeguards == nil {
		return
	}
	standing := r.Waivers(d, last.Skips)
	rec.Accepted = &run.Accepted{
		Safeguards: last.Safeguards.Raised(d.Safeguards),
		Skips:      slices.DeleteFunc(standing, func(w run.Waiver) bool { return !slices.Contains(last.Skips, w) }),
	}
}
