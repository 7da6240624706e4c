package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/progress"
	"github.com/terrace/terrace/internal/engine/providerhost"
)

// plannedChange is what a plan does to one resource instance.
type plannedChange struct {
	Resource progress.Subject `json:"resource"`
	Previous progress.Subject `json:"previous_resource"` // set if it has moved
	Action   string           `json:"action"`
}

// touchesObject reports whether the change acts on an existing object. An unknown action does.
func (c plannedChange) touchesObject() bool {
	return !slices.Contains([]string{"noop", "create", "read", "move", "import"}, c.Action)
}

// minimalPlans is how many plans may skip reads. Each one after the first follows from something that a read has found.
const minimalPlans = 3

// planMinimally plans on the stored state, and plans again until every resource that would change has really been read.
// The provider host skips the other reads.
func (s *Session) planMinimally(ctx context.Context, state []byte, plan func() (Result, error)) (Result, error) {
	file, err := change.DecodeState(state)
	if err != nil {
		return Result{}, err
	}
	stored := file.Objects()
	defer func() { s.skip = nil }()
	for _, objects := range stored {
		for _, o := range objects {
			s.skip = append(s.skip, providerhost.Object(o))
		}
	}
	for round := 1; ; round++ {
		r, err := plan()
		if err != nil || s.report == nil || len(s.report.Unread) == 0 {
			return r, err
		}
		changing := changingObjects(r.planned, stored)
		switch {
		case ctx.Err() != nil && r.Failed():
			return r, nil
		case !r.Failed() && !slices.ContainsFunc(s.report.Unread, changing):
			r.NotRead = len(s.report.Unread)
			return r, nil
		case r.Failed() || round == minimalPlans: // an error may come from a value that is out of date
			fmt.Fprintln(&s.log, "Planning again, and reading every resource.")
			s.skip = nil
		default:
			fmt.Fprintln(&s.log, "Planning again, and reading the resources that would change.")
			s.skip = slices.DeleteFunc(s.skip, changing)
		}
	}
}

// changingObjects returns a test for the objects that a plan acts on. If the state does not have a changing resource
// under its address, every object of its type counts.
func changingObjects(planned []plannedChange, stored map[string][]change.ObjectID) func(providerhost.Object) bool {
	objects, types := map[providerhost.Object]bool{}, map[string]bool{}
	for _, c := range planned {
		if !c.touchesObject() {
			continue
		}
		found := slices.Concat(stored[c.Resource.Addr], stored[c.Previous.Addr])
		if len(found) == 0 {
			types[c.Resource.ResourceType] = true
		}
		for _, o := range found {
			objects[providerhost.Object{Type: c.Resource.ResourceType, ID: o.ID}] = true
			// A move between types can give it another ID.
			if o.Type != c.Resource.ResourceType {
				types[c.Resource.ResourceType] = true
			}
		}
	}
	return func(o providerhost.Object) bool { return objects[o] || types[o.Type] }
}
