package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// runFlags are the flags of the commands that start a run.
type runFlags struct {
	request              run.Request
	components           []string
	destroy, refreshOnly bool
	all                  bool
	autoApprove, comment string
}

// once is the value of a bare --auto-approve.
const once = "once"

func (f *runFlags) addNarrowing(c *cobra.Command) {
	c.Flags().StringArrayVar(&f.request.Targets, "target", nil, "plan only this resource `ADDRESS`; no rule approves such a run")
	c.Flags().StringArrayVarP(&f.components, "component", "c", nil, "the component `NAME` to destroy, or that --target and --replace are in")
	c.Flags().BoolVar(&f.request.NoRefresh, "no-refresh", false, "do not read the real world first")
}

func (f *runFlags) addPlanning(c *cobra.Command) {
	f.addNarrowing(c)
	c.Flags().StringArrayVar(&f.request.Replace, "replace", nil, "replace this resource `ADDRESS` even if it is unchanged")
	c.Flags().BoolVar(&f.request.Changed, "changed", false, "skip units whose files, inputs, providers and state are as at their last apply")
	c.Flags().BoolVar(&f.refreshOnly, "refresh-only", false, "only bring the state up to date with the real world")
	c.Flags().BoolVar(&f.request.IgnoreAfter, "ignore-after", false, "do not wait for the deployments named in after")
}

func (f *runFlags) addConsent(c *cobra.Command) {
	c.Flags().StringVar(&f.autoApprove, "auto-approve", "", "approve in advance: once, all (every round), or by the rule no-destroy or create-only")
	c.Flags().Lookup("auto-approve").NoOptDefVal = once
	c.Flags().StringVar(&f.comment, "comment", "", "`TEXT` to record with your decision")
}

func (f *runFlags) consent() (pipeline.Consent, error) {
	return pipeline.ParseConsent(f.autoApprove, f.comment)
}

func (f *runFlags) complete() (run.Request, error) {
	mode, err := run.ModeOf(f.destroy, f.refreshOnly)
	if err != nil {
		return run.Request{}, err
	}
	q := f.request
	q.Mode = mode
	for _, c := range f.components {
		q.Components = append(q.Components, addr.Component(strings.TrimPrefix(c, "component.")))
	}
	return q, q.Validate()
}

func (a *app) planCommand() *cobra.Command {
	var (
		f                 runFlags
		detailed, comment bool
	)
	c := &cobra.Command{
		Use: "plan", Short: "Plan, check, and show what the gate would say; apply nothing", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			f.all = true
			if comment {
				a.prepareComment(f.destroy)
			}
			if err := a.clearOutFile(); err != nil {
				return err
			}
			d, err := a.start(c.Context(), &f)
			if err != nil {
				return err
			}
			err = d.finish(c.Context(), pipeline.Consent{})
			if err == nil && detailed && d.run.Status() == run.Planned {
				return exitChanges
			}
			return err
		},
	}
	f.addPlanning(c)
	c.Flags().BoolVar(&f.destroy, "destroy", false, "plan to tear everything down")
	c.Flags().StringVar(&a.outFile, "out", "", "write the run to `FILE`, to apply it elsewhere; needs TERRACE_KEY")
	c.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 if there are changes")
	c.Flags().BoolVar(&comment, "comment", false, "in a CI job, keep one comment on the pull request up to date")
	return c
}

func (a *app) applyCommand() *cobra.Command {
	f := runFlags{request: run.Request{Kind: run.KindApply}, all: true}
	c := &cobra.Command{
		Use: "apply [RUN|FILE]", Short: "Scan, plan, gate and apply, or carry on an earlier run", Args: takes(0, 1),
		Long: "Scan, plan, gate and apply. With RUN, or a FILE from plan --out, carry on a run that was only planned or that waits.\n" +
			"When a person must decide, it asks on a terminal, and otherwise leaves the run waiting and exits 3.",
		RunE: func(c *cobra.Command, args []string) error { return a.apply(c.Context(), &f, args) },
	}
	f.addPlanning(c)
	f.addConsent(c)
	return c
}

