package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// wholeStore opens the store for a command that concerns no one stack, and that must not make one.
func (a *app) wholeStore(ctx context.Context) (*store.Store, error) {
	location, err := a.findStore(ctx, defaultstore.Secure)
	if err != nil {
		return nil, err
	}
	if !store.Exists(location) {
		return nil, diag.Errorf("There is no store in "+location, "Name the store with --store.")
	}
	return a.openStore(location)
}

// keyOf says where the key of an open store is.
func keyOf(s *store.Store) string {
	if file := s.KeyFile(); file != "" && os.Getenv("TERRACE_KEY") == "" {
		return "the content of " + file
	}
	return "the value that it has now"
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Write the whole store to one encrypted file", Args: takes(1, 1),
		Long: "Write the whole store, as it is at one moment, to one encrypted file. Servers and commands may go on using it.\n" +
			"The file does not contain the store's key, and cannot be restored without it.",
		RunE: func(c *cobra.Command, args []string) error {
			s, err := a.wholeStore(c.Context())
			if err != nil {
				return err
			}
			if err := s.Backup(c.Context(), a.path(args[0])); err != nil {
				return err
			}
			return a.done(fmt.Sprintf("Backed up the store in %s to %s.\nThe backup is encrypted and does not contain the key. "+
				"Keep that elsewhere: to restore, TERRACE_KEY must be %s.", s.Location(), args[0], keyOf(s)))
		},
	}
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty store from a backup", Args: takes(1, 1),
		Long: "Fill an empty store, in a folder or in PostgreSQL, from a file that terrace backup wrote.\n" +
			"TERRACE_KEY must be the key of the store that was backed up.",
		RunE: func(c *cobra.Command, args []string) error {
			location, err := a.findStore(c.Context(), defaultstore.Create)
			if err != nil {
				return err
			}
			if err := store.Restore(c.Context(), a.path(args[0]), location, os.Getenv("TERRACE_KEY")); err != nil {
				return err
			}
			s, err := a.openStore(location)
			if err == nil {
				err = errors.Join(a.reap(c, s), pipeline.Restored(s, person(), filepath.Base(args[0])))
			}
			if err != nil {
				return err
			}
			return a.done(fmt.Sprintf("Restored %s to the store in %s. Set the same TERRACE_KEY wherever it is used.\n"+
				"It knows nothing of what was applied since the backup, so read the next plans with care.", args[0], s.Location()))
		},
	}
}

func (a *app) reap(c *cobra.Command, s *store.Store) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	return pipeline.Reap(c.Context(), s, cache, a.live.Notice)
}

// nameForSharing gives this folder's unnamed stack the name by which every checkout will look for it in a shared store.
func (a *app) nameForSharing(c *cobra.Command, s *store.Store) error {
	k, err := s.StackAt(a.dir)
	if k == nil || k.Name != "" {
		return err
	}
	tree, err := source.Settings(c.Context(), a.dir)
	if err != nil {
		return err
	}
	cfg, diags := config.Read(tree)
	if err := diags.Err(); err != nil {
		return err
	}
	_, err = s.Stack(cfg.SharedName(), a.dir)
	return err
}

func (a *app) storeCommand() *cobra.Command {
	return parent("store", "Move the store to PostgreSQL, or choose the folder's own", a.storeAdoptCommand(), &cobra.Command{
		Use: "move URL", Short: "Move a folder's store to an empty PostgreSQL database", Args: takes(1, 1),
		Long: "Copy a folder's store to the empty database at a postgres:// URL, and mark the folder so that it opens no more.\n" +
			"Stop the servers that use it first. The key stays the same.",
		RunE: func(c *cobra.Command, args []string) error {
			s, err := a.wholeStore(c.Context())
			if err != nil {
				return err
			}
			if err := a.reap(c, s); err != nil {
				return err
			}
			if err := a.nameForSharing(c, s); err != nil {
				return err
			}
			if err := s.MoveTo(c.Context(), args[0]); err != nil {
				return err
			}
			return a.done(fmt.Sprintf("Moved the store in %s to %s. The folder opens no more.\n"+
				"On every machine, set TERRACE_STORE to that URL, and TERRACE_KEY to %s.", s.Location(), store.Shown(args[0]), keyOf(s)))
		},
	})
}
