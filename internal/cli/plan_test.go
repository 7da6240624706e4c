package cli

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// recordingTarget keeps the request of a new run, and stops the command there.
type recordingTarget struct {
	target
	request run.Request
}

var errRecorded = errors.New("recorded")

func (r *recordingTarget) start(_ context.Context, _ *runOptions, q run.Request) (*driver, error) {
	r.request = q
	return nil, errRecorded
}

func TestFlagsBecomeARequest(t *testing.T) {
	s := newShell(t)
	for line, want := range map[string]run.Request{
		"plan":                           {Kind: run.KindPlan, Mode: stack.Normal},
		"plan -destroy":                  {Kind: run.KindPlan, Mode: stack.Destroy},
		"plan --refresh-only":            {Kind: run.KindPlan, Mode: stack.RefreshOnly},
		"apply --changed --ignore-after": {Kind: run.KindApply, Mode: stack.Normal, Changed: true, IgnoreAfter: true},
		"destroy --from-files":           {Kind: run.KindApply, Mode: stack.Destroy, FromFiles: true},
		"drift":                          {Kind: run.KindDriftCheck, Mode: stack.Normal},
		`apply -c component.db -target=a.b["x,y"] --target c.d --replace e.f --no-refresh`: {
			Kind: run.KindApply, Mode: stack.Normal, NoRefresh: true,
			Components: []addr.Component{"db"}, Targets: []string{`a.b["x,y"]`, "c.d"}, Replace: []string{"e.f"},
		},
	} {
		var output bytes.Buffer
		recorder := &recordingTarget{}
		p := &program{console: console.New(s.process(&output, &output).Process, false)}
		root := p.root()
		root.PersistentPreRunE = func(c *cobra.Command, args []string) error {
			err := p.prepare(c, args)
			p.invocation.target = recorder
			return err
		}
		root.SetArgs(withLongDashes(root, strings.Fields(line)))
		if err := root.ExecuteContext(t.Context()); !errors.Is(err, errRecorded) {
			t.Errorf("terrace %s: %v", line, err)
		}
		if !reflect.DeepEqual(recorder.request, want) {
			t.Errorf("terrace %s:\n got %+v\nwant %+v", line, recorder.request, want)
		}
	}
}

func TestOneDashIsAcceptedOnlyForTerracesOwnLongFlags(t *testing.T) {
	got := withLongDashes(Commands(), strings.Fields("exec -d prd -var=a=b -dprd -- plan -destroy"))
	if want := strings.Fields("exec -d prd --var=a=b -dprd -- plan -destroy"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestWhichDeploymentsApproveApproves(t *testing.T) {
	waiting := func(name string) *run.Deployment {
		return &run.Deployment{Name: name, Status: run.Waiting, Gate: run.Gate{Decision: run.GateWaiting, Digest: name + "-digest"}}
	}
	r := &run.Run{ID: "r1", Deployments: []*run.Deployment{{Name: "dev", Status: run.Applied}, waiting("stg"), waiting("prd")}}
	for name, c := range map[string]struct {
		options approveOptions
		named   []string
		want    []string // nil for an error
	}{
		"two wait, and none is named":  {},
		"--all":                        {options: approveOptions{all: true}, want: []string{"stg", "prd"}},
		"-d":                           {named: []string{"prd"}, want: []string{"prd"}},
		"the digest of one":            {options: approveOptions{digest: "prd-digest"}, want: []string{"prd"}},
		"the digest of neither":        {options: approveOptions{digest: "other"}},
		"-d names one that is applied": {named: []string{"dev", "prd"}},
		"-d names an unknown one":      {named: []string{"qa"}},
	} {
		decisions, err := c.options.decisions(&globalOptions{deployments: c.named}, r, c.options.all)
		var got []string
		for _, d := range decisions {
			got = append(got, d.Deployment)
			if d.Digest != c.options.digest {
				t.Errorf("%s: the digest is %q", name, d.Digest)
			}
		}
		if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(got, c.want) {
			t.Errorf("%s: want %v, got %v, %v", name, c.want, got, err)
		}
	}
}
