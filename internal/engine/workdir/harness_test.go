package workdir

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

var (
	unitPos   = diag.Pos{File: "stack.hcl", Line: 3}
	originPos = diag.Pos{File: "prd.tfvars", Line: 7}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// specOf describes a stack at the root whose module is in "app". A content of "-> target" makes a link.
func specOf(t testing.TB, files map[string]string, inputs map[string]cty.Value) Spec {
	t.Helper()
	tree := source.FromMap(".", files)
	for i, f := range tree.Snapshot.Files {
		if target, ok := strings.CutPrefix(files[f.Path], "-> "); ok {
			tree.Snapshot.Files[i] = source.File{Path: f.Path, Link: target}
		}
	}
	tree = source.NewTree(tree.Snapshot, tree.Blobs)
	m, diags := module.Read(tree, "app")
	must(t, diags.Err())
	unit := &stack.Unit{Pos: unitPos, Module: m, Inputs: map[string]stack.Input{}}
	for name, v := range inputs {
		unit.Inputs[name] = stack.Input{Value: v, Origin: stack.Origin{Pos: originPos}}
	}
	return Spec{Tree: tree, Unit: unit, Engine: stack.Tofu}
}

func write(t testing.TB, file, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(t, os.WriteFile(file, []byte(content), 0o644))
}

// contentOf returns "<missing>" for a file that is not there.
func contentOf(file string) string {
	content, err := os.ReadFile(file)
	if err != nil {
		return "<missing>"
	}
	return string(content)
}

// rig is a unit's folder, an engine and a state server.
type rig struct {
	*Dir
	t      *testing.T
	engine stack.EngineName
	env    []string
	mu     sync.Mutex
	state  []byte
}

func onEngines(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, name := range testenv.SomeEngines() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &rig{Dir: At(t.TempDir()), t: t, engine: stack.EngineName(name)}
			server := httptest.NewServer(r)
			t.Cleanup(server.Close)
			r.env = append(testenv.Env(t), "TF_HTTP_ADDRESS="+server.URL)
			test(t, r)
		})
	}
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.Method == http.MethodPost {
		r.state, _ = io.ReadAll(req.Body)
	} else {
		_, _ = w.Write(r.state)
	}
}

func (r *rig) storedState() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.state)
}

func (r *rig) try(args ...string) (string, error) {
	if file := filepath.Join(filepath.Dir(r.Tree()), engine.ValuesName); r.Values().File != nil {
		write(r.t, file, string(r.Values().File))
		if args[0] == "plan" || args[0] == "apply" || args[0] == "init" {
			args = slices.Insert(args, 1, "-var-file="+file)
		}
	}
	override := filepath.Join(r.Module(), r.BackendOverride())
	write(r.t, override, `{"terraform": {"backend": {"http": {}}}}`)
	defer os.Remove(override)
	cmd := exec.CommandContext(r.t.Context(), testenv.Tool(r.t, string(r.engine)), args...)
	cmd.Dir, cmd.Env = r.Module(), r.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (r *rig) run(args ...string) string {
	r.t.Helper()
	out, err := r.try(args...)
	if err != nil {
		r.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

// prepare does what comes before each step.
func (r *rig) prepare(s Spec) {
	r.t.Helper()
	s.Engine = r.engine
	must(r.t, r.Build(s))
	if _, err := os.Stat(filepath.Join(r.Module(), backendCache)); err != nil || !r.Ready() {
		r.run("init", "-no-color", "-input=false")
	}
	must(r.t, r.Initialized())
}

func (r *rig) planFile() string { return filepath.Join(filepath.Dir(r.Tree()), "plan") }

type planned struct {
	After     json.RawMessage
	Unknown   json.RawMessage `json:"after_unknown"`
	Sensitive json.RawMessage `json:"after_sensitive"`
}

type plan struct {
	Outputs   map[string]planned         `json:"output_changes"`
	Resources []struct{ Address string } `json:"resource_changes"`
}

func (r *rig) plan(s Spec) plan {
	r.t.Helper()
	r.prepare(s)
	if out := r.run("plan", "-no-color", "-input=false", "-out="+r.planFile()); strings.Contains(out, "Warning") {
		r.t.Errorf("the plan warns:\n%s", out)
	}
	var p plan
	must(r.t, json.Unmarshal([]byte(r.run("show", "-json", r.planFile())), &p))
	return p
}

// want compares outputs, each spelled as its known parts and then, if any, " ? " and its unknown ones.
func (p plan) want(t *testing.T, outputs map[string]string) {
	t.Helper()
	for name, want := range outputs {
		o := p.Outputs[name]
		got := string(o.After)
		if bytes.Contains(o.Unknown, []byte("true")) {
			got += " ? " + string(o.Unknown)
		}
		got = strings.TrimSpace(got)
		if got != want {
			t.Errorf("output %s:\n got %s\nwant %s", name, got, want)
		}
	}
}

// failures plans, and returns the engine's errors as the user would get them.
func (r *rig) failures(s Spec) diag.List {
	r.t.Helper()
	r.prepare(s)
	out, _ := r.try("plan", "-json", "-input=false")
	var list diag.List
	for line := range strings.Lines(out) {
		var event struct {
			Diagnostic struct {
				diag.Diagnostic
				Range struct {
					Filename string
					Start    struct{ Line int }
				}
			}
		}
		must(r.t, json.Unmarshal([]byte(line), &event))
		if d := event.Diagnostic; d.Severity == diag.Error {
			list = append(list, r.Locate(d.At(diag.Pos{File: d.Range.Filename, Line: d.Range.Start.Line})))
		}
	}
	if len(list) == 0 || strings.Contains(list.Error(), "terrace") {
		r.t.Errorf("want errors that name nothing generated, got: %v", list)
	}
	return list
}
