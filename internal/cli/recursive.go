package cli

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/junit"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// stackResult is the outcome of a --recursive command in one stack. It keeps what the command would otherwise
// print as JSON or write to report files.
type stackResult struct {
	report.StackResult
	document bytes.Buffer
	suites   []junit.Suite
	exit     exit
}

// singleStackFlags name something in one stack, so they cannot be used with --recursive.
var singleStackFlags = []string{"out", "target", "replace", "component", "params", "connections", "preset"}

// recursive gives a command the flag that runs it in every stack below the folder.
func recursive(c *cobra.Command) *cobra.Command {
	on := c.Flags().Bool("recursive", false, "do this in every stack at or below the folder, with one report and one exit code")
	single := c.RunE
	c.RunE = handler(func(c *cobra.Command, inv *invocation, args []string) error {
		if !*on {
			return single(c, args)
		}
		const alone = "Run that stack by itself, with -C DIR."
		if len(args) > 0 {
			return diag.Errorf("--recursive starts new runs", "A run or a plan file belongs to one stack. %s", alone)
		}
		i := slices.IndexFunc(singleStackFlags, c.Flags().Changed)
		if i >= 0 {
			return diag.Errorf("--recursive cannot be combined with --"+singleStackFlags[i], "That flag is for one stack. %s", alone)
		}
		ctx := c.Context()
		found, err := findStacks(ctx, inv)
		if err != nil {
			return err
		}
		applies := c.Name() == "apply"
		found.print(inv.Console)
		var results []*stackResult
		byDir := map[string]*stackResult{}
		for _, s := range found.stacks {
			var upstreams []*stackResult
			for _, dir := range found.graph.Upstreams(s.Dir) {
				upstreams = append(upstreams, byDir[dir])
			}
			result := runInStack(ctx, inv, s, upstreams, applies, func(child *invocation) error {
				c.SetContext(withInvocation(ctx, child))
				return single(c, nil)
			})
			result.DependsOn = found.graph.Upstreams(s.Dir)
			results, byDir[s.Dir] = append(results, result), result
		}
		markOutdated(ctx, inv, found.stacks, results)
		return reportStacks(inv, c.Name(), found, results)
	})
	return c
}

// forStack returns the invocation that -C would have made for a stack below the folder. Its output goes to result.
// Relative paths that the user typed still lead to the same files.
func (inv *invocation) forStack(s foundStack, result *stackResult) *invocation {
	o := inv.options
	o.dir = inv.folder.Path(s.Dir)
	o.chdir = filepath.Join(o.chdir, s.Dir)
	fromStack := func(name string) string {
		if name == "" || filepath.IsAbs(name) || store.IsURL(name) {
			return name
		}
		rel, _ := filepath.Rel(o.dir, inv.folder.Path(name)) // cannot fail: both are absolute, on one volume
		return rel
	}
	o.store = fromStack(o.store)
	o.reports = reportFiles{junit: fromStack(o.reports.junit), sarif: fromStack(o.reports.sarif), markdown: fromStack(o.reports.markdown)}
	o.bundle.Types = inv.folder.TypeFolders()
	o.deployments = s.deployments
	o.variables = slices.Clone(s.variables)
	for i, flag := range o.variables {
		if flag.File {
			o.variables[i].Value = fromStack(flag.Value)
		}
	}
	return newInvocation(o, inv.ForStack(&result.document), inv.reports.ci, result)
}

// runInStack runs a command in one stack, after its upstreams. A command that applies skips the stack if one of them did not do its part.
func runInStack(ctx context.Context, parent *invocation, s foundStack, upstreams []*stackResult, applies bool, command func(*invocation) error) *stackResult {
	result := &stackResult{StackResult: report.StackResult{Path: s.Dir}}
	inv := parent.forStack(s, result)
	result.Command = inv.prefix()
	if ctx.Err() != nil {
		result.Status, result.exit = run.Cancelled, exitError
		return result
	}
	for _, other := range upstreams {
		if reason := whySkip(other); applies && reason != "" {
			result.Status, result.Reason = run.Skipped, reason // the other's status and exit code already show that the command is not done
			return result
		}
	}
	out := inv.Human()
	out.Linef("\n%s", out.Bold("── "+report.Line(result.Path)))
	for _, other := range upstreams {
		if !other.Status.Succeeded() && other.Status != report.Passed {
			inv.Warn(diag.Warnf("The upstream stack "+other.Path+" has not applied its current configuration",
				"This stack reads the outputs of that stack's last apply. Run it again after that stack has applied."))
		}
	}
	code, closeErrors := inv.finish(command(inv))
	result.exit = code
	switch {
	case result.Run != nil && (code != exitError || result.Run.Status().Unsuccessful()):
		result.Status = result.Run.Status()
	case code == exitError:
		result.Status = run.Failed
	case code == exitBlocked:
		result.Status = run.Blocked
	default:
		result.Status = report.Passed
	}
	result.Document = result.document.Bytes()
	result.Diagnostics = slices.Concat(inv.Warnings, result.Diagnostics, closeErrors).Unique()
	return result
}
