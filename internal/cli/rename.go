package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

type stateRenameOptions struct{ wholeStack bool }

func stateRenameCommand() *cobra.Command {
	o := &stateRenameOptions{}
	c := &cobra.Command{
		Use: "rename FROM TO", Short: "Rename the state of a deployment or a component", Args: takes(2, 2),
		Long: "Rename the state of a deployment or a component, to match its new name in the configuration. Its history moves with it.\n" +
			"A component is renamed in every deployment that has it, unless -d chooses some.",
		Example: "  terrace state rename default dev\n  terrace state rename db 'db[\"eu\"]' -d prd",
		RunE:    handler(o.run),
	}
	c.Flags().BoolVar(&o.wholeStack, "stack", false, "rename the stack itself in a shared store")
	return c
}

func (o *stateRenameOptions) run(c *cobra.Command, inv *invocation, args []string) error {
	if o.wholeStack {
		return renameStack(c.Context(), inv, args[0], args[1])
	}
	return renameState(c.Context(), inv, args[0], args[1])
}

func renameState(ctx context.Context, inv *invocation, from, to string) error {
	w, err := inv.folder.Load(ctx, local.ReadWrite)
	if err != nil {
		return err
	}
	stored, err := w.Store.Units()
	if err != nil {
		return err
	}
	var (
		moves [][2]addr.Unit
		known []string
	)
	for _, u := range stored {
		known = append(known, u.Deployment, string(u.Component))
		// Renaming a component block renames all of its instances, such as db["eu"].
		key, named := strings.CutPrefix(string(u.Component), strings.TrimPrefix(from, "component."))
		if rec, err := w.Store.Unit(u); err == nil && key != "" && rec.Snapshot == "" {
			if state, err := w.Store.CurrentState(u); err == nil && state.Resources == 0 {
				continue // this instance was destroyed, so the configuration has no new name for it
			}
		}
		if named && (key == "" || key[0] == '[') && slices.Contains(w.Names, u.Deployment) {
			target, err := w.Eval.FindUnit(w.Source, u.Deployment, addr.Component(to+key))
			if err != nil {
				return err
			}
			moves = append(moves, [2]addr.Unit{u, target})
		}
	}
	if slices.ContainsFunc(stored, func(u addr.Unit) bool { return u.Deployment == from }) && (len(moves) == 0 || !w.Explicit) {
		if _, err := w.Source.Deployment(to); err != nil {
			return diag.Errorf("The configuration has no deployment named "+to, "Rename it there first. It has: %s.", strings.Join(w.Source.Stack.DeploymentNames(), ", "))
		}
		moves = [][2]addr.Unit{{{Deployment: from}, {Deployment: to}}}
	}
	switch {
	case len(moves) == 0:
		return diag.Errorf("Nothing named "+from+" has state", "FROM is a deployment or a component that has been applied.%s", diag.Suggest(from, known))
	case moves[0][0] == moves[0][1]:
		return diag.Errorf("FROM and TO are the same", "Give the old name and then the new one.")
	}
	if err := w.State.Rename(ctx, w.Source, moves); err != nil {
		return err
	}
	return inv.Done(fmt.Sprintf("%s is now %s. Check it with: %s plan", from, to, inv.prefix()))
}

func renameStack(ctx context.Context, inv *invocation, from, to string) error {
	if !addr.ValidName(to) {
		return diag.Errorf("Invalid stack name", "%s", config.NameRule)
	}
	s, err := inv.folder.OpenExistingStore(ctx)
	if err != nil {
		return err
	}
	err = s.Update(func(tx *store.Store) error {
		k, err := tx.RenameStack(from, to)
		if err != nil {
			return err
		}
		return k.Record(run.Event{At: time.Now().UTC(), By: local.User(inv.Env), Action: run.ActionState, Detail: "rename the stack from " + from})
	})
	if err != nil {
		return err
	}
	return inv.Done(fmt.Sprintf("The stack %s is now %s.", from, to))
}
