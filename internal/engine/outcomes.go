package engine

import (
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/progress"
)

// Ending is how an apply ended.
type Ending struct {
	Succeeded bool
	// HandedOver means that the engine exited normally and its final state was stored, so the events can be trusted.
	HandedOver bool
	Events     []Event
	Gaps       bool // some events are lost, so that a missing one proves nothing
	Crashed    bool // see Transcript
	// Before is the state that the plan was made from, and State is how it now stands. Each is nil if it is not known.
	Before, State *change.State
}

// Outcomes returns the planned resources, each with its outcome.
func (e Ending) Outcomes(planned []change.Resource) []change.Resource {
	type subject struct {
		address string
		trigger change.Trigger
	}
	counts := map[subject]map[progress.Kind]int{}
	for _, ev := range e.Events {
		s := subject{ev.Address, ev.Trigger}
		if counts[s] == nil {
			counts[s] = map[progress.Kind]int{}
		}
		if ev.Action != string(change.Forget) { // it changes only the state, and is not half of a replace
			counts[s][ev.Kind]++
		}
	}
	resources := slices.Clone(planned)
	for i, r := range resources {
		seen := counts[subject{r.Address, r.Trigger}]
		resources[i].Outcome = e.outcome(r, seen)
		if r.Action == change.Invoke && seen[progress.ApplyStart] > 0 { // one trigger may invoke it again
			seen[progress.ApplyStart]--
			seen[progress.ApplyComplete] = max(seen[progress.ApplyComplete]-1, 0)
		}
	}
	return resources
}

func (e Ending) outcome(r change.Resource, seen map[progress.Kind]int) change.Outcome {
	if e.Succeeded {
		return change.Done
	}
	operations := 1 // a replace has two: a delete and a create
	if r.Action == change.Replace && !r.Forgets {
		operations = 2
	}
	finished := seen[progress.ApplyComplete] >= operations
	// stopped means that each operation which started has ended. With gaps in the output, an error must have been seen too.
	stopped := seen[progress.ApplyStart] <= seen[progress.ApplyComplete]+seen[progress.ApplyErrored] && (!e.Gaps || seen[progress.ApplyErrored] > 0)
	shown, denied := e.stateEvidence(r)
	switch {
	case seen[progress.ApplyStart] == 0 && shown && (e.HandedOver || r.Action != change.Delete):
		return change.Done
	case seen[progress.ApplyStart] == 0 && e.Gaps && (!e.HandedOver || !denied):
		return change.InDoubt
	case seen[progress.ApplyStart] == 0:
		return change.NotStarted
	case finished && (shown || r.Action == change.Invoke || e.HandedOver && !denied):
		return change.Done
	case stopped && !finished && e.HandedOver && !e.Crashed:
		return change.Failed
	}
	return change.InDoubt
}

// stateEvidence reports whether the state proves that a change was made (shown), or proves that it was not (denied).
// Only an object that appears or disappears proves anything: one that was updated or replaced looks like one that was
// only refreshed.
func (e Ending) stateEvidence(r change.Resource) (shown, denied bool) {
	if e.State == nil {
		return false, false
	}
	object, present := e.State.Object(r.Address, r.Deposed)
	switch r.Action {
	case change.Create, change.Import, change.Move:
		if !present || e.Before == nil {
			return false, !present
		}
		// A resource that was deleted outside the engine is created again while the state still has its old object.
		old, had := e.Before.Object(r.Address, r.Deposed)
		return (!had || old != object) && (!object.Tainted || r.Action == change.Move), false
	case change.Delete, change.Forget:
		_, unmoved := e.State.Object(r.Previous, r.Deposed)
		return !present && !unmoved, present || unmoved
	}
	return false, false
}
