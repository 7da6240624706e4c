package web

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

type startView struct {
	Kind, Chosen string
	Deployments  []string
	HasPeers     bool // a rollout can have other stacks
}

func startPage(v *visit) error {
	k, p, err := v.stack("start")
	if err != nil {
		return err
	}
	if !v.who.CanSome(auth.Plan, k.Name) {
		return auth.ErrForbidden
	}
	mine := slices.DeleteFunc(slices.Clone(k.Deployments), func(name string) bool { return !v.who.Can(auth.Plan, k.Name, name) })
	peers, err := v.s.Peers(v.ctx(), k.Name)
	if err != nil {
		return err
	}
	kind := cmp.Or(v.query.Get("kind"), "apply")
	if k.CLIDriven && kind != "destroy" {
		kind = "drift"
	}
	return show(v, p, startView{kind, v.query.Get("d"), mine, len(peers) > 1})
}

func start(v *visit) error {
	o := service.RunOptions{
		Deployments: v.r.PostForm["deployment"], Targets: v.lines("targets"), Replace: v.lines("replace"), Components: v.lines("components"),
		RefreshOnly: v.ticked("refresh_only"), Changed: v.ticked("changed"), Comment: v.trimmed("comment"), Commit: v.trimmed("commit"),
	}
	switch v.trimmed("kind") {
	case "apply":
	case "plan":
		o.PlanOnly = true
	case "drift":
		o.Drift = true
	case "destroy":
		// Only a plan: a rule may approve everything, and one click must not be enough.
		o.Destroy, o.PlanOnly = true, true
		if len(o.Deployments) == 0 {
			return diag.Errorf("Say which deployments to destroy", "Tick at least one.")
		}
	default:
		return diag.Errorf("Say what the run is for", "Choose to apply, to plan, to check for drift or to plan a destroy.")
	}
	r, err := v.s.StartRun(v.ctx(), v.r.PathValue("name"), o)
	if err != nil {
		return err
	}
	return v.redirect(runPath(r.ID))
}
