package web

import (
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

type overviewView struct {
	Grid        grid
	Deployments []deploymentRow
	Drift       []driftRow
	Runs        []service.ListedRun
	MayUnlock   map[string]bool // by deployment
	StateLocks  []stateLockRow
	Workspaces  workspacesView
}

type stateLockRow struct {
	store.PersonalLock
	MayFree bool
}

type deploymentRow struct {
	service.Standing
	MayPlan bool
}

// Since returns the runs that come after what is deployed, each once.
func (d deploymentRow) Since() (marks []run.Mark) {
	for _, m := range d.Marks() {
		if !m.Status.Succeeded() && !slices.ContainsFunc(marks, func(other run.Mark) bool { return other.Run == m.Run }) {
			marks = append(marks, m)
		}
	}
	return marks
}

type driftRow struct {
	service.Drift
	MayCorrect bool
}

func stackPage(v *visit) error {
	k, p, err := v.stack("overview")
	if err != nil {
		return err
	}
	p.Title, p.Live = k.Name, k.events()
	columns, err := v.columns(k.Standings)
	if err != nil {
		return err
	}
	view := overviewView{Grid: gridOf(columns, nil, false), MayUnlock: map[string]bool{}}
	for _, lock := range k.Locks {
		view.MayUnlock[lock.Deployment] = lock.MayBeFreedBy(v.who.On(k.Name))
	}
	for _, lock := range k.StateLocks {
		view.StateLocks = append(view.StateLocks, stateLockRow{lock, v.who.Can(auth.Manage, k.Name, lock.Deployment)})
	}
	view.Runs, _, err = v.s.Runs(v.ctx(), service.RunFilter{Stack: k.Name, Limit: 5})
	if err != nil {
		return err
	}
	view.Workspaces, err = v.workspacesOf(k.StackDetail)
	if err != nil {
		return err
	}
	for i, name := range k.Deployments {
		row := deploymentRow{MayPlan: k.MayStart && v.who.Can(auth.Plan, k.Name, name)}
		row.Name = name
		if i < len(k.Standings) {
			row.Standing = k.Standings[i]
		}
		view.Deployments = append(view.Deployments, row)
	}
	for _, d := range k.Drift {
		view.Drift = append(view.Drift, driftRow{d, v.mayCorrect(d)})
	}
	return show(v, p, view)
}

// mayCorrect reports whether the caller may apply the plan that corrects some drift.
func (v *visit) mayCorrect(drift service.Drift) bool {
	r, err := v.s.Run(v.ctx(), drift.Run)
	if err != nil {
		return false
	}
	may, err := r.Permissions(v.ctx())
	return err == nil && may.Check(run.OpApply, drift.Deployment) == nil
}
