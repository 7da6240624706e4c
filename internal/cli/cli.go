// Package cli turns a command line into calls on a local pipeline or a server, and their results into output and an exit code.
//
// Run parses the arguments and builds an invocation: the console, the stack's folder, the report files and the target.
// Each command has a struct for its own flags, with a run method that gets the invocation.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
)

// exit is an exit code. A command returns one as its error when it has already printed all there is to say.
type exit int

const (
	exitError   exit = 1
	exitChanges exit = 2
	exitWaiting exit = 3
	exitBlocked exit = 4
)

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Process is all that a command gets from the operating system.
type Process struct {
	console.Process
	// Signals delivers the signals that ask the command to stop. It may be nil.
	Signals <-chan os.Signal
	// ReleaseLog is set if the streams pass through the filter that protects a CI's log. It ends the filtering, and
	// returns the unfiltered streams and any error from writing to standard output.
	ReleaseLog func() (stdout, stderr io.Writer, err error)
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, process Process, args []string) (status int) {
	p := &program{ci: newCISession(process)}
	root := p.root()
	args, habits := translateHabits(root, args)
	args = withLongDashes(root, args)
	defer func() {
		status = p.ci.finish(root, args, p.options.json, status)
		if exit(status) == exitWaiting && !p.options.failOnWaiting {
			status = 0
		}
	}()
	// These two are looked up before parsing, so that even a wrong flag is reported in the form that was asked for.
	p.options.json = slices.Contains(beforeDoubleDash(args), "--json")
	p.console = console.New(process.Process, slices.Contains(beforeDoubleDash(args), "--no-color"))

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if process.Signals != nil {
		go stopOnSignals(process.Signals, p.console.Progress, cancel)
	}
	root.SetArgs(args)
	root.SetIn(process.Stdin)
	root.SetOut(process.Stdout)
	root.SetErr(process.Stderr)
	err := p.console.Check(habits)
	if err == nil {
		err = root.ExecuteContext(ctx)
	} else {
		c, rest, _ := root.Find(args)
		_ = c.ParseFlags(rest) // so that the error replaces the reports that the other flags name
	}
	if p.invocation == nil { // the arguments were refused, or only help was asked for
		p.invocation, _ = p.newInvocation()
	}
	if wasCancelled(ctx, err) {
		err = context.Canceled
	}
	code, _ := p.invocation.finish(err)
	return int(code)
}

// wasCancelled recognises a cancellation even in an error that kept only its text, as a diagnostic does.
func wasCancelled(ctx context.Context, err error) bool {
	_, isExit := errors.AsType[exit](err)
	return err != nil && ctx.Err() != nil && !isExit && strings.Contains(err.Error(), context.Canceled.Error())
}

// Commands returns the command tree, for the manual. It is to be read, not run.
func Commands() *cobra.Command { return (&program{}).root() }

// program is what exists before the command line has been parsed.
type program struct {
	options    globalOptions
	console    *console.Console
	ci         *ciSession  // nil outside a CI
	invocation *invocation // set once the flags are parsed
}

func (p *program) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "terrace",
		Short: "Take Terraform and OpenTofu code from a commit to a cloud safely",
		Long: "Terrace scans and plans your code, applies safe changes automatically, asks a person before it destroys anything,\n" +
			"and applies exactly what was approved.\n\n" +
			"Exit codes: 0 done, 1 error, 2 changes (--detailed-exitcode) or drift, 3 waiting for approval, 4 blocked.",
		Version: version(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: p.prepare,
	}
	root.SetFlagErrorFunc(usage)
	p.options.add(root.PersistentFlags())
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	cobra.EnableCommandSorting = false
	group("Make changes", initCommand(), generateCommand(), fmtCommand(), recursive(validateCommand()), testCommand(), recursive(scanCommand()), baselineCommand(),
		planCommand(), applyCommand(), recursive(driftCommand()), destroyCommand())
	group("Approve or stop a run", approveCommand(), rejectCommand(), cancelCommand())
	group("Inspect", runsCommand(), showCommand(), whyCommand(), logsCommand(), outputCommand(), resourcesCommand(), varsCommand(), consoleCommand(), graphCommand(), auditCommand())
	group("Maintain", stateCommand(), importCommand(), forceUnlockCommand(), filesCommand(), secretCommand(), execCommand(),
		bundleCommand(), providersCommand(), identityCommand(), ejectCommand(), backupCommand(), restoreCommand(), pruneCommand(), storeCommand())
	group("Work as a team", serverCommand(), loginCommand(), logoutCommand(), stackCommand(), moduleCommand(), credentialCommand(), userCommand(), policySetCommand(), hooksCommand())
	group("Move to Terrace", hcpCommand())
	root.AddCommand(ciCommand(), doctorCommand(), versionCommand())
	p.addCompletions(root)
	return root
}

// prepare runs between parsing and the command. It checks the global flags and chooses the target.
func (p *program) prepare(c *cobra.Command, args []string) error {
	inv, err := p.newInvocation()
	p.invocation = inv
	if err == nil {
		err = inv.reports.checkFiles()
	}
	if err := cmp.Or(noEmptyFlags(c), err); err != nil {
		return err
	}
	if c.Name() == "help" {
		if _, _, err := c.Root().Find(args); err != nil {
			c.Root().SetOut(p.console.Stderr) // cobra prints "Unknown help topic" as ordinary output
		}
	}
	c.SetContext(withInvocation(c.Context(), inv))
	if err := inv.chooseTarget(c); err != nil {
		return err
	}
	return inv.useCommit(c)
}

// newInvocation builds an invocation from the flags parsed so far. If they are wrong it returns one all the same,
// so that the error can be reported through it.
func (p *program) newInvocation() (*invocation, error) {
	p.console.JSON = p.options.json
	err := p.options.resolve(p.console.Env)
	return newInvocation(p.options, p.console, p.ci, nil), err
}
