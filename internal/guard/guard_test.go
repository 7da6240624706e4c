package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

var prod = addr.Unit{Deployment: "prod", Component: addr.Main}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stateOf returns a state with one resource.
func stateOf(serial int) []byte {
	return fmt.Appendf(nil, `{"version":4,"lineage":"one","serial":%d,"resources":[
		{"mode":"managed","type":"terraform_data","name":"a","instances":[{"attributes":{}}]}]}`, serial)
}

func newGuard(t *testing.T, env ...string) *Guard {
	t.Helper()
	k, dir := storetest.Stack(t), t.TempDir()
	return New(k, Options{Dir: dir, Env: env}, load.New(k, load.Options{Dir: dir}, nil, nil, &load.Cache{}), nil, nil, &Cache{})
}

// newUnit returns prod, with its state in the store.
func newUnit() *eval.Unit {
	unit := &stack.Unit{Module: &stack.Module{}, Workspace: stack.DefaultWorkspace}
	return &eval.Unit{Target: &runner.Target{Unit: unit, Name: prod, Stack: &stack.Stack{}, Deployment: &stack.Deployment{}}}
}

// expect fails unless err has the text, or is nil if the text is empty.
func expect(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestMissingStateIsNotANewDeployment(t *testing.T) {
	state, err := statefile.Parse(stateOf(1))
	check(t, err)
	none, err := statefile.Parse(nil)
	check(t, err)
	for name, c := range map[string]struct {
		known  statefile.Version
		found  statefile.File
		adopts bool
		want   string
	}{
		"new":             {found: none},
		"present":         {known: statefile.Version{Version: 1, Resources: 1, Lineage: "one"}, found: state},
		"emptied":         {known: statefile.Version{Version: 1, Resources: 1, Lineage: "one"}, found: none, want: "is gone"},
		"backend changed": {known: statefile.Version{Version: 1, Resources: 1, Lineage: "one", Location: "s3://old"}, found: none, want: "is somewhere else"},
		"moved by hand":   {known: statefile.Version{Version: 1, Resources: 1, Lineage: "one", Location: "s3://old"}, found: state},
		"only a stub":     {known: statefile.Version{Version: 1, Resources: 1, Stub: true}, found: state, want: "is in another store"},
		"to be imported":  {found: none, adopts: true, want: "has not been imported"},
	} {
		t.Run(name, func(t *testing.T) {
			unit := newUnit()
			unit.Deployment.Adopts = c.adopts
			expect(t, newGuard(t).State(unit, runner.Found{State: c.found, Known: c.known}), c.want)
		})
	}
}

func TestTFWorkspaceMustNameTheUnitsWorkspace(t *testing.T) {
	expect(t, newGuard(t, "TF_WORKSPACE=default").State(newUnit(), runner.Found{}), "")
	expect(t, newGuard(t, "TF_WORKSPACE=blue").State(newUnit(), runner.Found{}), "TF_WORKSPACE names another workspace")
}

func TestAStateFileStopsAPlanUntilItIsImported(t *testing.T) {
	gd := newGuard(t)
	names := []string{"terraform.tfstate"}
	with := func(content []byte) error {
		check(t, os.WriteFile(filepath.Join(gd.opts.Dir, names[0]), content, 0o600))
		return gd.Strays(prod, names)
	}
	expect(t, gd.Strays(prod, names), "")
	expect(t, with([]byte(`{"version":4,"lineage":"one","serial":1,"resources":[]}`)), "")
	expect(t, with([]byte("{")), "Cannot read a state file")
	expect(t, with(stateOf(1)), "has not been imported")
	_, err := gd.store.AddState(prod, store.StateVersion{}, stateOf(1))
	check(t, err)
	expect(t, with(stateOf(1)), "")
	expect(t, with(stateOf(2)), "has not been imported")
}

func TestALateStateIsShownUntilANewerOneIsSaved(t *testing.T) {
	gd := newGuard(t)
	check(t, history.MarkLateState(gd.store, "prod", "overlapping"))
	for i, c := range []struct {
		version  store.StateVersion
		warnings int
	}{{store.StateVersion{Run: "first"}, 0}, {store.StateVersion{Run: "lost", Aside: true}, 1}, {store.StateVersion{Run: "overlapping"}, 1}, {store.StateVersion{Run: "next"}, 0}} {
		_, err := gd.store.AddState(prod, c.version, stateOf(i))
		check(t, err)
		if got := gd.LateState(newUnit()); len(got) != c.warnings || got.HasErrors() {
			t.Errorf("after run %s: %v", c.version.Run, got)
		}
	}
}
