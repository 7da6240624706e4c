package engine

import (
	"fmt"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/progress"
)

// stateWith returns a state whose resource a.b has the given instances.
func stateWith(t *testing.T, instances string) *change.State {
	state, err := change.ParseState(fmt.Appendf(nil, `{"version":4,"resources":[{"mode":"managed","type":"a","name":"b","instances":[%s]}]}`, instances))
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestAFinishedChangeIsDoneOnlyIfTheStateCanHaveIt(t *testing.T) {
	none, old, fresh := stateWith(t, ""), stateWith(t, `{"attributes":{"id":"old"}}`), stateWith(t, `{"attributes":{"id":"new"}}`)
	create, remove := change.Resource{Address: "a.b", Action: change.Create}, change.Resource{Address: "a.b", Action: change.Delete}
	for _, c := range []struct {
		name          string
		resource      change.Resource
		before, state *change.State
		handedOver    bool
		want          change.Outcome
	}{
		{"a create that was saved before the kill", create, none, fresh, false, change.Done},
		{"a create that was not", create, none, none, false, change.InDoubt},
		{"a create of what was deleted outside, saved", create, old, fresh, false, change.Done},
		{"a create of what was deleted outside, not saved", create, old, old, false, change.InDoubt},
		{"a create that was saved while it was provisioned", create, none, stateWith(t, `{"status":"tainted"}`), false, change.InDoubt},
		{"a create that an orderly end lacks", create, none, none, true, change.InDoubt},
		{"a delete that was saved", remove, old, none, false, change.Done},
		{"a delete that was not", remove, old, old, false, change.InDoubt},
		{"a delete with the state out of reach", remove, old, nil, false, change.InDoubt},
		{"a delete with the state out of reach, after an orderly end", remove, old, nil, true, change.Done},
		{"a delete that is still at its old address", change.Resource{Address: "a.c", Previous: "a.b", Action: change.Delete}, old, old, false, change.InDoubt},
		{"a delete of a deposed object", change.Resource{Address: "a.b", Deposed: "1", Action: change.Delete}, old, old, true, change.Done},
	} {
		events := []Event{{Kind: progress.ApplyStart, Address: c.resource.Address}, {Kind: progress.ApplyComplete, Address: c.resource.Address}}
		ending := Ending{HandedOver: c.handedOver, Events: events, Before: c.before, State: c.state}
		if got := ending.Outcomes([]change.Resource{c.resource})[0].Outcome; got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	if got := (Ending{HandedOver: true, Before: old, State: old}).Outcomes([]change.Resource{create})[0].Outcome; got != change.NotStarted {
		t.Errorf("a create of what was deleted outside, never started: got %s", got)
	}
}
