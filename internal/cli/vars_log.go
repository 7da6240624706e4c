package cli

import (
	"context"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func (a *app) logVariable(ctx context.Context, q *inquiry, args []string) error {
	type document struct {
		report.Header
		Name        string                          `json:"name"`
		Deployments map[string][]run.VariableChange `json:"deployments"`
	}
	name, found := strings.TrimPrefix(args[0], "var."), false
	logs, diags := q.History(ctx, q.names, name)
	for _, deployment := range q.names {
		values, err := a.valuesOf(q, deployment)
		if err != nil {
			return err
		}
		if at := values.Inputs[name].Origin; at.Kind == stack.FromFlag || at.Kind == stack.FromEnvironment && at.File == "" {
			diags = append(diags, diag.Warnf("This command has another value for "+name, "It comes from %s, which has no history.", report.Place(name, at)))
		}
		found = found || len(logs[deployment]) > 0
	}
	if err := diags.Err(); err != nil {
		return err
	}
	// A variable that is no longer declared still has its history.
	if err := q.declares(name); err != nil && !found {
		return err
	}
	a.warnings = append(a.warnings, diags...)
	return answer(a, func(h report.Header) document { return document{h, name, logs} }, func() {
		for i, deployment := range q.names {
			indent := a.heading(q.names, i)
			var rows [][]string
			for _, c := range logs[deployment] {
				who := report.Who(c.Authorship)
				if c.Kind == stack.FromSecret && c.Unset {
					who = strings.Replace(who, "set by", "removed by", 1)
				}
				rows = append(rows, []string{who, report.Transition(c, report.Value), report.Place(name, c.Origin), a.out.Dim(report.Line(c.Subject))})
			}
			a.out.Table(indent, rows)
			if len(rows) == 0 {
				a.out.Linef("%s%s", indent, a.out.Dim("(no change is known)"))
			}
		}
	})
}
