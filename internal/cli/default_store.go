package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// findStore is storeDir for a command that opens the store. A folder's own may lie in its repository.
func (a *app) findStore(ctx context.Context, intent defaultstore.Intent) (string, error) {
	dir, err := a.storeDir()
	if err != nil || store.IsURL(dir) || filepath.Base(dir) != defaultstore.Name {
		return dir, err
	}
	if _, err := os.Stat(filepath.Dir(dir)); errors.Is(err, os.ErrNotExist) {
		return dir, nil
	}
	// A CI's git folder lasts no longer than its checkout, and its cache may hold the folder as it is.
	if a.storeNamed() || a.onCI() {
		intent = defaultstore.Look
	}
	warnings, err := defaultstore.Find(ctx, filepath.Dir(dir), intent)
	a.warnings = append(a.warnings, warnings...)
	return dir, err
}

// guardOtherStores refuses to start from nothing while another store holds the stack's resources: the folder's own,
// or that of a folder which the stack was moved from.
func (a *app) guardOtherStores(ctx context.Context, w *workspace) error {
	units, err := w.Store.Units()
	fresh := slices.DeleteFunc(slices.Clone(w.names), func(name string) bool {
		return slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == name })
	})
	if err != nil || len(fresh) == 0 {
		return err
	}
	own := a.path(defaultstore.Name)
	if dir, _ := a.storeDir(); dir != own {
		if _, err := defaultstore.Find(ctx, a.dir, defaultstore.Look); err != nil {
			return err
		}
		held, err := heldIn(own, fresh)
		if err != nil {
			return err
		}
		if held != "" {
			return diag.Errorf("The state of "+held+" is in "+defaultstore.Name,
				"A run with the store in %s would create its resources again. Leave out --store and TERRACE_STORE, or carry the state over with "+
					"terrace state pull and terrace state push.", w.Store.Location())
		}
	}
	former, err := defaultstore.LeftBehind(ctx, a.dir)
	if err != nil {
		return err
	}
	for _, f := range former {
		held, err := heldIn(f.Store, fresh)
		if err != nil {
			return err
		}
		if held != "" {
			return diag.Errorf("This stack may have left its state behind in "+f.Dir,
				"Its files came from there, and the store of that folder has resources in %s.\n"+
					"  if it was moved here:    terrace store adopt %s\n"+
					"  if this is a new stack:  terrace state init", held, diag.ShellWord(f.Store))
		}
	}
	return nil
}

// heldIn names a unit of some deployments that has resources in a folder's own store; "" if there is none.
func heldIn(dir string, deployments []string) (string, error) {
	if !store.Exists(dir) {
		return "", nil
	}
	s, err := store.Open(dir, os.Getenv("TERRACE_KEY"))
	if err != nil {
		s, err = store.Open(dir, "")
		if err != nil {
			return "", nil //nolint:nilerr // a store with another key is not this user's
		}
	}
	defer s.Close()
	k, err := s.StackAt(filepath.Dir(dir))
	if k == nil {
		return "", err
	}
	units, err := k.Units()
	if err != nil {
		return "", err
	}
	for _, u := range units {
		state, err := k.CurrentState(u)
		if err != nil {
			return "", err
		}
		if (state.Resources > 0 || state.Encrypted) && state.Location == "" && slices.Contains(deployments, u.Deployment) {
			return u.String(), nil
		}
	}
	return "", nil
}

func (a *app) storeAdoptCommand() *cobra.Command {
	return &cobra.Command{
		Use: "adopt DIR", Short: "Make another store this folder's own, as after a move that Terrace could not follow", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if err := defaultstore.Adopt(c.Context(), a.dir, a.path(args[0])); err != nil {
				return err
			}
			return a.done("This folder now uses that store. Check it with: " + a.invocation() + " plan")
		},
	}
}
