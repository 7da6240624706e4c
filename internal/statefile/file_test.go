package statefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
)

const (
	resources = `"resources": [
		{"mode": "managed", "type": "terraform_data", "name": "a", "instances": [{"index_key": "x.y", "attributes": {}}]},
		{"module": "module.m[0]", "mode": "managed", "type": "terraform_data", "name": "b", "instances": [{"attributes": {}}]},
		{"mode": "data", "type": "external", "name": "c", "instances": [{"attributes": {}}]}]`
	noResources = `"resources": []`
)

func stateWith(t *testing.T, serial int, fields string) File {
	t.Helper()
	state, err := Parse(fmt.Appendf(nil, `{"version": 4, "lineage": "first", "serial": %d, %s}`, serial, fields))
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestOnlyAnUnusedStateIsBlank(t *testing.T) {
	none, err := Parse(nil)
	if err != nil {
		t.Fatal(err)
	}
	empty, err := NewEmpty()
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		state File
		blank bool
	}{
		"none":            {none, true},
		"a new workspace": {stateWith(t, 1, noResources), true},
		"written again":   {stateWith(t, 2, noResources), false},
		"resources":       {stateWith(t, 1, resources), false},
		"an output":       {stateWith(t, 1, `"outputs": {"a": {"value": "b", "type": "string"}}`), false},
		"encrypted":       {File{State: &change.State{Serial: 1, Encrypted: true}, Raw: []byte("{}")}, false},
		"from NewEmpty":   {empty, false},
	} {
		if c.state.IsBlank() != c.blank {
			t.Errorf("%s: want blank to be %t", name, c.blank)
		}
	}
}

func TestAReplacementHasAHigherSerial(t *testing.T) {
	current := stateWith(t, 5, noResources)
	for serial, want := range map[int]uint64{1: 6, 5: 6, 9: 9} {
		next, err := Replacing(current, stateWith(t, serial, resources), func(File) error { return nil })
		if err != nil || next.Serial != want || next.Managed() != 2 {
			t.Errorf("serial %d: got %s and %v, want serial %d", serial, next.Raw, err, want)
		}
	}
	refusal := errors.New("refused")
	if _, err := Replacing(current, stateWith(t, 9, resources), func(File) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptiedStateContinuesItsLineage(t *testing.T) {
	next, err := Emptied(stateWith(t, 5, resources))
	if err != nil || next.Lineage != "first" || next.Serial != 6 || len(next.Addresses()) > 0 {
		t.Errorf("got %s and %v", next.Raw, err)
	}
}

func TestAForgetPlanForgetsOnlyManagedResources(t *testing.T) {
	text, err := ForgetPlan(stateWith(t, 1, resources))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := change.Parse(text, false)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range plan.Summary().Resources {
		got = append(got, fmt.Sprint(r.Action, " ", r.Address))
	}
	slices.Sort(got)
	if want := []string{"forget module.m[0].terraform_data.b", `forget terraform_data.a["x.y"]`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAVersionThatMissedItsBackendIsToBeRestored(t *testing.T) {
	for location, command := range map[string]string{"": "terrace state pull --version 7", "s3://bucket/key": "terrace state restore 7"} {
		detail := NotCurrent(addr.Unit{Deployment: "prod", Component: addr.Main}, Version{Version: 7, Location: location}).Detail
		if !strings.Contains(detail, command) {
			t.Errorf("location %q: got %q", location, detail)
		}
	}
}

func TestAnOutlineAgreesWithTheParsedState(t *testing.T) {
	deposed := `"resources": [{"mode": "managed", "type": "t", "name": "a", "instances": [{"index_key": 0}, {"index_key": 0, "deposed": "x"}, {"index_key": "0"}]}]`
	for _, fields := range []string{resources, noResources, deposed, `"encrypted_data": "abc"`} {
		state := stateWith(t, 7, fields)
		o, err := ReadOutline(state.Raw)
		if err != nil || o.Managed != state.Managed() || o.Encrypted != state.Encrypted || o.Serial != 7 || o.Lineage != "first" {
			t.Errorf("%s: got %+v and %v", fields, o, err)
		}
	}
	for _, bad := range []string{
		``, `{"version": 4, "lineage": "a"`, `{"version": 3, "lineage": "a"}`, `{"version": 4}`, `{"version": 4, "lineage": "a", "resources": [{}]}`,
		`{"version": 4, "lineage": "a", "resources": [{"type": "t", "name": "a", "instances": [{"index_key": []}]}]}`,
	} {
		if _, err := ReadOutline([]byte(bad)); err == nil {
			t.Errorf("%s was read", bad)
		}
	}
}
