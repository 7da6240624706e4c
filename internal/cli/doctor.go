package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	enginechoice "github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

type health string

const (
	healthy  health = "ok"
	degraded health = "warning"
	broken   health = "error"
)

type checkup struct {
	Name   string `json:"name"`
	Status health `json:"status"`
	Detail string `json:"detail"`
}

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check this machine, the stack and its store; downloads nothing", Args: takes(0, 0),
		RunE: handler(func(c *cobra.Command, inv *invocation, _ []string) error {
			checks := examine(c.Context(), inv)
			reads, unbounded := examineReads(c.Context(), inv.folder)
			checks = append(checks, reads...)
			var rows [][]string
			for _, check := range checks {
				mark := map[health]string{healthy: inv.Out.Green("✓"), degraded: inv.Out.Yellow("!"), broken: inv.Out.Red("✗")}[check.Status]
				rows = append(rows, []string{mark, check.Name, report.Line(check.Detail)})
				if check.Status == broken && inv.JSON {
					inv.Warn(diag.Errorf(check.Name, "%s", check.Detail))
				}
			}
			type document struct {
				report.Header
				Checks    []checkup        `json:"checks"`
				Unbounded []unboundedStack `json:"unbounded"`
			}
			err := console.Answer(inv.Console, func(h report.Header) document { return document{h, checks, unbounded} }, func() { inv.Out.Table("", rows) })
			for _, check := range checks {
				if err == nil && check.Status == broken {
					return exitError
				}
			}
			return err
		}),
	}
}

func examine(ctx context.Context, inv *invocation) []checkup {
	var checks []checkup
	add := func(name string, failure health, detail string, err error) {
		if err != nil {
			checks = append(checks, checkup{name, failure, err.Error()})
		} else {
			checks = append(checks, checkup{name, healthy, detail})
		}
	}
	settings, hasPointers := &stack.Stack{}, false
	var (
		chosen   = enginechoice.Choice{Engine: inv.folder.Engine}
		conflict error
	)
	if err := format.Check(inv.folder.Dir); err != nil {
		add("stack", degraded, "", err)
	} else if src, err := inv.folder.ReadSource(ctx); err != nil {
		add("stack", broken, "", err)
	} else {
		chosen, conflict = chooseEngine(ctx, inv.folder, src)
		settings, hasPointers = src.Stack, src.Tree.Snapshot.HasPointers()
		names := settings.DeploymentNames()
		add("stack", broken, fmt.Sprintf("%s; deployments: %s", report.Count(len(settings.Components), "component"), strings.Join(names, ", ")),
			policy.Read(src).Check(ctx, names, nil).Err())
	}

	cache, err := inv.folder.CacheDir()
	if err == nil {
		err = writable(cache)
	}
	add("cache", broken, cache, err)

	want := settings.Engine
	want.Name = chosen.Engine
	bin, err := install.Ensure(ctx, want, install.Options{Cache: cache, Env: append(slices.Clone(inv.Env), "TERRACE_NO_DOWNLOAD=1")})
	why := ""
	if chosen.Basis != enginechoice.Named && chosen.Basis != enginechoice.Default {
		why = fmt.Sprintf("; %s was chosen since %s", chosen.Engine.Title(), chosen.Reason)
	}
	switch {
	case conflict != nil:
		add("engine", degraded, "", conflict)
	case errors.As(err, &install.TooOldError{}) || err == nil || inv.Env.Get("TERRACE_NO_DOWNLOAD") != "":
		add("engine", broken, fmt.Sprintf("%s %s at %s%s", bin.Name, bin.Version, bin.Path, why), err)
	default:
		add("engine", degraded, "", errors.New("no suitable version is installed, so the first run will try to download one"+why))
	}

	scanner, partial, err := checkovVersion(ctx, inv.Env)
	if partial {
		add("checkov", degraded, "", errors.New(scanner+", built without its graph checks (most CKV2 ids); pipx install checkov has them"))
	} else {
		add("checkov", map[bool]health{true: broken, false: degraded}[settings.Checkov.Required], scanner, err)
	}

	git, err := exec.LookPath("git")
	if err != nil {
		err = errors.New("not on PATH, so runs cannot name their commit")
	}
	add("git", degraded, git, err)
	if hasPointers {
		lfs, err := exec.LookPath("git-lfs")
		if err != nil {
			err = errors.New("not on PATH, so a run stops if it may read one of this clone's Git LFS pointers")
		}
		add("git-lfs", degraded, lfs, err)
	}

	detail, err := examineStore(ctx, inv.folder)
	add("store", broken, detail, err)
	return checks
}

// chooseEngine chooses the engine as a run would. Unlike EngineChooser, it also consults a store in PostgreSQL.
func chooseEngine(ctx context.Context, folder *local.Folder, src *load.Source) (enginechoice.Choice, error) {
	chooser := folder.EngineChooser(ctx)
	dir, _ := folder.StoreLocation()
	if store.IsURL(dir) {
		if p, err := folder.Open(ctx, local.ReadOnly); err == nil { // examineStore reports the error
			chooser = p.Loader.Chooser()
		}
	}
	return chooser.Choose(ctx, src, src.Stack.DeploymentNames())
}

func writable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "probe")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

func checkovVersion(ctx context.Context, env []string) (version string, partial bool, err error) {
	scanner, err := checkov.Find(checkov.Options{Env: env, Temp: os.TempDir()})
	if err != nil {
		return "", false, fmt.Errorf("%w; install it to have source and plans scanned", err)
	}
	version, err = scanner.Version(ctx)
	partial = err == nil && scanner.LacksGraphChecks(ctx)
	return version, partial, errors.Join(err, scanner.Close())
}

func examineStore(ctx context.Context, folder *local.Folder) (string, error) {
	dir, err := folder.FindStore(ctx, defaultstore.Look)
	if err != nil || !store.Exists(dir) {
		return "none yet; the first run creates it", err
	}
	p, err := folder.Open(ctx, local.ReadOnly)
	if err != nil {
		return "", err
	}
	waiting, err := p.Store.WaitingRuns()
	return fmt.Sprintf("%s; %s waiting", p.Store.Location(), report.Count(len(waiting), "run")), errors.Join(err, p.Store.Verify())
}
