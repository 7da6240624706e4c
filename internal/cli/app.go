package cli

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"
	xterm "golang.org/x/term"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/vars"
)

// app is one invocation: its common flags, its streams, and what it has opened.
type app struct {
	chdir, storeFlag, engine string
	deployments              []string
	variables                []vars.Flag
	bundle                   bundleFlags
	parallelism              int
	lockTimeout              time.Duration
	json, noColor, timing    bool
	outFile                  string
	junit, sarif, markdown   string
	serverFlag, stackFlag    string

	dir      string // the stack's folder, absolute
	out, err report.Printer
	live     *report.Live
	warnings diag.List // met on the way, and reported with the result
	file     *runFile  // the run file that this command was given
	reported bool      // the report files are written
	closers  []func() error

	applying       string  // apply or destroy, if this command starts such a run
	mayLackModules bool    // the command runs the source of the last apply
	checksDrift    bool    // so it creates no storage
	member         *member // nil unless this is one stack of several
	ci             *ciSession
	remote         *remote // nil unless the command works against a server
}

func (a *app) commonFlags(f *pflag.FlagSet) {
	f.SortFlags = false
	f.StringVarP(&a.chdir, "chdir", "C", "", "run as if started in `DIR`")
	f.StringSliceVarP(&a.deployments, "deployment", "d", nil, "only the deployment `NAME`; repeatable")
	f.Var(variableFlag{&a.variables, false}, "var", "set a variable, as `NAME=VALUE`; repeatable")
	f.Var(variableFlag{&a.variables, true}, "var-file", "read variables from `FILE`; repeatable")
	a.bundle.add(f)
	f.StringVar(&a.engine, "engine", "", "the engine `NAME`: tofu or terraform (TERRACE_ENGINE)")
	f.IntVar(&a.parallelism, "parallelism", pipeline.DefaultParallelism(), "work on `N` units at once")
	f.DurationVar(&a.lockTimeout, "lock-timeout", 0, "how long to wait for a deployment that another command holds")
	f.StringVar(&a.storeFlag, "store", "", "keep runs and state in `DIR`, or at a postgres:// URL (TERRACE_STORE)")
	f.StringVar(&a.serverFlag, "server", "", "work against the server at `URL` (TERRACE_SERVER)")
	f.StringVar(&a.stackFlag, "stack", "", "on a server, the stack `NAME` (TERRACE_STACK)")
	f.BoolVar(&a.json, "json", a.json, "print one JSON document; progress goes to standard error")
	f.StringVar(&a.junit, "junit", "", "write the findings to `FILE` as JUnit XML")
	f.StringVar(&a.sarif, "sarif", "", "write the findings to `FILE` as SARIF")
	f.StringVar(&a.markdown, "markdown", "", "write a summary to `FILE` as Markdown")
	f.BoolVar(&a.timing, "timing", false, "print how long each step of a run took")
	f.BoolVar(&a.noColor, "no-color", a.noColor, "print no colour (NO_COLOR)")
}

// variableFlag keeps --var and --var-file in one list, since their order decides which wins.
type variableFlag struct {
	list *[]vars.Flag
	file bool
}

func (v variableFlag) String() string { return "" }
func (v variableFlag) Type() string   { return "string" }
func (v variableFlag) Set(value string) error {
	*v.list = append(*v.list, vars.Flag{File: v.file, Value: value})
	return nil
}

func isTerminal(f *os.File) bool { return xterm.IsTerminal(int(f.Fd())) }

func (a *app) setUpOutput() {
	capable := os.Getenv("TERM") != "dumb"
	printer := func(f *os.File) report.Printer {
		return report.Printer{W: f, Style: term.Style{Color: capable && isTerminal(f) && !a.noColor && os.Getenv("NO_COLOR") == ""}}
	}
	a.out, a.err = printer(os.Stdout), printer(os.Stderr)
	var size func() (int, int)
	if capable && isTerminal(os.Stderr) {
		size = func() (int, int) {
			columns, rows, _ := xterm.GetSize(int(os.Stderr.Fd()))
			return cmp.Or(columns, 80), cmp.Or(rows, 24)
		}
	}
	a.live = report.NewLive(a.err, size)
}

func (a *app) setUp() (err error) {
	a.dir, err = filepath.Abs(a.chdir)
	if err == nil {
		a.dir, err = filepath.EvalSymlinks(a.dir)
	}
	if err != nil {
		return diag.Errorf("Cannot use that folder", "%v. Check the value of -C.", err)
	}
	a.engine = cmp.Or(a.engine, os.Getenv("TERRACE_ENGINE"))
	if a.engine == "opentofu" {
		a.engine = string(stack.Tofu)
	}
	if !slices.Contains([]stack.EngineName{"", stack.Tofu, stack.Terraform}, stack.EngineName(a.engine)) {
		return diag.Errorf("Unknown engine "+a.engine, "--engine and TERRACE_ENGINE take tofu or terraform.")
	}
	if a.parallelism < 1 {
		return diag.Errorf("--parallelism must be at least 1", "It is the number of units that may run at once.")
	}
	return a.checkReportFiles()
}

// path resolves a path that the user typed.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(a.dir, name)
}

func (a *app) close() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// invocation is how to call Terrace on the same stack again.
func (a *app) invocation() string {
	words := "terrace"
	for _, flag := range [][2]string{{"-C", a.chdir}, {"--store", store.Shown(a.storeFlag)}, {"--server", a.serverFlag}, {"--stack", a.stackFlag}} {
		if flag[1] != "" {
			words += " " + flag[0] + " " + diag.ShellWord(flag[1])
		}
	}
	return words
}

// person names whoever is at the keyboard, for the record.
func person() string {
	if name := cmp.Or(os.Getenv("TERRACE_USER"), ciJob().Actor); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), "unknown")
}

// answer prints a command's result: the document with --json, and otherwise the warnings and then text.
func answer[T any](a *app, doc func(report.Header) T, text func()) error {
	if a.json {
		return report.WriteJSON(a.documentOut(), doc(report.Head(a.warnings.Unique())))
	}
	a.err.Diagnostics(a.warnings.Unique())
	text()
	return nil
}

// done prints the result of a command that only has to say that it worked.
func (a *app) done(message string) error {
	type document struct {
		report.Header
		Message string `json:"message"`
	}
	return answer(a, func(h report.Header) document { return document{h, message} }, func() { a.out.Text("", message) })
}
