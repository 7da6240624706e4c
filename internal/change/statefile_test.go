package change

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const mixedState = `{"version": 4, "terraform_version": "1.9.1", "resources": [
	{"mode": "data", "type": "d", "name": "x", "provider": "provider.legacy", "instances": [{"attributes": {}}]},
	{"module": "module.m", "mode": "managed", "type": "t", "name": "a", "provider": "module.m.provider[\"host/ns/t\"].alias", "instances": [
		{"index_key": "\u003c", "attributes": {"id": "new"}},
		{"index_key": "\u003c", "deposed": "01", "attributes": {"id": "old"}}]},
	{"mode": "managed", "type": "u", "name": "b", "instances": [{"index_key": 0, "provider": "provider[\"host/ns/u\"].by[\"eu\"]"}]}]}`

func withID(id string) map[string]json.RawMessage {
	return map[string]json.RawMessage{"id": json.RawMessage(`"` + id + `"`)}
}

func TestDecodeStateFindsTheEngineAndProviders(t *testing.T) {
	f, err := DecodeState([]byte(mixedState))
	if err != nil {
		t.Fatal(err)
	}
	if f.Encrypted() || f.EngineVersion() != "1.9.1" {
		t.Errorf("encrypted: %t, version: %q", f.Encrypted(), f.EngineVersion())
	}
	if diff := cmp.Diff([]string{"", "host/ns/t", "host/ns/u"}, f.Providers()); diff != "" {
		t.Error(diff)
	}
}

func TestStateResources(t *testing.T) {
	for state, want := range map[string][]ManagedResource{
		mixedState:                {{`module.m.t.a["<"]`, "t", withID("new")}, {"u.b[0]", "u", nil}},
		"":                        nil,
		`{"encrypted_data": "x"}`: nil,
	} {
		got, err := StateResources([]byte(state))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Error(err, diff)
		}
	}
	_, err := StateResources([]byte(`{"resources": [{"mode": "managed", "instances": [{"attributes": 271828}]}]}`))
	if err == nil || strings.Contains(err.Error(), "271828") {
		t.Errorf("want an error that does not quote the state, got %v", err)
	}
}

func TestPlannedResources(t *testing.T) {
	got, err := PlannedResources([]byte(`{
		"prior_state": {"values": {"root_module": {
			"resources": [{"address": "t.gone", "mode": "managed", "type": "t"}, {"address": "data.t.x", "mode": "data", "type": "t"}],
			"child_modules": [{"resources": [{"address": "module.m.t.same", "mode": "managed", "type": "t", "values": {"id": "same"}}]}]}}},
		"resource_changes": [
			{"address": "t.gone", "mode": "managed", "type": "t", "change": {"after": null}},
			{"address": "t.new", "mode": "managed", "type": "t", "change": {"after": {"id": "new"}}},
			{"address": "t.new", "mode": "managed", "type": "t", "deposed": "01", "change": {"after": null}}]}`))
	want := []ManagedResource{{"module.m.t.same", "t", withID("same")}, {"t.new", "t", withID("new")}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}
