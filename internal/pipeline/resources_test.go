package pipeline

import (
	"fmt"
	"testing"

	"github.com/terrace/terrace/internal/stack"
)

func fieldsByAddress(t *testing.T, list func([]byte) ([]stack.Resource, error), text string) (got string) {
	t.Helper()
	resources, err := list([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range resources {
		field, known := r.Text("field")
		got += fmt.Sprintf("%s=%s,%t ", r.Address, field, known)
	}
	return got
}

func TestResourcesOfAState(t *testing.T) {
	got := fieldsByAddress(t, stateResources, `{"resources": [
		{"mode": "data", "type": "t", "name": "read", "instances": [{"attributes": {"field": "x"}}]},
		{"module": "module.m", "mode": "managed", "type": "t", "name": "a", "instances": [
			{"index_key": "k", "attributes": {"field": "new"}}, {"index_key": "k", "deposed": "1", "attributes": {"field": "old"}}]}]}`)
	if want := `module.m.t.a["k"]=new,true `; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestResourcesAfterAPlan(t *testing.T) {
	got := fieldsByAddress(t, plannedResources, `{
		"prior_state": {"values": {"root_module": {
			"resources": [{"address": "t.gone", "mode": "managed", "values": {"field": "a"}}, {"address": "t.changed", "mode": "managed", "values": {"field": "b"}}],
			"child_modules": [{"resources": [{"address": "module.m.t.kept", "mode": "managed", "values": {"field": "c"}}]}]}}},
		"resource_changes": [
			{"address": "t.gone", "mode": "managed", "change": {"after": null}},
			{"address": "t.changed", "mode": "managed", "change": {"after": {}}},
			{"address": "t.changed", "mode": "managed", "deposed": "1", "change": {"after": null}}]}`)
	if want := "module.m.t.kept=c,true t.changed=,false "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
