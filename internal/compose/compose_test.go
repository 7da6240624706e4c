package compose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/checkout"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/guard"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/records"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// noticeOnly is the host of a runner that starts no engine.
type noticeOnly struct{ runner.Host }

func (noticeOnly) Notice(string) {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// twoComponents is a stack in which app depends on net.
var twoComponents = map[string]string{
	"m/main.tf": "variable \"in\" { default = \"\" }\noutput \"out\" { value = var.in }",
	"stack.tfcomponent.hcl": `
variable "size" {
  type    = string
  default = "1"
}
variable "password" {
  type      = string
  default   = ""
  sensitive = true
}
component "net" { source = "./m" }
component "app" {
  source = "./m"
  inputs = { in = component.net.out }
}`,
	"stack.tfdeploy.hcl": `deployment "dev" { inputs = {} }`,
}

// newComposer snapshots some files into a store of their own. The composer cannot choose an engine.
func newComposer(t *testing.T, files map[string]string) (*Composer, *load.Source) {
	t.Helper()
	dir, cache := t.TempDir(), t.TempDir()
	for name, content := range files {
		file := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, []byte(content), 0o600))
	}
	s, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	k, err := s.Stack("shop", dir)
	must(t, err)
	rn := runner.New(runner.Options{Cache: cache}, noticeOnly{}, &runner.Pool{})
	ld := load.New(k, load.Options{
		Dir: dir, Cache: cache, Engine: stack.Tofu, StoredValues: func() ([]filedeps.Given, error) { return nil, nil },
	}, rn, checkout.New(k, checkout.Options{Dir: dir}, &checkout.Cache{}), &load.Cache{})
	src, err := ld.Snapshot(t.Context())
	must(t, err)
	ev := eval.New(k, eval.Options{}, rn, ld, &recordfile.Carried{}, &eval.Cache{})
	rc := records.New(k, records.Options{Dir: dir}, rn, ld, ev, &records.Session{})
	return New(k, Options{Dir: dir}, Parts{
		Loader: ld, Eval: ev, Policy: policy.New(k, policy.Options{}, ld, &policy.Cache{}),
		Guard: guard.New(k, guard.Options{Dir: dir}, ld, ev, rc, &guard.Cache{}),
	}), src
}

// markApplied records an apply of a component of dev.
func markApplied(t *testing.T, cp *Composer, src *load.Source, c addr.Component, needs ...addr.Component) {
	t.Helper()
	u := addr.Unit{Deployment: "dev", Component: c}
	must(t, cp.store.PutUnit(store.UnitRecord{Unit: u, Origin: store.Origin{Name: u, Snapshot: src.Manifest}, Needs: needs}))
}

func summaries(diags diag.List) string {
	var all []string
	for _, d := range diags {
		all = append(all, d.Summary)
	}
	return strings.Join(all, "; ")
}

func TestADestroyTakesDependentsFirstAndLeavesNoneBehind(t *testing.T) {
	cp, src := newComposer(t, twoComponents)
	markApplied(t, cp, src, "net")
	markApplied(t, cp, src, "app", "net")
	for _, c := range []struct {
		selected, want []addr.Component
		refusal        string
	}{
		{want: []addr.Component{"app", "net"}},
		{selected: []addr.Component{"app"}, want: []addr.Component{"app"}},
		{selected: []addr.Component{"net", "app"}, want: []addr.Component{"app", "net"}},
		{selected: []addr.Component{"net"}, refusal: "app depends on net"},
		{selected: []addr.Component{"nett"}, refusal: "No component nett"},
	} {
		r := &run.Run{Request: run.Request{Mode: stack.Destroy, Components: c.selected}}
		units, diags := cp.unitsToDestroy(r, src, src.Stack.Deployment("dev"), "dev")
		if got := summaries(diags.Only(diag.Error)); got != c.refusal {
			t.Errorf("-c %v: got %q, want %q", c.selected, got, c.refusal)
		}
		var got []addr.Component
		for _, u := range units {
			got = append(got, u.Addr)
		}
		if c.refusal == "" && !slices.Equal(got, c.want) {
			t.Errorf("-c %v: destroys %v, want %v", c.selected, got, c.want)
		}
	}
}

func TestARemovedComponentMayBeDestroyedUnderItsDependent(t *testing.T) {
	cp, src := newComposer(t, twoComponents)
	markApplied(t, cp, src, "removed")
	markApplied(t, cp, src, "app", "removed")
	r := &run.Run{Request: run.Request{Mode: stack.Destroy, Components: []addr.Component{"removed"}}}
	units, diags := cp.unitsToDestroy(r, src, src.Stack.Deployment("dev"), "dev")
	if len(units) != 1 || diags.HasErrors() || summaries(diags) != "app depends on removed" {
		t.Errorf("got %d units and %v", len(units), diags)
	}
}

func TestTargetsNeedAComponent(t *testing.T) {
	_, src := newComposer(t, twoComponents)
	targets, app, gone := []string{"a.b"}, []addr.Component{"app"}, []addr.Component{"gone"}
	for _, c := range []struct {
		q    run.Request
		want string
	}{
		{run.Request{}, ""},
		{run.Request{Targets: targets, Components: app}, ""},
		{run.Request{Mode: stack.Destroy, Components: gone}, ""},
		{run.Request{Targets: targets}, "Say which component the addresses are in"},
		{run.Request{Replace: targets}, "Say which component the addresses are in"},
		{run.Request{Components: app}, "A plan covers a whole deployment"},
		{run.Request{Targets: targets, Components: gone}, "No component gone"},
	} {
		if got := summaries(diag.From(checkNarrowing(src, c.q))); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.q, got, c.want)
		}
	}
}

func TestADriftCheckTakesOnlySecretsFromTheCommandLine(t *testing.T) {
	_, src := newComposer(t, twoComponents)
	flags := func(text string) []stack.Given {
		origin := stack.Origin{Kind: stack.FromFlag}
		return []stack.Given{{Name: "size", Text: text, Origin: origin}, {Name: "password", Text: text, Origin: origin}}
	}
	given, diags := givenForDrift(src, flags("applied"), flags("today"))
	var got []string
	for _, g := range given {
		got = append(got, g.Name+"="+g.Text)
	}
	if !slices.Equal(got, []string{"size=applied", "password=today"}) || summaries(diags) != "A drift check leaves out --var size" {
		t.Errorf("got %v and %v", got, diags)
	}
}

func TestADeploymentThatWasNeverAppliedHasNoDrift(t *testing.T) {
	cp, src := newComposer(t, twoComponents)
	d, diags := cp.newDeployment(t.Context(), &run.Run{Request: run.Request{Kind: run.KindDriftCheck}}, src, "dev")
	must(t, diags.Err())
	if d.Status != run.NoChanges || len(d.Blocks) > 0 {
		t.Errorf("got status %s and %d blocks to plan", d.Status, len(d.Blocks))
	}
}

func TestASpareFileStopsOnlyAStackThatRunsEveryDeployment(t *testing.T) {
	cp, src := newComposer(t, map[string]string{"main.tf": `variable "size" {}`, "env_vars/prd.tfvars": "size = 1", "env_vars/old.tfvars": "size = 0", "env_vars/common.tfvars": "size = 2"})
	for only, want := range map[string]string{"": "Is common a deployment?; Is old a deployment?", "prd": "Is common a deployment?"} {
		cp.opts.Only = strings.Fields(only)
		if got := summaries(cp.withoutSpareFiles(src.Unsupported([]string{"prd"}, nil))); got != want {
			t.Errorf("only %q: got %q, want %q", only, got, want)
		}
	}
}
