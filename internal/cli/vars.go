package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
	"github.com/terrace/terrace/internal/vars"
)

func (a *app) varsCommand() *cobra.Command {
	command := func(use, short string, args int, do func(context.Context, *inquiry, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: takes(args, args), RunE: func(c *cobra.Command, args []string) error {
			if c.Name() == "diff" {
				if len(a.deployments) > 0 {
					return usage(c, errors.New("diff takes its two deployments as arguments, not with -d"))
				}
				a.deployments = args
			}
			q, err := a.inquire(c.Context())
			if err != nil {
				return err
			}
			return do(c.Context(), q, args)
		}}
	}
	return parent("vars", "Show where values come from, and who changed them; needs no engine",
		command("list", "List each variable's value, source and commit", 0, a.listVariables),
		command("explain NAME", "Show where a value comes from, and what it overrode", 1, a.explainVariable),
		command("diff A B", "Compare the values of two deployments", 2, a.diffVariables),
		command("log NAME", "List the commits that changed a value", 1, a.logVariable),
		command("check", "Find missing, undeclared and mistyped values, and secrets in git", 0, a.checkVariables),
	)
}

// inquiry is a stack's values, with the deployments that the command line chose.
type inquiry struct {
	*pipeline.Variables
	choice
	src *pipeline.Source
}

// inquire reads the stack's files, and its secrets if it has a store.
func (a *app) inquire(ctx context.Context) (*inquiry, error) {
	src, err := a.readFiles(ctx)
	if err != nil {
		return nil, err
	}
	chosen, err := a.choose(src.Stack, src.Stack.DeploymentNames())
	if err != nil {
		return nil, err
	}
	q := &inquiry{src.Variables(a.dir, chosen.given), chosen, src}
	dir, err := a.findStore(ctx, defaultstore.Look)
	if err != nil || !store.Exists(dir) {
		return q, err
	}
	p, err := a.open(ctx, reads)
	if err != nil {
		return nil, err
	}
	p.Given = chosen.given
	q.Variables, err = p.Variables(src)
	return q, err
}

// valuesOf fails only if no value can be told. A fault in one must not hide the others.
func (a *app) valuesOf(q *inquiry, deployment string) (vars.Values, error) {
	values, diags := q.Of(deployment)
	if values.Inputs == nil {
		return values, diags
	}
	for _, d := range diags {
		d.Severity = diag.Warning
		a.warnings = append(a.warnings, d)
	}
	return values, nil
}

func (a *app) explain(ctx context.Context, q *inquiry, values vars.Values, names ...string) map[string]run.Variable {
	traced, warnings := q.Explain(ctx, values, names...)
	a.warnings = append(a.warnings, warnings...)
	return traced
}

func (q *inquiry) declares(name string) error {
	known := vars.Values{Declared: q.src.Stack.Variables}.Names()
	if slices.Contains(known, name) {
		return nil
	}
	return diag.Errorf("No variable named "+name, "List them with: terrace vars list.%s", diag.Suggest(name, known))
}

func (a *app) checkVariables(ctx context.Context, q *inquiry, _ []string) error {
	type document struct {
		report.Header
		Valid bool `json:"valid"`
	}
	diags := q.Check(ctx, q.names)
	a.warnings = append(a.warnings, diags...)
	if err := a.writeReports(nil, nil, a.warnings); err != nil {
		return err
	}
	valid := !diags.HasErrors()
	err := answer(a, func(h report.Header) document { return document{h, valid} }, func() {
		if valid {
			a.out.Linef("%s %s, %s", a.out.Green("✓ no faults:"), report.Count(len(q.src.Stack.Variables), "variable"), report.Count(len(q.names), "deployment"))
		}
	})
	if err == nil && !valid {
		return exitError
	}
	return err
}

// heading starts a deployment's part of an answer that has several, and returns the indent for that part.
func (a *app) heading(names []string, i int) string {
	if len(names) == 1 {
		return ""
	}
	if i > 0 {
		a.out.Linef("")
	}
	a.out.Linef("%s", a.out.Bold(names[i]))
	return "  "
}
