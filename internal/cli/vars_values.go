package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

func (q *variableView) list(ctx context.Context, _ []string) error {
	type document struct {
		report.Header
		Deployments map[string]map[string]run.Variable `json:"deployments"`
	}
	all, tables := map[string]map[string]run.Variable{}, map[string][][]string{}
	for _, deployment := range q.names {
		values, err := q.valuesOf(deployment)
		if err != nil {
			return err
		}
		all[deployment] = q.trace(ctx, values, values.Names()...)
		for _, name := range values.Names() {
			v := all[deployment][name]
			tables[deployment] = append(tables[deployment], []string{
				report.Line(name), report.ShortValue(v.Display), report.Place(name, v.Source.Origin), q.inv.Out.Dim(report.Who(v.Source.Authorship)),
			})
		}
	}
	return console.Answer(q.inv.Console, func(h report.Header) document { return document{h, all} }, func() {
		for i, deployment := range q.names {
			indent := q.heading(i)
			if len(tables[deployment]) == 0 {
				q.inv.Out.Linef("%s%s", indent, q.inv.Out.Dim("(no variables)"))
			} else {
				q.inv.Out.Table(indent, append([][]string{{"NAME", "VALUE", "SOURCE", "CHANGED"}}, tables[deployment]...))
			}
		}
	})
}

func (q *variableView) explain(ctx context.Context, args []string) error {
	type document struct {
		report.Header
		Name       string `json:"name"`
		Deployment string `json:"deployment,omitempty"`
		*run.Variable
		Deployments map[string]run.Variable `json:"deployments"`
	}
	name := strings.TrimPrefix(args[0], "var.")
	if err := q.declares(name); err != nil {
		return err
	}
	doc := document{Name: name, Deployments: map[string]run.Variable{}}
	for _, deployment := range q.names {
		values, err := q.valuesOf(deployment)
		if err != nil {
			return err
		}
		v := q.trace(ctx, values, name)[name]
		doc.Deployments[deployment] = v
		if len(q.names) == 1 {
			doc.Deployment, doc.Variable = deployment, &v
		}
	}
	return console.Answer(q.inv.Console, func(h report.Header) document { doc.Header = h; return doc }, func() {
		for i, deployment := range q.names {
			indent, v := q.heading(i), doc.Deployments[deployment]
			q.inv.Out.Linef("%s%s = %s", indent, q.inv.Out.Bold(report.Line(name)), report.Value(v.Display))
			var rows [][]string
			add := func(label string, p run.Provenance) {
				rows = append(rows, []string{label, report.Place(name, p.Origin), report.Who(p.Authorship), q.inv.Out.Dim(report.Line(p.Subject))})
			}
			if !v.Unset {
				add("from", v.Source)
			}
			if v.Source.Via.File != "" {
				rows = append(rows, []string{"via", report.Line(v.Source.Via.String())})
			}
			for _, weaker := range v.Overridden {
				add("overrides", weaker)
			}
			q.inv.Out.Table(indent+"  ", rows)
		}
	})
}

func (q *variableView) diff(ctx context.Context, args []string) error {
	type difference struct {
		Name string       `json:"name"`
		A    run.Variable `json:"a"`
		B    run.Variable `json:"b"`
	}
	type document struct {
		report.Header
		A           string       `json:"a"`
		B           string       `json:"b"`
		Differences []difference `json:"differences"`
		Same        []string     `json:"same"`
	}
	left, badLeft := q.valuesOf(args[0])
	right, badRight := q.valuesOf(args[1])
	if err := errors.Join(badLeft, badRight); err != nil {
		return err
	}
	doc := document{A: args[0], B: args[1], Differences: []difference{}, Same: []string{}}
	rows := [][]string{{"NAME", args[0], args[1]}}
	inLeft, inRight := q.trace(ctx, left, left.Names()...), q.trace(ctx, right, left.Names()...)
	for _, name := range left.Names() {
		if left.Text(name) == right.Text(name) && !left.Display(name).Unknown {
			doc.Same = append(doc.Same, name)
			continue
		}
		d := difference{name, inLeft[name], inRight[name]}
		if d.A.Sensitive || d.B.Sensitive {
			d.A.Display, d.B.Display = d.A.Hidden(), d.B.Hidden()
		}
		doc.Differences = append(doc.Differences, d)
		if report.Value(d.A.Display) != report.ShortValue(d.A.Display) || report.Value(d.B.Display) != report.ShortValue(d.B.Display) {
			rows = append(rows, []string{report.Line(name), "(below)", "(below)"})
		} else {
			rows = append(rows, []string{report.Line(name), report.Value(d.A.Display), report.Value(d.B.Display)})
		}
	}
	return console.Answer(q.inv.Console, func(h report.Header) document { doc.Header = h; return doc }, func() {
		if len(doc.Differences) > 0 {
			q.inv.Out.Table("", rows)
		}
		for i, d := range doc.Differences {
			if rows[i+1][1] == "(below)" {
				q.inv.Out.Linef("\n%s", q.inv.Out.Bold(report.Line(d.Name)))
				q.inv.Out.Table("  ", [][]string{{doc.A, report.Value(d.A.Display)}, {doc.B, report.Value(d.B.Display)}})
			}
		}
		q.inv.Out.Linef("%s", q.inv.Out.Dim(report.Count(len(doc.Differences), "difference")+"; "+report.Count(len(doc.Same), "variable")+" the same"))
	})
}
