package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

func (a *app) runsCommand() *cobra.Command {
	var limit int
	c := &cobra.Command{
		Use: "runs", Short: "List runs, newest first", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if a.remote != nil {
				return a.remote.printRuns(c.Context(), limit)
			}
			p, err := a.open(c.Context(), reads)
			if err != nil {
				return err
			}
			read := limit
			if limit <= 0 || len(a.deployments) > 0 {
				read = -1
			}
			runs, err := p.Store.Runs(read)
			if err != nil {
				return err
			}
			runs = slices.DeleteFunc(runs, func(r *run.Run) bool {
				return len(a.deployments) > 0 && !slices.ContainsFunc(a.deployments, func(name string) bool { return r.Deployment(name) != nil })
			})
			if limit > 0 {
				runs = runs[:min(limit, len(runs))]
			}
			type document struct {
				report.Header
				Runs []report.Run `json:"runs"`
			}
			return answer(a, func(h report.Header) document {
				doc := document{h, []report.Run{}}
				for _, r := range runs {
					doc.Runs = append(doc.Runs, report.RunOf(r, p.Store.Location()))
				}
				return doc
			}, func() {
				if len(runs) == 0 {
					a.out.Linef("No runs yet. Start one with: %s plan", a.invocation())
					return
				}
				a.runPrinter(p).Runs(runs)
			})
		},
	}
	c.Flags().IntVar(&limit, "limit", 50, "list at most `N` runs; 0 lists all")
	return c
}

// only narrows a run to the deployments that -d chooses.
func (a *app) only(r *run.Run) error {
	names, err := pick(deploymentNames(r.Deployments), a.deployments)
	r.Deployments = slices.DeleteFunc(r.Deployments, func(d *run.Deployment) bool { return !slices.Contains(names, d.Name) })
	return err
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show RUN|FILE", Short: "Show a run with its diff; RUN may be latest", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			h, r, err := a.findRunOrFile(c.Context(), args[0])
			if err != nil {
				return err
			}
			if err := a.only(r); err != nil {
				return err
			}
			return a.printRun(h, r, true)
		},
	}
}

// printRun prints a run that this command does not drive: where it stands first, then if wanted its diffs.
func (a *app) printRun(h home, r *run.Run, diffs bool) (failure error) {
	if err := a.writeReports(r, nil, nil); err != nil {
		return err
	}
	err := answer(a, func(report.Header) runDocument { return h.document(r) }, func() {
		out := h.printer()
		if a.file != nil {
			out.File = a.file.name
		}
		out.Title(r)
		out.Linef("%s\n", out.Dim(fmt.Sprintf("Started by %s at %s", report.Line(r.By), report.Time(r.Created))))
		out.Summary(r)
		if out.Awaits != "" {
			out.Linef("\nWaiting for %s.", out.Awaits)
		}
		out.Next(r)
		if !diffs {
			return
		}
		for _, d := range r.Deployments {
			failure = out.Plan(d, func(*run.Unit) bool { return true })
			if failure != nil {
				return
			}
			if d.Gate.Digest != "" {
				out.Linef("\n%s", out.Dim("Digest of "+d.Name+": "+d.Gate.Digest))
			}
		}
		if diags := r.AllDiagnostics(); len(diags) > 0 {
			out.Linef("")
			out.Diagnostics(diags)
		}
	})
	if err != nil {
		return err
	}
	return failure
}

func (a *app) logsCommand() *cobra.Command {
	var component string
	c := &cobra.Command{
		Use: "logs RUN", Short: "Print the engine's output for each finished step of a run", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			h, r, err := a.findRun(c.Context(), args[0])
			if err != nil {
				return err
			}
			if err := a.only(r); err != nil {
				return err
			}
			entries, err := report.LogsOf(h.printer().Blobs, r.Deployments, addr.Component(component))
			if err != nil {
				return err
			}
			return answer(a, func(head report.Header) report.Logs { return report.Logs{Header: head, ID: r.ID, Logs: entries} }, func() {
				if len(entries) == 0 {
					a.out.Linef("No engine has finished a step for that in run %s.", r.ID)
				}
				for _, e := range entries {
					a.out.Linef("%s %s", a.out.Bold(report.UnitName(e.Unit)+": "+string(e.Step)), a.out.Dim(fmt.Sprintf("%s, %.1fs", report.Time(e.StartedAt), e.Seconds)))
					a.out.Text("", e.Text)
					a.out.Linef("")
					a.out.Diagnostics(e.Diagnostics)
				}
			})
		},
	}
	c.Flags().StringVarP(&component, "component", "c", "", "only the component `NAME`")
	return c
}