func (a *app) destroyCommand() *cobra.Command {
	f := runFlags{request: run.Request{Kind: run.KindApply}, destroy: true}
	c := &cobra.Command{
		Use: "destroy", Short: "Tear a deployment down, from the source and inputs of its last apply", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error { return a.apply(c.Context(), &f, nil) },
	}
	f.addNarrowing(c)
	f.addConsent(c)
	c.Flags().BoolVar(&f.all, "all", false, "every deployment")
	c.Flags().BoolVar(&f.request.FromFiles, "from-files", false, "use the files as they are now, not as they were last applied")
	return c
}

func (a *app) apply(ctx context.Context, f *runFlags, args []string) error {
	consent, err := f.consent()
	if err != nil {
		return err
	}
	if f.autoApprove == once && len(args) == 1 && slices.Contains([]stack.Auto{stack.AutoAll, stack.AutoNoDestroy, stack.AutoCreateOnly}, stack.Auto(args[0])) {
		return diag.Errorf("--auto-approve takes its value after =", "Write --auto-approve=%s.", args[0])
	}
	var d *driving
	if len(args) == 0 {
		d, err = a.start(ctx, f)
	} else {
		d, err = a.resume(ctx, f, args[0])
	}
	if err != nil {
		return err
	}
	d.asks, consent.Outdated = true, d.outdated
	return d.finish(ctx, consent)
}

func (a *app) start(ctx context.Context, f *runFlags) (*driving, error) {
	q, err := f.complete()
	if err != nil {
		return nil, err
	}
	if a.remote != nil {
		return a.remote.start(ctx, f, q)
	}
	if q.Kind.Applies() {
		a.applying = applyingCommand(q.Mode)
	}
	a.mayLackModules, a.checksDrift = f.destroy && !q.FromFiles || q.Kind.FromLastApply(), q.Kind.FromLastApply()
	w, err := a.load(ctx, writes)
	if err != nil {
		return nil, err
	}
	if !w.explicit && !f.destroy && !q.Kind.FromLastApply() {
		w.names = w.src.Stack.DeploymentNames()
	}
	diags := addEngineWords(&q, w.words)
	if q.Kind.FromLastApply() { // what the environment asks of plans would hide some of it
		q.Targets, q.Replace, q.NoRefresh = nil, nil, false
	}
	a.warnings = append(a.warnings, diags.Only(diag.Warning)...)
	if err := errors.Join(diags.Only(diag.Error).Err(), w.deliberate(f.all)); err != nil {
		return nil, err
	}
	if err := a.guardOtherStores(ctx, w); err != nil {
		return nil, err
	}
	w.Warm()
	r, err := w.Start(ctx, w.src, w.names, q)
	if err != nil {
		return nil, err
	}
	return a.driving(w.Pipeline, r), nil
}

func (a *app) resume(ctx context.Context, f *runFlags, id string) (*driving, error) {
	if q := f.request; len(q.Targets)+len(q.Replace)+len(f.components) > 0 || q.NoRefresh || f.refreshOnly {
		return nil, diag.Errorf("An earlier run is already planned", "--target, --replace, --refresh-only and --no-refresh belong to a new run.")
	}
	if a.remote != nil {
		return a.remote.resume(ctx, f, id)
	}
	p, r, err := a.earlierOrFile(ctx, id, writes)
	if err != nil {
		return nil, err
	}
	names, err := a.undecided(r, run.Planned, run.Waiting, run.Blocked)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return r.Deployment(name).Status == run.Blocked })
	p.Given, err = a.givenAgain(p, r)
	if err != nil {
		return nil, err
	}
	if err := a.applyUnchanged(ctx, p, r); err != nil {
		return nil, err
	}
	d := a.driving(p, r)
	d.counted = slices.DeleteFunc(append(d.counted, r.With(run.Blocked)...), func(dep *run.Deployment) bool {
		return len(a.deployments) > 0 && !slices.Contains(a.deployments, dep.Name)
	})
	d.idle = len(names) == 0
	if d.idle {
		return d, nil
	}
	if a.file == nil {
		d.outdated = p.Outdated(ctx, r)
	}
	return d, p.Resume(ctx, r, names, f.request.IgnoreAfter)
}
