package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
)

// invocation holds the parts that a command works with. With --recursive, each stack gets its own.
type invocation struct {
	*console.Console
	options globalOptions
	folder  *local.Folder
	reports *reporter
	// target is this machine, unless chooseTarget has chosen a server.
	target target
}

// newInvocation builds an invocation from resolved options. result is nil, unless this is one stack of a --recursive command.
func newInvocation(o globalOptions, c *console.Console, job *ciSession, result *stackResult) *invocation {
	inv := &invocation{
		Console: c,
		options: o,
		folder:  local.New(o.local(c.Env), c),
		reports: &reporter{files: o.reports, dir: o.dir, chdir: o.chdir, console: c, ci: job, collected: result},
	}
	inv.target = localTarget{inv}
	return inv
}

type invocationKey struct{}

func withInvocation(ctx context.Context, inv *invocation) context.Context {
	return context.WithValue(ctx, invocationKey{}, inv)
}

// handler adapts a command's function to cobra. The invocation does not exist yet when the command tree is built,
// so it travels in the command's context.
func handler(run func(c *cobra.Command, inv *invocation, args []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		return run(c, c.Context().Value(invocationKey{}).(*invocation), args)
	}
}

// prefix returns the start of a command line that acts on the same stack, such as "terrace -C network".
func (inv *invocation) prefix() string { return inv.options.commandPrefix() }

// finish reports the error that a command returned, if any, and closes what the command opened.
// It returns the exit code, and the errors from closing, which it has printed too.
func (inv *invocation) finish(err error) (exit, diag.List) {
	inv.Progress.Clear()
	if errors.Is(err, context.Canceled) {
		err = diag.Errorf("Cancelled", "")
	}
	code, isExit := errors.AsType[exit](err)
	if err != nil && !isExit {
		code = exitError
		diags := inv.reports.writeFailure(diag.From(err))
		inv.Err.Diagnostics(diags)
		if inv.JSON {
			_ = report.WriteJSON(inv.Document, report.Head(diags))
		}
	}
	closeErrors := diag.From(inv.folder.Close())
	if closeErrors != nil {
		inv.Err.Diagnostics(closeErrors)
		code = exitError
	}
	return code, closeErrors
}
