package web

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

type startRolloutView struct {
	Kind    string
	Choices []stackChoice
	Others  []string // the folders of the stacks that the caller may see, but not plan
}

type stackChoice struct {
	*service.Stack
	Chosen bool
}

func startRolloutPage(v *visit) error {
	k, p, err := v.stack("start")
	if err != nil {
		return err
	}
	if !k.MayStart {
		return auth.ErrForbidden
	}
	if k.CLIDriven {
		return v.redirect(k.URL + "/start")
	}
	peers, err := v.s.Peers(v.ctx(), k.Name)
	if err != nil {
		return err
	}
	view, chosen := startRolloutView{Kind: cmp.Or(v.query.Get("kind"), "apply")}, v.query["stack"]
	repository := v.query.Get("repository")
	for _, peer := range peers {
		if v.who.CanSome(auth.Plan, peer.Name) {
			ticked := slices.Contains(chosen, peer.Name) || len(chosen) == 0 && (repository == "" || peer.Repository == repository)
			view.Choices = append(view.Choices, stackChoice{peer, ticked})
		} else {
			view.Others = append(view.Others, peer.Path)
		}
	}
	p.File, p.Title = "rollout_start", "Start a rollout · "+k.Name
	return show(v, p, view)
}

func startRollout(v *visit) error {
	if err := v.s.MayOnStack(v.ctx(), v.r.PathValue("name"), auth.Plan); err != nil {
		return err
	}
	o := service.RolloutOptions{Stacks: v.r.PostForm["stack"], Changed: v.ticked("changed"), Comment: v.trimmed("comment")}
	switch v.trimmed("kind") {
	case "apply":
	case "plan":
		o.PlanOnly = true
	case "destroy":
		o.Destroy, o.All = true, true // it waits for a person, who sees each deployment first
	default:
		return diag.Errorf("Say what the rollout is for", "Choose to apply, to plan or to destroy.")
	}
	return v.backToRollout(v.s.StartRollout(v.ctx(), o))
}
