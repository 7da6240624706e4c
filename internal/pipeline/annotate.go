package pipeline

import (
	"context"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/stack"
)

// annotate gives a plan what its JSON leaves out, while the folder and the engine are at hand:
// its provisioners, and which of its values are sets.
func (s *planning) annotate(ctx context.Context, session *session, plan *change.Plan, file []byte) error {
	if plan.MayProvision() {
		plan.SetProvisioners(session.dir.Provisioners())
	}
	shown, err := s.shownPlan()
	if err != nil {
		return err
	}
	types, err := session.Types(ctx, file, plan.Untyped(shown))
	plan.SetTypes(types)
	return err
}

// shownPlan reads, once, the plan that a person has approved for the unit. It returns nil if there is none.
func (s *planning) shownPlan() (*change.Plan, error) {
	if s.shown != nil || s.u.Shown == nil || s.u.Shown.JSON == "" {
		return s.shown, nil
	}
	planJSON, err := s.Store.Blob(s.u.Shown.JSON)
	if err != nil {
		return nil, err
	}
	s.shown, err = change.Parse(planJSON, s.d.Mode == stack.RefreshOnly)
	return s.shown, err
}
