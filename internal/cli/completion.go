package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// complete lets a shell offer deployments for -d, and runs to each command whose usage has RUN.
// Whatever goes wrong offers nothing, since a shell has nowhere to show it.
func (a *app) complete(root *cobra.Command) {
	_ = root.RegisterFlagCompletionFunc("deployment", func(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return starting(typed, a.deploymentChoices(c.Context())), cobra.ShellCompDirectiveNoFileComp
	})
	for _, c := range root.Commands() {
		if !strings.Contains(c.Use, "RUN") {
			continue
		}
		c.ValidArgsFunction = func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			runs := starting(typed, a.runChoices())
			if strings.Contains(c.Use, "FILE") {
				return runs, cobra.ShellCompDirectiveDefault
			}
			return runs, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

func starting(prefix string, choices []string) []string {
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, prefix) })
}

func (a *app) deploymentChoices(ctx context.Context) []string {
	if a.setUp() != nil {
		return nil
	}
	src, err := a.readFiles(ctx)
	if err != nil {
		return nil
	}
	return src.Stack.DeploymentNames()
}

// runChoices lists the newest runs with their statuses. It makes no store, recovers nothing and waits for no network.
func (a *app) runChoices() []string {
	const most = 20
	if a.setUp() != nil || a.storeFlag == "" && os.Getenv("TERRACE_SERVER") != "" {
		return nil
	}
	dir, err := a.findStore(context.Background(), defaultstore.Look)
	if err != nil || store.IsURL(dir) || !store.Exists(dir) {
		return nil
	}
	s, err := store.Open(dir, os.Getenv("TERRACE_KEY"))
	if err != nil {
		return nil
	}
	defer s.Close()
	k, _ := s.StackAt(a.dir)
	if k == nil {
		return nil
	}
	runs, _ := k.Runs(most)
	var choices []string
	for _, r := range runs {
		choices = append(choices, cobra.CompletionWithDesc(r.ID, string(r.Status())+", "+report.Time(r.Created)))
	}
	if len(choices) > 0 {
		choices = append(choices, "latest")
	}
	return choices
}
