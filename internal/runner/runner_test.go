package runner

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/internal/value"
)

const greeter = `
variable "name" { type = string }
resource "terraform_data" "greeting" { input = "hello, ${var.name}" }
output "greeting" { value = terraform_data.greeting.output }
`

func TestPlanAndApplyNeedNoStore(t *testing.T) {
	testenv.Tool(t, "tofu")
	ctx, host, pool := t.Context(), newMemoryHost(t), &Pool{}
	t.Cleanup(pool.Close)
	rn := New(Options{StackID: "test", Dir: t.TempDir(), Cache: t.TempDir(), Temp: t.TempDir(), Env: testenv.Env(t)}, host, pool)
	bin, err := rn.EnsureEngine(ctx, stack.Engine{Name: stack.Tofu})
	must(t, err)

	tree := source.FromMap(".", map[string]string{"main.tf": greeter})
	root, diags := module.Read(tree, ".")
	must(t, diags.Err())
	target := &Target{
		Name: addr.Unit{Deployment: "default", Component: addr.Main},
		Tree: tree, Stack: &stack.Stack{}, Deployment: &stack.Deployment{}, Hide: redact.New(),
		Unit: &stack.Unit{Addr: addr.Main, Module: root, Workspace: "default", Inputs: map[string]stack.Input{"name": {Value: cty.StringVal("world")}}},
	}
	plan := func() *run.Unit {
		t.Helper()
		planned, err := rn.Plan(ctx, target, PlanJob{
			Job:     Job{Binary: bin, Purpose: spools.Plan},
			Options: engine.PlanOptions{Mode: stack.Normal},
			Inspect: func(context.Context, Found) (bool, error) { return false, nil },
		})
		must(t, errors.Join(err, planned.Failure.Err()))
		planned.Saved.Summary = planned.Parsed.Summary()
		planned.Saved.JSON, err = host.PutBlob(planned.JSON)
		must(t, err)
		return &run.Unit{Plan: &planned.Saved}
	}
	apply := func(planned *run.Unit, refusal error) (ApplyResult, error) {
		t.Helper()
		result, err := rn.Apply(ctx, target, ApplyJob{
			Job: Job{Binary: bin, Purpose: spools.Apply}, Planned: planned, Begin: func(context.Context) error { return refusal },
		})
		must(t, result.Release())
		return result, err
	}

	first := plan()
	if counts := first.Summary().Counts(); counts.Create != 1 || host.current.Version != 0 {
		t.Fatalf("the plan has %+v, and left state version %d", counts, host.current.Version)
	}

	refusal := errors.New("not now")
	result, err := apply(first, refusal)
	if !errors.Is(err, refusal) || result.Status != "" || host.current.Version != 0 {
		t.Fatalf("after Begin failed: error %v, status %q, state version %d", err, result.Status, host.current.Version)
	}

	result, err = apply(first, nil)
	must(t, err)
	if result.Status != run.Applied {
		t.Fatalf("status %q: %v", result.Status, result.Diagnostics)
	}
	outputs, err := value.Get(host, result.Outputs)
	must(t, err)
	if got := outputs["greeting"]; !got.RawEquals(cty.StringVal("hello, world")) {
		t.Errorf("the output is %#v", got)
	}
	state, err := statefile.Load(host, host.current.Content)
	must(t, err)
	if got := state.Addresses(); !slices.Equal(got, []string{"terraform_data.greeting"}) {
		t.Errorf("the state has %q", got)
	}

	_, err = apply(first, nil)
	if !errors.As(err, &run.StaleError{}) {
		t.Errorf("applying the plan again gave %v, want a stale plan", err)
	}
	if again := plan().Summary(); !again.Empty() {
		t.Errorf("the next plan has %+v", again)
	}
	left, err := os.ReadDir(host.spools)
	must(t, err)
	if len(left) > 0 {
		t.Errorf("spools were left behind: %v", left)
	}
}

func TestOnlyUntrustedCodeIsKeptFromThisMachine(t *testing.T) {
	for _, confine := range []bool{false, true} {
		rn := New(Options{Cache: t.TempDir(), Confine: confine}, nil, &Pool{})
		for address, local := range map[string]bool{
			"/srv/modules/a": true, "file:///srv/a": true, "git::file:///srv/a?ref=v1": true, `C:\modules`: true,
			"./a": false, "../a": false, "acme/network/aws": false, "git::https://example.com/a.git": false,
		} {
			if refused := rn.CheckSource(address) != nil; refused != (confine && local) {
				t.Errorf("confine %t: source %s refused: %t", confine, address, refused)
			}
		}
		for backend, local := range map[*stack.Backend]bool{nil: false, {Type: "s3"}: false, {Type: "local"}: true} {
			if refused := rn.CheckBackend(backend) != nil; refused != (confine && local) {
				t.Errorf("confine %t: backend %+v refused: %t", confine, backend, refused)
			}
		}
		for name, reserved := range map[string]bool{"AWS_REGION": false, "TF_CLI_CONFIG_FILE": true} {
			err := rn.CheckEnv(&stack.Deployment{}, map[string]string{name: "x"})
			if refused := err != nil && strings.Contains(err.Error(), name); refused != (confine && reserved) {
				t.Errorf("confine %t: variable %s gave %v", confine, name, err)
			}
		}
	}
}
