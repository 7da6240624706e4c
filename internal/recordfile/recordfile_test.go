package recordfile

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

var (
	key      = strings.Repeat("a1", 32)
	otherKey = strings.Repeat("b2", 32)
	app      = addr.Unit{Deployment: "dev", Component: "app"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v", want, err)
	}
}

func TestRecordSurvivesEncoding(t *testing.T) {
	for _, key := range []string{"", key} {
		file, err := (&Record{Claim: &Claim{By: "ann"}}).Encode(key, "lineage", 3)
		must(t, err)
		got, err := Decode(key, "there", file)
		must(t, err)
		if got.Claim == nil || got.Claim.By != "ann" {
			t.Errorf("with key %q, decoded %+v", key, got)
		}
	}
}

func TestDecodeRefusesWhatItCannotRead(t *testing.T) {
	sealed, err := (&Record{}).Encode(key, "lineage", 1)
	must(t, err)
	for want, file := range map[string][]byte{
		"needs its key":           sealed,
		"from a newer Terrace":    bytes.Replace(sealed, []byte(`format\":1`), []byte(`format\":2`), 1),
		"is damaged":              bytes.Replace(sealed, []byte(`sealed\":true`), []byte(`sealed\":false`), 1),
		"is not a Terrace record": []byte(`{"version": 4, "resources": [{}]}`),
	} {
		_, err := Decode(otherKey, "there", file)
		wantError(t, err, want)
	}
}

func TestAnEmptyStateIsNoRecord(t *testing.T) {
	for _, file := range []string{"", `{"version": 4, "resources": []}`} {
		if got, err := Decode("", "there", []byte(file)); got != nil || err != nil {
			t.Errorf("%q gave %v, %v", file, got, err)
		}
	}
}

func TestRunFileIsAuthenticated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run")
	must(t, (&RunFile{Run: &run.Run{ID: "r1"}}).Write(path, key))
	got, err := ReadRunFile(path, key)
	must(t, err)
	if got.Run.ID != "r1" || !Replaceable(path) {
		t.Errorf("read run %q; replaceable: %v", got.Run.ID, Replaceable(path))
	}
	_, err = ReadRunFile(path, "")
	wantError(t, err, "needs TERRACE_KEY")
	_, err = ReadRunFile(path, otherKey)
	wantError(t, err, "is refused")

	content, err := os.ReadFile(path)
	must(t, err)
	content[len(content)-1] ^= 1
	must(t, os.WriteFile(path, content, 0o600))
	_, err = ReadRunFile(path, key)
	wantError(t, err, "is refused")

	must(t, os.WriteFile(path, []byte("someone's notes"), 0o600))
	_, err = ReadRunFile(path, key)
	wantError(t, err, "Not a run file")
	if Replaceable(path) {
		t.Error("a file that is not a run file may be overwritten")
	}
}

func TestGatherFindsHashesAtAnyDepth(t *testing.T) {
	var from source.Memory
	wanted, err := from.PutBlob([]byte("wanted"))
	must(t, err)
	plain, err := from.PutBlob([]byte("named only by a plain string"))
	must(t, err)
	type entry struct {
		Hashes []source.Hash
		Text   string
	}
	doc := map[string]*entry{"a": {[]source.Hash{wanted, source.HashOf([]byte("not stored"))}, string(plain)}, "b": nil}
	got := Blobs{}
	must(t, Gather(got, &from, doc))
	if len(got) != 1 || string(got[wanted]) != "wanted" {
		t.Errorf("gathered %q", got)
	}
}

func addState(t *testing.T, k *store.Stack, lineage, location string) {
	t.Helper()
	raw := `{"version": 4, "serial": 2, "lineage": "` + lineage + `", "outputs": {"url": {"value": "shown", "type": "string"}}, "resources": [{"name": "private"}]}`
	_, err := k.AddState(app, store.StateVersion{Lineage: lineage, Serial: 2, Resources: 1, Location: location}, []byte(raw))
	must(t, err)
}

func TestAnotherStoreGetsOutputsButNoResources(t *testing.T) {
	here, there := storetest.Stack(t), storetest.Stack(t)
	addState(t, here, "one", "s3://b/app")
	must(t, here.Record(run.Event{At: run.Now(), Action: run.ActionState, Deployment: "dev"}, run.Event{At: run.Now(), Action: run.ActionState, Deployment: "prd"}))
	record, err := Export(here, "dev", &Claim{}, nil)
	must(t, err)
	must(t, Import(there, "dev", record))
	must(t, Import(there, "dev", record))

	state, err := there.CurrentState(app)
	must(t, err)
	raw, err := there.Blob(state.Content)
	must(t, err)
	if !state.Stub || !state.Unsure || state.Resources != 1 || state.Version != 1 {
		t.Errorf("imported %+v", state)
	}
	if !bytes.Contains(raw, []byte("shown")) || bytes.Contains(raw, []byte("private")) {
		t.Errorf("the stub is %s", raw)
	}
	again, err := Export(there, "dev", nil, nil)
	must(t, err)
	if len(record.Events) != 1 || len(again.Events) != 1 {
		t.Errorf("exported %d events, and %d after importing twice", len(record.Events), len(again.Events))
	}
}

func TestImportKeepsStateThatOnlyTheStoreHas(t *testing.T) {
	here, there := storetest.Stack(t), storetest.Stack(t)
	addState(t, here, "one", "s3://b/app")
	addState(t, there, "two", "")
	record, err := Export(here, "dev", nil, nil)
	must(t, err)
	must(t, Import(there, "dev", record))
	state, err := there.CurrentState(app)
	must(t, err)
	if state.Lineage != "two" || state.Stub {
		t.Errorf("the state is now %+v", state)
	}
}
