package engine

import (
	"slices"

	"github.com/terrace/terrace/internal/change"
)

// Ending is how an apply ended.
type Ending struct {
	Succeeded bool
	// HandedOver means that the engine saved its last state, so that the events can be trusted.
	HandedOver bool
	Events     []Event
	Gaps       bool // some events are lost, so that a missing one proves nothing
	Crashed    bool // see Transcript
	// Before is the state that the plan was made from, and State is how it now stands. Each is nil if it is not known.
	Before, State *change.State
}

// Outcomes returns the planned resources, each with what became of it.
func (e Ending) Outcomes(planned []change.Resource) []change.Resource {
	type subject struct {
		address string
		trigger change.Trigger
	}
	counts := map[subject]map[EventKind]int{}
	for _, ev := range e.Events {
		s := subject{ev.Address, ev.Trigger}
		if counts[s] == nil {
			counts[s] = map[EventKind]int{}
		}
		if ev.Action != string(change.Forget) { // it changes only the state, and is not half of a replace
			counts[s][ev.Kind]++
		}
	}
	resources := slices.Clone(planned)
	for i, r := range resources {
		seen := counts[subject{r.Address, r.Trigger}]
		resources[i].Outcome = e.outcome(r, seen)
		if r.Action == change.Invoke && seen[ApplyStart] > 0 { // one trigger may invoke it again
			seen[ApplyStart]--
			seen[ApplyComplete] = max(seen[ApplyComplete]-1, 0)
		}
	}
	return resources
}

func (e Ending) outcome(r change.Resource, seen map[EventKind]int) change.Outcome {
	if e.Succeeded {
		return change.Done
	}
	halves := 1
	if r.Action == change.Replace && !r.Forgets {
		halves = 2
	}
	finished := seen[ApplyComplete] >= halves
	shown, denied := e.evidence(r)
	switch {
	case seen[ApplyStart] == 0 && shown && (e.HandedOver || r.Action != change.Delete):
		return change.Done
	case seen[ApplyStart] == 0 && e.Gaps && (!e.HandedOver || !denied):
		return change.InDoubt
	case seen[ApplyStart] == 0:
		return change.NotStarted
	case finished && (shown || r.Action == change.Invoke || e.HandedOver && !denied):
		return change.Done
	case finished || !e.HandedOver || e.Crashed || e.Gaps && seen[ApplyErrored] == 0 || seen[ApplyStart] > seen[ApplyComplete]+seen[ApplyErrored]:
		return change.InDoubt
	}
	return change.Failed
}

// evidence reports whether the state shows a change, or shows that it lacks it. It can tell only of arrivals
// and departures: an object that was updated or replaced looks like one that was merely refreshed.
func (e Ending) evidence(r change.Resource) (shown, denied bool) {
	if e.State == nil {
		return false, false
	}
	object, present := e.State.Object(r.Address, r.Deposed)
	switch r.Action {
	case change.Create, change.Import, change.Move:
		if !present || e.Before == nil {
			return false, !present
		}
		// What was deleted outside the engine is created again while the state still has its old object.
		old, had := e.Before.Object(r.Address, r.Deposed)
		return (!had || old != object) && (!object.Tainted || r.Action == change.Move), false
	case change.Delete, change.Forget:
		_, unmoved := e.State.Object(r.Previous, r.Deposed)
		return !present && !unmoved, present || unmoved
	}
	return false, false
}
