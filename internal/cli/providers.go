package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/stateops"
)

type providersLockOptions struct{ stateops.LockOptions }

func providersCommand() *cobra.Command {
	o := &providersLockOptions{}
	lock := &cobra.Command{
		Use: "lock", Short: "Write the lock file that pins providers on either engine", Args: takes(0, 0),
		Example: "  terrace providers lock --platform linux_amd64 --platform darwin_arm64",
		RunE:    handler(o.run),
	}
	lock.Flags().BoolVar(&o.Upgrade, "upgrade", false, "move to the newest versions that the constraints allow")
	lock.Flags().StringSliceVar(&o.Platforms, "platform", nil, "add the hashes for `OS_ARCH`; repeatable")
	return parent("providers", "Pin the versions of providers", lock)
}

var platformName = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)

func (o *providersLockOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	ctx := c.Context()
	for _, platform := range o.Platforms {
		if !platformName.MatchString(platform) {
			return diag.Errorf("Invalid platform "+platform, "Give a system and an architecture, such as linux_amd64 or darwin_arm64.")
		}
	}
	w, err := inv.folder.Load(ctx, local.Temporary)
	if err != nil {
		return err
	}
	locks, err := w.State.LockProviders(ctx, w.Source, o.LockOptions)
	if err != nil {
		return err
	}
	type file struct {
		File      string        `json:"file"`
		Providers []workdir.Pin `json:"providers"`
	}
	type document struct {
		report.Header
		Files []file `json:"files"`
	}
	files := []file{}
	for _, lock := range locks {
		if _, err := os.Stat(inv.folder.Path(lock.Name)); err != nil && len(lock.Pins) == 0 {
			continue
		}
		if err := replaceFile(inv.folder.Path(lock.Name), lock.Content); err != nil {
			return diag.Errorf("Cannot write the lock file", "%v.", err).At(diag.Pos{File: lock.Name})
		}
		files = append(files, file{lock.Name, report.List(lock.Pins)})
	}
	return console.Answer(inv.Console, func(h report.Header) document { return document{h, files} }, func() {
		if len(files) == 0 {
			inv.Out.Linef("The stack needs no provider, so there is nothing to lock.")
		}
		for _, f := range files {
			inv.Out.Linef("%s", inv.Out.Green("✓ wrote "+report.Line(f.File)))
			for _, pin := range f.Providers {
				inv.Out.Text("  ", pin.Source+" "+pin.Version)
			}
		}
	})
}

// replaceFile writes a world-readable file atomically. If the name is a link, the file that it points to is replaced.
func replaceFile(name string, content []byte) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".terrace-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(content)
	if err := errors.Join(err, f.Chmod(0o644), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}
