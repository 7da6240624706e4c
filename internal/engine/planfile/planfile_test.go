package planfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// field encodes a string or a message, whose content is the parts joined.
func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func text(number protowire.Number, s string) []byte { return field(number, []byte(s)) }

func enum(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// savedPlan returns a plan file whose message has some fields.
func savedPlan(t *testing.T, state string, fields ...[]byte) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range map[string][]byte{planMember: slices.Concat(fields...), stateMember: []byte(state)} {
		w, err := archive.Create(name)
		must(t, err)
		_, err = w.Write(content)
		must(t, err)
	}
	must(t, archive.Close())
	return file.Bytes()
}

func TestValuesAreThePlannedOnes(t *testing.T) {
	value := func(s string) []byte { return field(changeValues, text(valueMsgpack, s)) }
	file := savedPlan(t, "",
		field(planResources, text(resourceAddress, "a.b"), field(resourceChange, value("before"), value("after"))),
		field(planResources, text(resourceAddress, "a.b"), text(resourceDeposed, "1"), field(resourceChange, value("deposed"))),
		field(planOutputs, text(outputName, "a.b"), field(outputChange, value("output"))))
	want := map[ValueKey][]byte{{Address: "a.b"}: []byte("after"), {Output: true, Address: "a.b"}: []byte("output")}
	if !maps.EqualFunc(Values(file), want, bytes.Equal) {
		t.Errorf("got %v", Values(file))
	}
	if len(Values(file[:len(file)/2])) != 0 {
		t.Error("a damaged plan has values")
	}
}

func TestStateHasThePlansCheckResults(t *testing.T) {
	const state = `{"version": 4, "serial": 1, "lineage": "", "resources": []}`
	check := func(kind, status uint64) []byte {
		object := field(checkObjects, text(objectAddress, "check.up"), enum(objectStatus, status), text(objectMessages, "It is down."))
		return field(planChecks, enum(checkKind, kind), text(checkAddress, "check.up"), enum(checkStatus, status), object)
	}
	raw, ok := State(savedPlan(t, state, check(3, 2)), "l", 7)
	if !ok {
		t.Fatal("there is no state")
	}
	var got, want any
	must(t, json.Unmarshal(raw, &got))
	must(t, json.Unmarshal([]byte(`{"version": 4, "serial": 7, "lineage": "l", "resources": [], "check_results": [{
		"object_kind": "check", "config_addr": "check.up", "status": "fail",
		"objects": [{"object_addr": "check.up", "status": "fail", "failure_messages": ["It is down."]}]}]}`), &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", raw)
	}

	for name, file := range map[string][]byte{
		"a new kind of check": savedPlan(t, state, check(99, 2)),
		"a new status":        savedPlan(t, state, check(3, 99)),
		"no message":          savedPlan(t, state),
		"no resources":        savedPlan(t, `{"version": 5}`, check(3, 2)),
		"encryption":          []byte(`{"encrypted_data": "x"}`),
	} {
		if _, ok := State(file, "l", 7); ok {
			t.Errorf("a plan with %s gives a state", name)
		}
	}
}

func TestWithBackendChangesOnlyTheNamedSettings(t *testing.T) {
	config, err := msgpack.Marshal(map[string]any{"address": "old", "username": "kept"})
	must(t, err)
	backend := field(planBackend, text(backendType, "http"), field(backendConfig, field(valueMsgpack, config)))
	file := savedPlan(t, "the state", text(1, "before"), backend, text(99, "after"))

	changed, err := WithBackend(file, "http", map[string]any{"address": "a much longer address"})
	must(t, err)
	plan := member(changed, planMember)
	var settings map[string]string
	must(t, msgpack.Unmarshal(last(plan, planBackend, backendConfig, valueMsgpack), &settings))
	if !maps.Equal(settings, map[string]string{"address": "a much longer address", "username": "kept"}) {
		t.Errorf("got %v", settings)
	}
	if string(last(plan, 1)) != "before" || string(last(plan, 99)) != "after" || string(member(changed, stateMember)) != "the state" {
		t.Errorf("the rest of the plan has changed: %q", plan)
	}

	if _, err := WithBackend(file, "s3", nil); err == nil {
		t.Error("another type of backend is accepted")
	}
	if _, err := WithBackend(file, "http", map[string]any{"unknown": ""}); err == nil {
		t.Error("an unknown setting is accepted")
	}
	if _, err := WithBackend(savedPlan(t, "", text(1, "x")), "http", nil); err == nil {
		t.Error("a plan with no backend is accepted")
	}
}

func TestANoteCanBeCutFromAnEncryptedPlan(t *testing.T) {
	const plan = `{"encrypted_data":"x"}`
	noted, err := WithNote([]byte(plan), "port 1")
	must(t, err)
	if !Encrypted(noted) || Encrypted(savedPlan(t, "")) {
		t.Error("an encrypted plan is not told from a plain one")
	}
	for file, want := range map[string]string{string(noted): "port 1", plan: "none"} {
		note := "none"
		cut, err := CutNote([]byte(file), &note)
		if err != nil || string(cut) != plan || note != want {
			t.Errorf("%s: got %s, note %q, %v", file, cut, note, err)
		}
	}
}
