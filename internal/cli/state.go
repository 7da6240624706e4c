package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

func (a *app) stateCommand() *cobra.Command {
	return parent("state", "Read and change a unit's state; every version is kept",
		a.orRemote(a.onUnit(&cobra.Command{Use: "list", Short: "List the resources", Args: takes(0, 0)}, reads, a.stateList), (*remote).stateList),
		a.statePullCommand(),
		a.statePushCommand(),
		a.orRemote(a.onUnit(&cobra.Command{Use: "history", Short: "List the versions, newest first", Args: takes(0, 0)}, reads, a.stateHistory), (*remote).stateHistory),
		a.onUnit(&cobra.Command{Use: "restore VERSION", Short: "Make an earlier version the state again", Args: takes(1, 1)}, writes, a.stateRestore),
		a.stateRenameCommand(),
		a.stateMigrateCommand(),
		a.stateInitCommand(),
		a.stateUnlockCommand(),
	)
}

func (a *app) stateList(ctx context.Context, w *workspace, u addr.Unit, _ []string) error {
	state, _, err := w.State(ctx, w.src, u)
	if err != nil {
		return err
	}
	return a.printResources(u, state)
}

func (a *app) printResources(u addr.Unit, state *change.State) error {
	type document struct {
		report.Header
		addr.Unit
		Resources []string `json:"resources"`
	}
	return answer(a, func(h report.Header) document { return document{h, u, report.List(state.Addresses())} }, func() {
		for _, address := range state.Addresses() {
			a.out.Text("", address)
		}
	})
}

func (a *app) statePullCommand() *cobra.Command {
	c := &cobra.Command{Use: "pull", Short: "Print the state file, secrets and all", Args: takes(0, 0)}
	version := c.Flags().Int("version", 0, "print version `N` of the history")
	a.onUnit(c, reads, func(ctx context.Context, w *workspace, u addr.Unit, _ []string) (err error) {
		var raw []byte
		if *version != 0 {
			raw, err = w.StateVersion(u, *version)
		} else {
			_, raw, err = w.State(ctx, w.src, u)
		}
		if err == nil && len(raw) == 0 {
			err = diag.Errorf(u.String()+" has no state yet", "It gets one from terrace apply or terrace state push.")
		}
		if err != nil {
			return err
		}
		a.err.Diagnostics(a.warnings)
		_, err = os.Stdout.Write(raw)
		return err
	})
	return a.orRemote(c, func(s *remote, ctx context.Context, u addr.Unit) error {
		raw, err := s.state(ctx, u, *version)
		if err == nil {
			_, err = os.Stdout.Write(raw)
		}
		return err
	})
}

func (a *app) statePushCommand() *cobra.Command {
	c := &cobra.Command{Use: "push FILE", Short: "Make a state file the unit's state; - reads standard input", Args: takes(1, 1)}
	force := c.Flags().Bool("force", false, "even if it is older, or another state altogether")
	return a.onUnit(c, writes, func(ctx context.Context, w *workspace, u addr.Unit, args []string) (err error) {
		var file []byte
		if args[0] == "-" {
			file, err = io.ReadAll(os.Stdin)
		} else {
			file, err = os.ReadFile(a.path(args[0]))
		}
		if err != nil {
			return diag.Errorf("Cannot read the state file", "%v.", err)
		}
		if err := w.PushState(ctx, w.src, u, args[0], file, *force); err != nil {
			return err
		}
		if workspace := w.WorkspaceRead(w.src, u); workspace != "" && !strings.Contains(filepath.ToSlash(args[0]), "/"+workspace+"/") {
			a.warnings = append(a.warnings, diag.Warnf("terraform.workspace is now "+strconv.Quote(workspace),
				"The module reads it. If this state was made in another workspace, such as default, set workspace in a deployment %q block of terrace.hcl.", u.Deployment))
		}
		return a.done(fmt.Sprintf("%s has that state now. Terrace does not keep the file up to date.\nCheck it with: %s plan -d %s",
			report.UnitName(u), a.invocation(), u.Deployment))
	})
}

func (a *app) stateHistory(_ context.Context, w *workspace, u addr.Unit, _ []string) error {
	history, err := w.Store.StateHistory(u, -1)
	if err != nil {
		return err
	}
	return a.printHistory(u, history)
}

