package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// A stray label is one for a deployment that the stack does not have. It may be meant for any deployment that has no
// label of its own, by a slip or under an earlier name, so such a deployment must not run on the workers for the rest.

// cleared has the deployments that a stack had when its labels were set and none was stray. No label is meant for another of these.
const cleared store.Shelf[[]string] = "labels-checked"

// strayLabels returns the deployments, sorted, that have a label but are not among those given.
func (c Connection) strayLabels(deployments []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Labels)), func(name string) bool {
		return name == "*" || slices.Contains(deployments, name)
	})
}

func (c Connection) labelsByName() bool { return len(c.strayLabels(nil)) > 0 }

// checkLabels refuses a stray label that may be meant for a deployment on the branch. Stateful are those that have state.
// It returns what to keep as cleared. If the branch cannot be read, that is nothing, and the check is left to each run.
func (s *Service) checkLabels(ctx context.Context, k *Stack, stateful []string) ([]string, error) {
	if !k.labelsByName() {
		return nil, nil
	}
	deployments, unreadable := s.deploymentsOnBranch(ctx, k)
	if unreadable != nil {
		return nil, ctx.Err()
	}
	if len(k.strayLabels(deployments)) == 0 {
		return deployments, nil
	}
	strays := k.strayLabels(slices.Concat(deployments, stateful))
	i := slices.IndexFunc(deployments, func(name string) bool { return k.Labels[name] == "" })
	if len(strays) == 0 || i < 0 {
		return nil, nil
	}
	return nil, diag.Errorf(k.Name+" has no deployment "+strays[0],
		"Its branch has: %s.%s If %s is yet to come, give each of those a label of its own too, such as %s=%s.",
		strings.Join(deployments, ", "), diag.Suggest(strays[0], deployments), strays[0], deployments[i], k.Label(deployments[i]))
}

func (s *Service) deploymentsOnBranch(ctx context.Context, k *Stack) (names []string, err error) {
	repo, err := s.repo(ctx, k)
	if err != nil {
		return nil, err
	}
	err = repo.Checkout(ctx, k.ref(), func(top, _ string) error {
		dir, err := k.folder(top)
		if err != nil {
			return err
		}
		blobs := &source.Memory{}
		snap, err := source.Take(ctx, dir, blobs, source.Options{Confine: true})
		if err != nil {
			return err
		}
		src, err := pipeline.EngineChooser{Named: s.config.Engine}.Read(ctx, source.NewTree(snap, blobs))
		if err == nil {
			names = src.Stack.DeploymentNames()
		}
		return err
	})
	return names, err
}

// keepsLabels refuses a new list of labels that would send a labelled deployment to the default workers by leaving it out.
func keepsLabels(before, after Connection, deployments []string) error {
	if len(after.Labels) == 0 || after.Labels["*"] != "" {
		return nil
	}
	for _, name := range deployments {
		if was := before.Label(name); was != jobs.DefaultLabel && after.Labels[name] == "" {
			return diag.Errorf(name+" would lose its label "+was,
				"The list replaces the one before. Add %[1]s=%[2]s to keep it, or %[1]s=%[3]s to use the default workers.", name, was, jobs.DefaultLabel)
		}
	}
	return nil
}

func statefulDeployments(k *store.Stack) ([]string, error) {
	units, err := k.Units()
	var names []string
	for _, u := range units {
		names = append(names, u.Deployment)
	}
	return slices.Compact(names), err
}

// strayFor returns a stray label that may be meant for one deployment of a run, or "".
func (k *Stack) strayFor(p *pipeline.Pipeline, r *run.Run, name string) (string, error) {
	if k.Labels[name] != "" || !k.labelsByName() {
		return "", nil
	}
	known, _, err := cleared.Get(k.store, "")
	if err != nil || slices.Contains(known, name) {
		return "", err
	}
	var deployments []string
	if src, err := p.SourceOf(r); err == nil {
		deployments = src.Stack.DeploymentNames()
	} else if !forUser(err) {
		return "", err
	}
	if !slices.Contains(deployments, name) { // its state was renamed, or the files have dropped it
		deployments, err = statefulDeployments(k.store)
		if err != nil {
			return "", err
		}
	}
	return cmp.Or(k.strayLabels(deployments)...), nil
}

func (k *Stack) unclearWorkers(name, stray string) diag.Diagnostic {
	return diag.Errorf("It is not clear which workers may run "+name,
		"It has no label, and the label %[1]s is for %[2]s, which the stack does not have. An administrator can correct that, "+
			"or give %[3]s a label of its own, with: terrace stack set %[4]s --label %[3]s=LABEL", k.Labels[stray], stray, name, k.Name)
}
