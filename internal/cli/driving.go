package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

// driving is a run that this command takes forward and reports on.
type driving struct {
	*report.Live
	app     *app
	home    home
	p       *pipeline.Pipeline // nil for a server's run
	run     *run.Run
	printer report.RunPrinter
	asks    bool // a person at a terminal is asked to decide
	idle    bool // there is no step to take
	// counted are the deployments that decide the exit code: those that had not ended before this command.
	counted []*run.Deployment
	shown   map[string]string // by deployment, the digest whose plan has been printed
	failure error
	// outdated are the deployments of an earlier run whose gate settings have changed since.
	outdated []string
	prompted bool
	// late means that the run is seen only now and then, so a plan may be applied before it is printed.
	late bool
	// spared, if set, reports whether the person could not approve a deployment.
	spared  func(*run.Deployment) bool
	timings []report.Timing // with --timing
}

var began = time.Now()

func (a *app) runPrinter(p *pipeline.Pipeline) report.RunPrinter {
	where := p.Store.Location()
	if rel, err := filepath.Rel(a.dir, where); err == nil && filepath.IsLocal(rel) {
		where = rel
	}
	where = "the store in " + where
	if a.file != nil && a.file.onlyShown {
		where = planningStore
	}
	return report.RunPrinter{Printer: a.out, Blobs: p.Store, Store: where, Command: a.invocation()}
}

func (a *app) drivingAt(h home, r *run.Run) *driving {
	d := &driving{
		Live: a.live, app: a, home: h, run: r, printer: h.printer(),
		counted: r.With(run.Queued, run.Running, run.Planned, run.Waiting), shown: map[string]string{},
	}
	if a.json {
		d.printer.Printer = a.err
	}
	d.printer.Title(r)
	return d
}

func (a *app) driving(p *pipeline.Pipeline, r *run.Run) *driving {
	d := a.drivingAt(localHome{p, a}, r)
	d.p, p.Observer = p, d
	if a.timing {
		p.OnStep = func(step run.Step, started time.Time, took time.Duration) {
			d.Above(func() {
				d.timings = append(d.timings, report.Timing{Step: step, StartedAt: started, Seconds: took.Seconds()})
			})
		}
	}
	d.printer.File = a.outFile
	if a.file != nil {
		d.printer.File = a.file.name
	}
	return d
}

// Changed prints each plan as the gate decides on it, before any of it is applied.
func (d *driving) Changed(r *run.Run) {
	d.Live.Changed(r)
	for _, dep := range r.Deployments {
		if dep.Gate.Current && dep.Gate.Digest != "" && dep.Status.Active() {
			d.Above(func() { d.showPlan(dep) })
		}
	}
}

func (d *driving) showPlan(dep *run.Deployment) {
	digest, seen := d.shown[dep.Name]
	// A later round that the approval covers has nothing new to read.
	covered := seen && dep.Gate.Decision == run.GateApproved
	if d.app.json || seen && digest == dep.Gate.Digest || covered || !d.counts(dep) {
		return
	}
	d.shown[dep.Name] = dep.Gate.Digest
	d.failure = errors.Join(d.failure, d.printer.Plan(dep, func(u *run.Unit) bool { return u.Status != run.Applied || d.late && !seen }))
	if dep.Status.Active() {
		d.printer.Linef("")
	}
}

func (d *driving) counts(dep *run.Deployment) bool {
	return slices.ContainsFunc(d.counted, func(c *run.Deployment) bool { return c.Name == dep.Name })
}

func (d *driving) atTerminal() bool {
	return !d.app.json && isTerminal(os.Stdin) && isTerminal(os.Stdout)
}

// finish drives the run, asking the person at the terminal where it waits, and reports on it.
func (d *driving) finish(ctx context.Context, consent pipeline.Consent) (err error) {
	asked := map[string]bool{}
	for drive := !d.idle; ; {
		if drive {
			d.run, err = d.home.Drive(ctx, d.run.ID, consent)
			if err != nil {
				return err
			}
			d.Live.Changed(d.run)
			consent.Approves = false
		}
		interactive := d.asks && ctx.Err() == nil && d.atTerminal()
		toAsk := func(dep *run.Deployment) bool {
			return interactive && dep.Status == run.Waiting && dep.Gate.Decision == run.GateWaiting && !asked[dep.Gate.Digest] &&
				(len(d.app.deployments) == 0 || slices.Contains(d.app.deployments, dep.Name)) && (d.spared == nil || !d.spared(dep))
		}
		// A plan that will be asked about is printed right above its question.
		for _, dep := range d.run.Deployments {
			if !toAsk(dep) {
				d.showPlan(dep)
			}
		}
		i := slices.IndexFunc(d.run.Deployments, toAsk)
		if i < 0 {
			if d.failure != nil {
				return d.failure
			}
			if d.p != nil && (d.run.Request.Kind.Applies() || d.app.outFile != "" && !forPullRequest()) {
				d.app.warnings = append(d.app.warnings, d.p.Supersede(ctx, d.run)...)
			}
			return d.report()
		}
		asked[d.run.Deployments[i].Gate.Digest] = true
		drive, err = d.ask(ctx, d.run.Deployments[i], consent.Comment)
		if err != nil {
			return err
		}
	}
}

func (d *driving) report() error {
	a, r := d.app, d.run
	unwritten := errors.Join(d.writeRunFile(), a.writeReports(r, nil, nil))
	diags := slices.Concat(a.warnings, r.AllDiagnostics(), diag.From(unwritten)).Unique()
	counted := slices.DeleteFunc(slices.Clone(r.Deployments), func(dep *run.Deployment) bool { return !d.counts(dep) })
	if a.json {
		doc := d.home.document(r)
		doc.Diagnostics, doc.Timings = diags, d.timings
		if err := report.WriteJSON(a.documentOut(), doc); err != nil {
			return err
		}
	}
	d.printer.Linef("")
	problems := d.printer
	problems.Printer = a.err
	for _, dep := range counted {
		if err := problems.FailedOutput(dep); err != nil {
			return err
		}
	}
	a.err.Diagnostics(slices.Concat(a.warnings, report.Problems(r, counted), diag.From(unwritten)).Unique())
	if !a.json {
		d.printOutputs(counted)
	}
	if a.timing {
		d.printer.Timings(began, d.timings)
	}
	d.printer.Summary(r)
	if a.member == nil { // of several stacks, all next steps come last
		d.printer.Next(r)
	}

	switch status := run.Overall(counted); {
	case status.Unsuccessful() || unwritten != nil || r.Diagnostics.HasErrors():
		return exitError
	case status == run.Blocked:
		return exitBlocked
	case status == run.Waiting:
		return exitWaiting
	}
	return nil
}

func (d *driving) printOutputs(deployments []*run.Deployment) {
	for _, dep := range deployments {
		if dep.Status != run.Applied {
			continue
		}
		// A fault in them has already failed the deployment.
		if outputs, _ := d.home.Outputs(dep.Name); len(outputs) > 0 {
			d.printer.Linef("%s", d.printer.Bold("Outputs of "+dep.Name))
			printOutputs(d.printer.Printer, "  ", outputs, false)
			d.printer.Linef("")
		}
	}
}
