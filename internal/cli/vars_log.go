package cli

import (
	"context"
	"strings"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func (q *variableView) log(ctx context.Context, args []string) error {
	type document struct {
		report.Header
		Name        string                          `json:"name"`
		Deployments map[string][]run.VariableChange `json:"deployments"`
	}
	name, found := strings.TrimPrefix(args[0], "var."), false
	logs, diags := q.History(ctx, q.names, name)
	for _, deployment := range q.names {
		values, err := q.valuesOf(deployment)
		if err != nil {
			return err
		}
		at := values.Inputs[name].Origin
		if at.Kind == stack.FromFlag || at.Kind == stack.FromEnvironment && at.File == "" {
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
	q.inv.Warn(diags...)
	return console.Answer(q.inv.Console, func(h report.Header) document { return document{h, name, logs} }, func() {
		for i, deployment := range q.names {
			indent := q.heading(i)
			var rows [][]string
			for _, c := range logs[deployment] {
				who := report.Who(c.Authorship)
				if c.Kind == stack.FromSecret && c.Unset {
					who = strings.Replace(who, "set by", "removed by", 1)
				}
				rows = append(rows, []string{who, report.Transition(c, report.Value), report.Place(name, c.Origin), q.inv.Out.Dim(report.Line(c.Subject))})
			}
			q.inv.Out.Table(indent, rows)
			if len(rows) == 0 {
				q.inv.Out.Linef("%s%s", indent, q.inv.Out.Dim("(no change is known)"))
			}
		}
	})
}
