package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/recovery"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// describeKey tells the user where to find the key of an open store.
func describeKey(s *store.Store, envKey string) string {
	file := s.KeyFile()
	if file != "" && envKey == "" {
		return "the content of " + file
	}
	return "the value that it has now"
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Write the whole store to one encrypted file", Args: takes(1, 1),
		Long: "Write the whole store, as it is at one moment, to one encrypted file. Servers and commands may go on using it.\n" +
			"The file does not contain the store's key, and cannot be restored without it.",
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			s, err := inv.folder.OpenExistingStore(c.Context())
			if err != nil {
				return err
			}
			if err := s.Backup(c.Context(), inv.folder.Path(args[0])); err != nil {
				return err
			}
			return inv.Done(fmt.Sprintf("Backed up the store in %s to %s.\nThe backup is encrypted and does not contain the key. "+
				"Keep the key somewhere else: to restore, TERRACE_KEY must be %s.", s.Location(), args[0], describeKey(s, inv.folder.Key())))
		}),
	}
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore FILE", Short: "Restore a backup into an empty store", Args: takes(1, 1),
		Long: "Restore a file that terrace backup wrote into an empty store, in a folder or in PostgreSQL.\n" +
			"TERRACE_KEY must be the key of the store that was backed up.",
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			location, err := inv.folder.FindStore(c.Context(), defaultstore.Create)
			if err != nil {
				return err
			}
			if err := store.Restore(c.Context(), inv.folder.Path(args[0]), location, inv.folder.Key()); err != nil {
				return err
			}
			s, err := inv.folder.OpenStore(location)
			if err == nil {
				err = errors.Join(recoverStore(c.Context(), inv, s), history.Restored(s, local.User(inv.Env), filepath.Base(args[0])))
			}
			if err != nil {
				return err
			}
			return inv.Done(fmt.Sprintf("Restored %s to the store in %s. Set the same TERRACE_KEY wherever it is used.\n"+
				"The store has no record of what was applied after the backup, so read the next plans with care.", args[0], s.Location()))
		}),
	}
}

// recoverStore recovers what dead processes left in a store.
func recoverStore(ctx context.Context, inv *invocation, s *store.Store) error {
	cache, err := inv.folder.CacheDir()
	if err != nil {
		return err
	}
	return recovery.Sweep(ctx, s, cache, inv.Progress.Notice)
}

// nameForSharing names the stack in dir, if it has no name, so that every checkout can find it in a shared store.
func nameForSharing(ctx context.Context, s *store.Store, dir string) error {
	k, err := s.StackAt(dir)
	if k == nil || k.Name != "" {
		return err
	}
	tree, err := source.Settings(ctx, dir)
	if err != nil {
		return err
	}
	cfg, diags := config.Read(tree)
	if err := diags.Err(); err != nil {
		return err
	}
	_, err = s.Stack(cfg.SharedName(), dir)
	return err
}

func storeCommand() *cobra.Command {
	return parent("store", "Move the store to PostgreSQL, or choose the folder's default store", storeAdoptCommand(), &cobra.Command{
		Use: "move URL", Short: "Move a folder's store to an empty PostgreSQL database", Args: takes(1, 1),
		Long: "Copy a folder's store to the empty database at a postgres:// URL, and mark the folder so that it can no longer be opened.\n" +
			"Stop the servers that use it first. The key stays the same.",
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			s, err := inv.folder.OpenExistingStore(c.Context())
			if err != nil {
				return err
			}
			if err := recoverStore(c.Context(), inv, s); err != nil {
				return err
			}
			if err := nameForSharing(c.Context(), s, inv.folder.Dir); err != nil {
				return err
			}
			if err := s.MoveTo(c.Context(), args[0]); err != nil {
				return err
			}
			return inv.Done(fmt.Sprintf("Moved the store in %s to %s. The folder can no longer be opened.\n"+
				"On every machine, set TERRACE_STORE to that URL, and TERRACE_KEY to %s.", s.Location(), store.Shown(args[0]), describeKey(s, inv.folder.Key())))
		}),
	})
}

func storeAdoptCommand() *cobra.Command {
	return &cobra.Command{
		Use: "adopt DIR", Short: "Make another store this folder's default store, for example after a move that Terrace did not detect", Args: takes(1, 1),
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			if err := defaultstore.Adopt(c.Context(), inv.folder.Dir, inv.folder.Path(args[0])); err != nil {
				return err
			}
			return inv.Done("This folder now uses that store. Check it with: " + inv.prefix() + " plan")
		}),
	}
}
