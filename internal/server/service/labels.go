package service

import (
	"context"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/jobs"
)

// checkLabels refuses a stray label (see Connection.StrayLabels) that may be meant for a deployment on the branch.
// Stateful names the deployments that have state. The result is what to store in catalog.LabelsChecked.
// If the branch cannot be read, the result is empty, and the worker makes the check for each run.
func (s *Service) checkLabels(ctx context.Context, k *Stack, stateful []string) ([]string, error) {
	if !k.HasNamedLabels() {
		return nil, nil
	}
	deployments, where := k.Only, "that it runs"
	if !k.CLIDriven {
		onBranch, unreadable := s.launcher.DeploymentsOnBranch(ctx, k)
		if unreadable != nil {
			return nil, ctx.Err()
		}
		deployments, where = onBranch, "on its branch"
	}
	if len(k.StrayLabels(deployments)) == 0 {
		return deployments, nil
	}
	strays := k.StrayLabels(slices.Concat(deployments, stateful))
	i := slices.IndexFunc(deployments, func(name string) bool { return k.Labels[name] == "" })
	if len(strays) == 0 || i < 0 {
		return nil, nil
	}
	return nil, diag.Errorf(k.Name+" has no deployment "+strays[0],
		"The deployments %s are: %s.%s If you will add %s later, also give each of those its own label, such as %s=%s.",
		where, strings.Join(deployments, ", "), diag.Suggest(strays[0], deployments), strays[0], deployments[i], k.Label(deployments[i]))
}

// keepsLabels refuses a new list of labels that would send a labelled deployment to the default workers by leaving it out.
func keepsLabels(before, after Connection, deployments []string) error {
	if len(after.Labels) == 0 || after.Labels["*"] != "" {
		return nil
	}
	for _, name := range deployments {
		if was := before.Label(name); was != jobs.DefaultLabel && after.Labels[name] == "" {
			return diag.Errorf(name+" would lose its label "+was,
				"The new list of labels replaces the old one. Add %[1]s=%[2]s to keep it, or %[1]s=%[3]s to use the default workers.", name, was, jobs.DefaultLabel)
		}
	}
	return nil
}
