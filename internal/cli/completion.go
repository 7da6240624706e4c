package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// addCompletions lets a shell offer deployments for -d, and runs to each command whose usage has RUN.
// On any error it offers nothing, since a shell has nowhere to show a message.
func (p *program) addCompletions(root *cobra.Command) {
	_ = root.RegisterFlagCompletionFunc("deployment", func(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return p.complete(c.Context(), typed, deploymentChoices), cobra.ShellCompDirectiveNoFileComp
	})
	for _, c := range root.Commands() {
		if !strings.Contains(c.Use, "RUN") {
			continue
		}
		c.ValidArgsFunction = func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			runs := p.complete(c.Context(), typed, runChoices)
			if strings.Contains(c.Use, "FILE") {
				return runs, cobra.ShellCompDirectiveDefault
			}
			return runs, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

// complete returns the choices that start with what has been typed. It builds an invocation of its own, because cobra
// parses the flags of the line being completed only after prepare has run.
func (p *program) complete(ctx context.Context, typed string, choices func(context.Context, *invocation) []string) []string {
	inv, err := p.newInvocation()
	if err != nil {
		return nil
	}
	defer inv.folder.Close()
	return slices.DeleteFunc(choices(ctx, inv), func(choice string) bool { return !strings.HasPrefix(choice, typed) })
}

func deploymentChoices(ctx context.Context, inv *invocation) []string {
	src, err := inv.folder.ReadSource(ctx)
	if err != nil {
		return nil
	}
	return src.Stack.DeploymentNames()
}

// runChoices lists the newest runs with their statuses. It makes no store, recovers nothing and waits for no network.
func runChoices(ctx context.Context, inv *invocation) []string {
	const most = 20
	if inv.options.store == "" && inv.Env.Get("TERRACE_SERVER") != "" {
		return nil
	}
	dir, err := inv.folder.FindStore(ctx, defaultstore.Look)
	if err != nil || store.IsURL(dir) || !store.Exists(dir) {
		return nil
	}
	s, err := inv.folder.OpenStore(dir)
	if err != nil {
		return nil
	}
	k, _ := s.StackAt(inv.folder.Dir)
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
