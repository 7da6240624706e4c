package web

import (
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

type runsView struct {
	Runs  []service.ListedRun
	Pager pager
}

func showRuns(v *visit, p page, stackName string) error {
	runs, next, err := v.s.Runs(v.ctx(), service.RunFilter{Stack: stackName, Before: v.number("before")})
	if err != nil {
		return err
	}
	return show(v, p, runsView{runs, v.olderPager(v.r.URL.EscapedPath(), next)})
}

func runsPage(v *visit) error {
	return showRuns(v, page{File: "runs", Title: "Runs", Section: "runs", Live: eventsPath}, "")
}

func stackRunsPage(v *visit) error {
	k, p, err := v.stack("runs")
	if err != nil {
		return err
	}
	p.Live = k.events()
	return showRuns(v, p, k.Name)
}

func awaitingPage(v *visit) error {
	runs, err := v.s.Awaiting(v.ctx())
	if err != nil {
		return err
	}
	return show(v, page{File: "awaiting", Title: "Awaiting me", Section: "awaiting", Live: eventsPath}, runs)
}

type auditView struct {
	Stack, Since, Until string
	Entries             []auditRow
	Pager               pager
	JSONL, CSV          string
}

type auditRow struct {
	store.Entry
	Tone    string
	Changes change.Counts
}

// day reads a date from the URL's query, and returns the start of that day plus an offset.
func (v *visit) day(name string, after time.Duration) (at time.Time, text string, err error) {
	if v.query.Get(name) == "" {
		return at, "", nil
	}
	at, err = time.Parse(time.DateOnly, v.query.Get(name))
	if err != nil {
		return at, "", diag.Errorf("Invalid date", "%q is not a date. Write one such as 2026-01-31.", v.query.Get(name))
	}
	at = at.Add(after)
	return at, at.Format(time.RFC3339Nano), nil
}

func auditPage(v *visit) error {
	view := auditView{Stack: v.query.Get("stack"), Since: v.query.Get("since"), Until: v.query.Get("until")}
	since, sinceText, err := v.day("since", 0)
	if err != nil {
		return err
	}
	until, untilText, err := v.day("until", 24*time.Hour-time.Microsecond)
	if err != nil {
		return err
	}
	entries, next, err := v.s.Audit(v.ctx(), service.AuditFilter{Stack: view.Stack, Since: since, Until: until, Before: v.number("before"), Limit: perPage})
	if err != nil {
		v.status, v.problems = v.s.Explain(err) // keep the filter in view, to be corrected
	}
	for _, e := range entries {
		view.Entries = append(view.Entries, auditRow{e, badgeOf(run.Status(e.Action)).Tone, change.CountsOf(e.Resources)})
	}
	export := func(format string) string {
		return link("/api/v1/audit/export", "format", format, "stack", view.Stack, "since", sinceText, "until", untilText)
	}
	view.JSONL, view.CSV = export("jsonl"), export("csv")
	view.Pager = v.olderPager("/audit", next, "stack", view.Stack, "since", view.Since, "until", view.Until)
	return show(v, page{File: "audit", Title: "Audit log", Section: "audit"}, view)
}
