package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

func (a *app) auditCommand() *cobra.Command {
	var since, until, resource string
	c := &cobra.Command{
		Use: "audit", Short: "Show who planned, approved, applied and changed what", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			from, badSince := parseTime("--since", since, false)
			to, badUntil := parseTime("--until", until, true)
			if err := errors.Join(badSince, badUntil); err != nil {
				return err
			}
			events, err := a.events(c.Context(), from, to)
			if err != nil {
				return err
			}
			events = filterEvents(events, a.deployments, addr.Pattern(resource))
			type document struct {
				report.Header
				Events []run.Event `json:"events"`
			}
			return answer(a, func(h report.Header) document { return document{h, report.List(events)} }, func() { a.printEvents(events) })
		},
	}
	c.Flags().StringVar(&since, "since", "", "from this `TIME`: a date, an RFC 3339 time, or an age such as 24h or 7d")
	c.Flags().StringVar(&until, "until", "", "up to this `TIME`; a date includes that whole day")
	c.Flags().StringVar(&resource, "resource", "", "only what touched this resource `ADDRESS`; * matches anything")
	return c
}

func (a *app) events(ctx context.Context, from, to time.Time) ([]run.Event, error) {
	if a.remote != nil {
		return a.remote.events(ctx, from, to)
	}
	p, err := a.openWithRecords(ctx)
	if err != nil {
		return nil, err
	}
	return p.Store.Events(from, to)
}

func parseTime(flag, text string, endOfDay bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	if t, err := time.ParseInLocation(time.DateTime, text, time.Local); err == nil {
		return t, nil
	}
	if t, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		if endOfDay {
			t = t.AddDate(0, 0, 1).Add(-time.Microsecond)
		}
		return t, nil
	}
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age), nil
	}
	if days, err := strconv.Atoi(strings.TrimSuffix(text, "d")); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -days), nil
	}
	return time.Time{}, diag.Errorf("Cannot read "+flag, "%q is no time. Write 2026-01-31, 2026-01-31T09:00:00Z, or an age such as 24h or 7d.", text)
}

func filterEvents(events []run.Event, deployments []string, resource addr.Pattern) []run.Event {
	var kept []run.Event
	for _, e := range events {
		if resource != "" {
			e.Resources = slices.DeleteFunc(e.Resources, func(r change.Resource) bool {
				return !resource.Matches(r.Address) && (r.Previous == "" || !resource.Matches(r.Previous))
			})
		}
		if (resource == "" || len(e.Resources) > 0) && (len(deployments) == 0 || e.Deployment == "" || slices.Contains(deployments, e.Deployment)) {
			kept = append(kept, e)
		}
	}
	return kept
}

func (a *app) printEvents(events []run.Event) {
	if len(events) == 0 {
		a.out.Linef("Nothing is on record for that.")
		return
	}
	rows := [][]string{{"WHEN", "WHO", "WHAT", "WHERE", "RUN", "DETAIL"}}
	for _, e := range events {
		who, detail := e.By, e.Detail
		if e.Rule != "" {
			who, detail = "(rule)", e.Rule
		}
		if e.Action == run.ActionPlanned {
			detail = report.Count(len(e.Resources), "resource")
		}
		where := report.UnitName(addr.Unit{Deployment: e.Deployment, Component: e.Component})
		rows = append(rows, []string{report.Time(e.At), report.Line(cmp.Or(who, "-")), string(e.Action), cmp.Or(where, "-"), cmp.Or(e.Run, "-"), report.Line(detail)})
		for _, r := range e.Resources {
			if e.Action == run.ActionChanged {
				rows = append(rows, []string{"", "", "", "", "", report.Line(fmt.Sprintf("%s %s: %s", r.Action, r.Address, r.Outcome))})
			}
		}
	}
	a.out.Table("", rows)
}

// openWithRecords opens the store, brought up to date from the stack's backend if its files can be read and name one.
func (a *app) openWithRecords(ctx context.Context) (*pipeline.Pipeline, error) {
	if src, err := a.readFiles(ctx); err != nil || !src.HasRecords() {
		return a.open(ctx, reads)
	}
	w, err := a.load(ctx, reads)
	if err != nil {
		return nil, err
	}
	return w.Pipeline, nil
}