func (a *app) printHistory(u addr.Unit, history []store.StateVersion) error {
	type version struct {
		Version   int       `json:"version"`
		Serial    uint64    `json:"serial"`
		Lineage   string    `json:"lineage"`
		Resources int       `json:"resources"`
		At        time.Time `json:"at"`
		By        string    `json:"by"`
		Run       string    `json:"run"`
		Note      string    `json:"note"`
		Location  string    `json:"location,omitempty"`
		Aside     bool      `json:"aside,omitempty"`
	}
	type document struct {
		report.Header
		addr.Unit
		Versions []version `json:"versions"`
	}
	versions := []version{}
	rows := [][]string{{"VERSION", "WHEN", "BY", "RUN", "SERIAL", "RESOURCES", "WHAT"}}
	for _, v := range history {
		versions = append(versions, version{v.Version, v.Serial, v.Lineage, v.Resources, v.At, v.By, v.Run, v.Note, v.Location, v.Aside})
		if v.Aside {
			v.Note += " (kept aside, never the state)"
		}
		rows = append(rows, []string{
			strconv.Itoa(v.Version), report.Time(v.At), report.Line(v.By), v.Run, strconv.FormatUint(v.Serial, 10), strconv.Itoa(v.Resources), report.Line(v.Note),
		})
	}
	return answer(a, func(h report.Header) document { return document{h, u, versions} }, func() { a.out.Table("", rows) })
}

func (a *app) stateRestore(ctx context.Context, w *workspace, u addr.Unit, args []string) error {
	version, err := strconv.Atoi(args[0])
	if err != nil {
		return diag.Errorf(args[0]+" is not a version", "Give a number from terrace state history.")
	}
	if err := w.RestoreState(ctx, w.src, u, version); err != nil {
		return err
	}
	return a.done(fmt.Sprintf("Version %d is the state of %s again. No resource was changed.", version, report.UnitName(u)))
}

func (a *app) stateMigrateCommand() *cobra.Command {
	c := &cobra.Command{Use: "migrate", Short: "Copy state from where it was last applied to where the files now keep it", Args: takes(0, 0)}
	component := c.Flags().StringP("component", "c", "", "only the component `NAME`")
	c.RunE = func(c *cobra.Command, _ []string) error {
		w, err := a.load(c.Context(), writes)
		if err != nil {
			return err
		}
		if err := w.FindLeftovers(c.Context(), w.src, w.names); err != nil {
			return err
		}
		only := run.Request{}
		if *component != "" {
			only.Components = []addr.Component{addr.Component(*component)}
		}
		moves, err := w.Migrate(c.Context(), w.src, func(u addr.Unit) bool { return slices.Contains(w.names, u.Deployment) && only.Selects(u.Component) }, false)
		for _, m := range moves {
			a.live.Notice(fmt.Sprintf("Copied the state of %s from %s to %s", report.UnitName(m.Unit), m.From, m.To))
		}
		err = errors.Join(err, w.Release(c.Context()))
		if err == nil && len(moves) == 0 {
			err = diag.Errorf("Nothing to migrate",
				"The files keep each state where it was last applied. Change the backend block first; to bring in a state file, use terrace state push.")
		}
		if err != nil {
			return err
		}
		return a.done(fmt.Sprintf("Migrated %s. The old copies are left as they are, and are no longer used.", report.Count(len(moves), "state")))
	}
	return c
}

func (a *app) stateInitCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Say that a deployment is new, by giving it an empty state", Args: takes(0, 0),
		Long: "Give an empty state to each deployment that has none. Terrace then no longer looks for its state under an earlier folder, name or backend.",
		RunE: func(c *cobra.Command, _ []string) error {
			w, err := a.load(c.Context(), writes)
			if err != nil {
				return err
			}
			var started []string
			for _, name := range w.names {
				made, err := w.InitState(c.Context(), w.src, name)
				if err != nil {
					return err
				}
				if made {
					started = append(started, name)
				}
			}
			if len(started) == 0 {
				return diag.Errorf("There is a state already", "Nothing was changed. See it with: %s state list", a.invocation())
			}
			return a.done("Gave an empty state to " + strings.Join(started, ", ") + ".")
		},
	}
}

func (a *app) stateUnlockCommand() *cobra.Command {
	c := &cobra.Command{Use: "unlock [LOCK_ID]", Short: "Free the locks that a killed process left in a backend", Args: takes(0, 1)}
	component := c.Flags().StringP("component", "c", "", "the component `NAME` that LOCK_ID belongs to")
	c.RunE = func(c *cobra.Command, args []string) error {
		w, u, err := a.loadUnit(c.Context(), writes, *component, len(args) == 0)
		if err != nil {
			return err
		}
		if err := w.Unlock(c.Context(), w.src, u, append(args, "")[0]); err != nil {
			return err
		}
		return a.done(report.UnitName(u) + " is now unlocked.")
	}
	return c
}
