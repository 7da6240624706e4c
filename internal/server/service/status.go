package service

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// Condition is a way in which a stack needs attention. The values are part of the API.
type Condition string

// The conditions.
const (
	Failed  Condition = "failed"
	Waiting Condition = "waiting"
	Drifted Condition = "drifted"
)

// Conditions lists them, the most urgent first.
var Conditions = []Condition{Failed, Waiting, Drifted}

// Standing is a deployment's standing with what the server knows beyond its runs.
type Standing struct {
	run.Standing
	Drifted bool `json:"drifted,omitempty"`
	Behind  bool `json:"behind,omitempty" doc:"It was rolled back, and has not applied the head of its branch since."`
}

// Status is how a stack stands, as far as one person may see it.
type Status struct {
	Standings []Standing
	// Unplannable is the run that failed, if the stack has no deployment yet.
	Unplannable *run.Mark
	// Problem says why its repository cannot be read, or no longer has it.
	Problem diag.List
	Drift   []Drift
	// Gone means that it has vanished from its repository, and has no resources.
	Gone bool
}

// Is reports whether the stack is in a condition. It can be in several.
func (st Status) Is(c Condition) bool {
	switch c {
	case Failed:
		return len(st.Problem) > 0 || st.Unplannable != nil || slices.ContainsFunc(st.Standings, func(d Standing) bool { return len(d.Wrong) > 0 })
	case Waiting:
		return slices.ContainsFunc(st.Standings, func(d Standing) bool { return d.Waiting() != nil })
	}
	return len(st.Drift) > 0
}

// Conditions lists those that the stack is in.
func (st Status) Conditions() []Condition {
	return slices.DeleteFunc(slices.Clone(Conditions), func(c Condition) bool { return !st.Is(c) })
}

// Foremost returns the run that most needs attention in any deployment, or nil if none has one.
func (st Status) Foremost() *run.Mark {
	var wrong, marks []run.Mark
	for _, d := range st.Standings {
		wrong = append(wrong, d.Wrong...)
		if m := d.Current(); m != nil {
			marks = append(marks, *m)
		}
	}
	if len(wrong) > 0 {
		return new(slices.MaxFunc(wrong, func(a, b run.Mark) int { return cmp.Compare(a.Seq, b.Seq) }))
	}
	if len(marks) == 0 {
		return st.Unplannable
	}
	return new(slices.MinFunc(marks, func(a, b run.Mark) int { return cmp.Or(urgencyOf(a)-urgencyOf(b), cmp.Compare(b.Seq, a.Seq)) }))
}

// urgencyOf is lowest for the run that most needs attention.
func urgencyOf(m run.Mark) int {
	return slices.Index([]bool{
		m.Status == run.Waiting, m.Status.Active(), !m.Status.Succeeded(), m.Partial || m.FailedChecks > 0, !m.Destroys, true,
	}, true)
}

// facts are the stored documents that a stack's status is made from.
type facts struct {
	standings run.Standings
	cursor    catalog.Cursor
	drift     []Drift
}

func factsOf(k *store.Stack) (f facts, err error) {
	f.standings, _, err = store.Standings.Get(k, "")
	if err != nil {
		return f, err
	}
	f.cursor, _, err = catalog.Cursors.Get(k, "")
	if err != nil {
		return f, err
	}
	f.drift, err = catalog.Drifts.List(k)
	return f, err
}

// status is the one place that says how a stack stands. Lists, counts and a stack's own pages all use it.
func (f facts) status(p *auth.Principal, k *Stack) (st Status, err error) {
	if len(k.Only) > 0 { // another stack may run the others in the configuration
		listed := slices.DeleteFunc(slices.Clone(f.standings.Configured), func(name string) bool { return !k.Runs(name) })
		unread := slices.DeleteFunc(slices.Clone(k.Only), func(name string) bool { return slices.Contains(listed, name) })
		f.standings.Configured = slices.Concat(listed, unread)
	}
	st.Unplannable = f.standings.Wrong()
	if !k.CLIDriven { // a poll may have been under way when the stack left its repository
		st.Problem = f.cursor.Problem
	}
	st.Drift = slices.DeleteFunc(f.drift, func(d Drift) bool { return !p.Can(auth.View, k.Name, d.Deployment) })
	st.Gone, err = isGone(k)
	if err != nil {
		return st, err
	}
	if k.Vanished != nil && !st.Gone {
		st.Problem = diag.List{k.VanishedError(k.Vanished.Reason)}
	}
	for _, name := range f.standings.Names() {
		if !p.Can(auth.View, k.Name, name) {
			continue
		}
		d := Standing{Standing: f.standings.Of(name)}
		d.Drifted = slices.ContainsFunc(st.Drift, func(found Drift) bool { return found.Deployment == name })
		// One that has left the configuration counts only while it has resources or an open run.
		if !slices.Contains(f.standings.Configured, name) && len(d.Pending) == 0 {
			occupied, err := history.OccupiedWhere(k.Store, func(u addr.Unit) bool { return u.Deployment == name })
			if err != nil {
				return st, err
			}
			if len(occupied) == 0 && len(f.standings.Configured) > 0 {
				continue
			}
		}
		st.Standings = append(st.Standings, d)
	}
	return st, nil
}

// StackSummary is a stack as a list shows it.
type StackSummary struct {
	Stack
	Status
	run.Lag
	// Latest is its newest run that was meant to apply, if any. That run need not have every deployment.
	Latest *run.Brief
}

func (s *Service) summarize(p *auth.Principal, stacks []*store.Stack) ([]StackSummary, error) {
	var ids []string
	for _, k := range stacks {
		ids = append(ids, k.ID)
	}
	latest, err := s.store.NewestApplies(ids)
	if err != nil {
		return nil, err
	}
	var page []StackSummary
	for _, k := range stacks {
		summary, err := summaryOf(p, k)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(latest, func(l store.Listed) bool { return l.StackID == k.ID }); i >= 0 {
			if brief, some := visibleBrief(p, summary.Name, latest[i].Brief); some {
				summary.Latest = &brief
			}
		}
		page = append(page, summary)
	}
	return page, nil
}

func summaryOf(p *auth.Principal, found *store.Stack) (summary StackSummary, _ error) {
	k, err := catalog.StackOf(found)
	if err != nil {
		return summary, err
	}
	f, err := factsOf(found)
	if err != nil {
		return summary, err
	}
	summary.Stack = *k
	summary.Status, err = f.status(p, k)
	if err != nil {
		return summary, err
	}
	summary.Lag, err = history.LagOf(found, func(deployment string) bool { return p.Can(auth.View, k.Name, deployment) })
	for i, d := range summary.Standings {
		summary.Standings[i].Behind = slices.ContainsFunc(summary.Behind, func(b run.Behind) bool { return b.Deployment == d.Name })
	}
	return summary, err
}
