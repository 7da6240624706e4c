package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/diag"
	enginechoice "github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

type health string

const (
	healthy health = "ok"
	lacking health = "warning"
	broken  health = "error"
)

type checkup struct {
	Name   string `json:"name"`
	Status health `json:"status"`
	Detail string `json:"detail"`
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check this machine, the stack and its store; downloads nothing", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			checks := a.examine(c.Context())
			reads, unbounded := examineReads(c.Context(), a.dir, a.engine, a.excluded())
			checks = append(checks, reads...)
			var rows [][]string
			for _, check := range checks {
				mark := map[health]string{healthy: a.out.Green("✓"), lacking: a.out.Yellow("!"), broken: a.out.Red("✗")}[check.Status]
				rows = append(rows, []string{mark, check.Name, report.Line(check.Detail)})
				if check.Status == broken && a.json {
					a.warnings = append(a.warnings, diag.Errorf(check.Name, "%s", check.Detail))
				}
			}
			type document struct {
				report.Header
				Checks    []checkup        `json:"checks"`
				Unbounded []unboundedStack `json:"unbounded"`
			}
			err := answer(a, func(h report.Header) document { return document{h, checks, unbounded} }, func() { a.out.Table("", rows) })
			for _, check := range checks {
				if err == nil && check.Status == broken {
					return exitError
				}
			}
			return err
		},
	}
}

func (a *app) examine(ctx context.Context) []checkup {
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
		chosen   = enginechoice.Choice{Engine: stack.EngineName(a.engine)}
		conflict error
	)
	if err := format.Check(a.dir); err != nil {
		add("stack", lacking, "", err)
	} else if src, err := a.readFiles(ctx); err != nil {
		add("stack", broken, "", err)
	} else {
		chosen, conflict = a.chooseEngine(ctx, src)
		settings, hasPointers = src.Stack, src.Tree.Snapshot.HasPointers()
		names := settings.DeploymentNames()
		add("stack", broken, fmt.Sprintf("%s; deployments: %s", report.Count(len(settings.Components), "component"), strings.Join(names, ", ")),
			src.Check(ctx, names, nil).Err())
	}

	cache, err := cacheDir()
	if err == nil {
		err = writable(cache)
	}
	add("cache", broken, cache, err)

	want := settings.Engine
	want.Name = chosen.Engine
	bin, err := install.Ensure(ctx, want, install.Options{Cache: cache, Env: append(os.Environ(), "TERRACE_NO_DOWNLOAD=1")})
	why := ""
	if chosen.Basis != enginechoice.Named && chosen.Basis != enginechoice.Default {
		why = fmt.Sprintf("; %s was chosen since %s", chosen.Engine.Title(), chosen.Reason)
	}
	switch {
	case conflict != nil:
		add("engine", lacking, "", conflict)
	case errors.As(err, &install.TooOldError{}) || err == nil || os.Getenv("TERRACE_NO_DOWNLOAD") != "":
		add("engine", broken, fmt.Sprintf("%s %s at %s%s", bin.Name, bin.Version, bin.Path, why), err)
	default:
		add("engine", lacking, "", errors.New("none that fits is installed, so the first run will try to download one"+why))
	}

	scanner, partial, err := checkovVersion(ctx)
	if partial {
		add("checkov", lacking, "", errors.New(scanner+", built without its graph checks (most CKV2 ids); pipx install checkov has them"))
	} else {
		add("checkov", map[bool]health{true: broken, false: lacking}[settings.Checkov.Required], scanner, err)
	}

	git, err := exec.LookPath("git")
	if err != nil {
		err = errors.New("not on PATH, so runs cannot name their commit")
	}
	add("git", lacking, git, err)
	if hasPointers {
		lfs, err := exec.LookPath("git-lfs")
		if err != nil {
			err = errors.New("not on PATH, so a run stops if it may read one of this clone's Git LFS pointers")
		}
		add("git-lfs", lacking, lfs, err)
	}

	detail, err := a.examineStore(ctx)
	add("store", broken, detail, err)
	return checks
}

// chooseEngine asks the stack's own store, which may be a database, if there is one.
func (a *app) chooseEngine(ctx context.Context, src *pipeline.Source) (enginechoice.Choice, error) {
	chooser := a.chooser(ctx)
	if dir, _ := a.storeDir(); store.IsURL(dir) {
		if p, err := a.open(ctx, reads); err == nil { // the store's own check reports a fault
			chooser = p.Chooser()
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

func checkovVersion(ctx context.Context) (version string, partial bool, err error) {
	scanner, err := checkov.Find(checkov.Options{Env: os.Environ(), Temp: os.TempDir()})
	if err != nil {
		return "", false, fmt.Errorf("%w; install it to have source and plans scanned", err)
	}
	version, err = scanner.Version(ctx)
	partial = err == nil && scanner.LacksGraphChecks(ctx)
	return version, partial, errors.Join(err, scanner.Close())
}

func (a *app) examineStore(ctx context.Context) (string, error) {
	dir, err := a.findStore(ctx, defaultstore.Look)
	if err != nil || !store.Exists(dir) {
		return "none yet; the first run makes it", err
	}
	p, err := a.open(ctx, reads)
	if err != nil {
		return "", err
	}
	waiting, err := p.Store.WaitingRuns()
	return fmt.Sprintf("%s; %s waiting", p.Store.Location(), report.Count(len(waiting), "run")), errors.Join(err, p.Store.Verify())
}
