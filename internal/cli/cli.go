// Package cli is the command line: it reads flags, drives the pipeline with goroutines,
// and chooses what to print and which exit code to give.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
)

// exit is an exit code, for a command that has already said all there is to say.
type exit int

const (
	exitError   exit = 1
	exitChanges exit = 2
	exitWaiting exit = 3
	exitBlocked exit = 4
)

// failOnWaitingFlag spares a CI step the shell that would map the exit code, and would keep signals from Terrace.
const failOnWaitingFlag = "fail-on-waiting"

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Main runs one command and returns its exit code.
func Main(args []string) (status int) {
	session, err := joinCI()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error: cannot guard the CI's log:", err)
		return int(exitError)
	}
	a := &app{ci: session}
	root := a.root()
	args = withLongDashes(root, args)
	failOnWaiting := root.PersistentFlags().Lookup(failOnWaitingFlag).Value
	defer func() {
		status = a.leaveCI(root, args, status)
		if exit(status) == exitWaiting && failOnWaiting.String() == "false" {
			status = 0
		}
	}()
	// Known before parsing, so that even a wrong flag is answered in the form asked for.
	a.json, a.noColor = slices.Contains(own(args), "--json"), slices.Contains(own(args), "--no-color")
	a.setUpOutput()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a.onSignals(cancel)

	root.SetArgs(args)
	err = root.ExecuteContext(ctx)
	a.live.Clear()
	code := exit(0)
	if errors.Is(err, context.Canceled) || err != nil && ctx.Err() != nil && !errors.As(err, &code) && strings.Contains(err.Error(), context.Canceled.Error()) {
		err = diag.Errorf("Cancelled", "")
	}
	if err != nil && !errors.As(err, &code) {
		code = exitError
		a.fail(diag.From(err))
	}
	if err := a.close(); err != nil {
		a.err.Diagnostics(diag.From(err))
		return int(exitError)
	}
	return int(code)
}

// Commands returns the command tree, for the manual. It is to be read, not run.
func Commands() *cobra.Command { return (&app{}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "terrace",
		Short: "Take Terraform and OpenTofu code from a commit to a cloud safely",
		Long: "Terrace scans and plans, applies safe changes by rule, stops destroys for a person,\n" +
			"and applies exactly what was approved.\n\n" +
			"Exit codes: 0 done, 1 error, 2 changes (--detailed-exitcode) or drift, 3 waiting for approval, 4 blocked.",
		Version: version(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error { return cmp.Or(noEmptyFlags(c), a.setUp(), a.chooseServer(c)) },
	}
	root.SetFlagErrorFunc(usage)
	a.commonFlags(root.PersistentFlags())
	root.PersistentFlags().Bool(failOnWaitingFlag, true, "exit 3 when a run is left waiting; with =false, exit 0")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	cobra.EnableCommandSorting = false
	group("Make changes", a.initCommand(), a.generateCommand(), a.recursive(a.validateCommand()), a.recursive(a.scanCommand()), a.baselineCommand(),
		a.recursive(a.planCommand()), a.recursive(a.applyCommand()), a.recursive(a.driftCommand()), a.destroyCommand())
	group("Decide", a.approveCommand(), a.rejectCommand(), a.cancelCommand())
	group("Look", a.runsCommand(), a.showCommand(), a.logsCommand(), a.outputCommand(), a.varsCommand(), a.graphCommand(), a.auditCommand())
	group("Look after", a.stateCommand(), a.filesCommand(), a.secretCommand(), a.execCommand(), a.bundleCommand(), a.providersCommand(), a.identityCommand(), a.ejectCommand(),
		a.backupCommand(), a.restoreCommand(), a.storeCommand())
	group("Work as a team", a.serverCommand(), a.loginCommand(), a.logoutCommand(), a.stackCommand(), a.credentialCommand())
	root.AddCommand(a.ciCommand(), a.doctorCommand(), a.versionCommand())
	a.complete(root)
	return root
}

func usage(c *cobra.Command, err error) error {
	return diag.Errorf(err.Error(), "Usage: %s\nSee %s --help.", c.UseLine(), c.CommandPath())
}

// noEmptyFlags refuses what an unset shell variable leaves, since an empty -d or --digest would widen the command.
func noEmptyFlags(c *cobra.Command) (err error) {
	c.Flags().Visit(func(f *pflag.Flag) {
		empty := f.Value.String() == ""
		switch v := f.Value.(type) {
		case variableFlag:
			return
		case pflag.SliceValue:
			empty = len(v.GetSlice()) == 0 || slices.Contains(v.GetSlice(), "")
		}
		if empty && f.Name != "comment" {
			err = diag.Errorf("--"+f.Name+" is empty", "Give it a value, or leave it out. If a script set it, look for a variable that is not set.")
		}
	})
	return err
}

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usage(c, errors.New("an argument is missing"))
		case len(args) > most:
			return usage(c, errors.New("too many arguments")) // not quoted: one may be a secret
		}
		return nil
	}
}

// parent makes a command that only holds others, and refuses any that it lacks.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, RunE: func(c *cobra.Command, args []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		if len(args) == 0 {
			return diag.Errorf("Say what to do", "%s takes one of: %s.", c.CommandPath(), strings.Join(names, ", "))
		}
		return diag.Errorf("No such command: "+args[0], "%s takes one of: %s.%s", c.CommandPath(), strings.Join(names, ", "), diag.Suggest(args[0], names))
	}}
	c.AddCommand(children...)
	return c
}

// own returns the arguments before "--", which are Terrace's.
func own(args []string) []string {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i]
	}
	return args
}

// withLongDashes accepts the engine's habit of one dash, so that -destroy is never read as -d estroy.
func withLongDashes(root *cobra.Command, args []string) []string {
	long := map[string]bool{"help": true, "version": true}
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		for _, flags := range []*pflag.FlagSet{c.Flags(), c.PersistentFlags()} {
			flags.VisitAll(func(f *pflag.Flag) { long[f.Name] = true })
		}
		for _, child := range c.Commands() {
			visit(child)
		}
	}
	visit(root)
	args = slices.Clone(args)
	for i, arg := range own(args) {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && long[name[1:]] {
			args[i] = "-" + arg
		}
	}
	return args
}

// onSignals stops the work at the first signal. The engine is asked once, however many follow.
func (a *app) onSignals(cancel func()) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe must not end an apply
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	live := a.live
	go func() {
		<-signals
		live.Notice("Stopping.")
		cancel()
		<-signals
		live.Notice("An engine may be saving its state. Once more leaves it to finish by itself, for the next command to take in.")
		<-signals
		os.Exit(int(exitError))
	}()
}

// fail reports what stopped a command.
func (a *app) fail(diags diag.List) {
	diags = append(a.warnings, diags...).Unique()
	a.tellCI(nil, nil, diags)
	if !a.reported {
		unwritten := diag.From(a.writeReports(nil, nil, diags)) // which may add a warning
		diags = slices.Concat(diags, a.warnings, unwritten).Unique()
	}
	a.err.Diagnostics(diags)
	if a.json {
		_ = report.WriteJSON(a.documentOut(), report.Head(diags))
	}
}
