package selection

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// twoDeployments returns a folder and a stack whose deployments dev and prd each have a variable file that sets size.
func twoDeployments(t *testing.T) (string, *stack.Stack) {
	dir := t.TempDir()
	s := &stack.Stack{}
	for _, name := range []string{"dev", "prd"} {
		if err := os.WriteFile(filepath.Join(dir, name+".tfvars"), []byte(`size = "`+name+`"`), 0o666); err != nil {
			t.Fatal(err)
		}
		s.Deployments = append(s.Deployments, &stack.Deployment{Name: name, VarFiles: []string{name + ".tfvars"}})
	}
	return dir, s
}

func namesOf(given []stack.Given) (names []string) {
	for _, g := range given {
		names = append(names, g.Name)
	}
	return names
}

func TestSelect(t *testing.T) {
	dir, s := twoDeployments(t)
	prdFile := vars.Flag{File: true, Value: "prd.tfvars"}
	for name, c := range map[string]struct {
		in           Inputs
		names, given []string
		explicit     bool
		problem      string
	}{
		"nothing selects all":          {names: []string{"dev", "prd"}},
		"-d keeps the promotion order": {in: Inputs{Deployments: []string{"prd", "dev"}}, names: []string{"dev", "prd"}, explicit: true},
		"a file selects its owner":     {in: Inputs{Variables: []vars.Flag{prdFile}}, names: []string{"prd"}, explicit: true},
		"so does one in TF_CLI_ARGS":   {in: Inputs{Env: []string{"TF_CLI_ARGS=-var-file=prd.tfvars"}}, names: []string{"prd"}, explicit: true},
		"flags follow the environment": {
			in:    Inputs{Env: []string{"TF_VAR_a=1"}, Variables: []vars.Flag{{Value: "b=2"}}},
			names: []string{"dev", "prd"}, given: []string{"a", "b"},
		},
		"an owner's file overrides an earlier flag": {
			in:    Inputs{Variables: []vars.Flag{{Value: "size=big"}, prdFile}},
			names: []string{"prd"}, given: []string{"size", "size"}, explicit: true,
		},
		"an unknown deployment":      {in: Inputs{Deployments: []string{"qa"}}, problem: "qa"},
		"another deployment's file":  {in: Inputs{Deployments: []string{"dev"}, Variables: []vars.Flag{prdFile}}, problem: "prd.tfvars belongs to deployment prd"},
		"a bundle's flag, no bundle": {in: Inputs{Bundle: BundleFlags{Preset: "small"}}, problem: "--preset is for a bundle"},
		"plan and apply disagree": {
			in:      Inputs{Env: []string{"TF_CLI_ARGS_plan=-var-file=dev.tfvars", "TF_CLI_ARGS_apply=-var-file=prd.tfvars"}},
			problem: "select different deployments",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.in.Dir = dir
			got, diags := c.in.Select(s, s.DeploymentNames(), "apply")
			if c.problem != "" {
				if !diags.HasErrors() || !strings.Contains(diags.Error(), c.problem) {
					t.Fatalf("want the error %q, got %v", c.problem, diags)
				}
				return
			}
			if len(diags) > 0 || !slices.Equal(got.Names, c.names) || got.Explicit != c.explicit || !slices.Equal(namesOf(got.Given), c.given) {
				t.Errorf("got %+v, %v", got, diags)
			}
		})
	}
}

func TestAnUploadTakesNothingFromTheEnvironment(t *testing.T) {
	dir, s := twoDeployments(t)
	in := Inputs{Dir: dir, Env: []string{"TF_VAR_password=secret"}, Variables: []vars.Flag{{Value: "size=big"}}}
	wanted, given, _, diags := in.ForUpload(s)
	if len(wanted)+len(diags) > 0 || !slices.Equal(namesOf(given), []string{"size"}) {
		t.Errorf("got %v, %+v, %v", wanted, given, diags)
	}
}

func TestAnEarlierRunTakesOnlyItsEphemeralValues(t *testing.T) {
	dir, s := twoDeployments(t)
	r := &run.Run{ID: "r1", Request: run.Request{Ephemeral: []string{"token"}}, Deployments: []*run.Deployment{{Name: "prd"}}}
	in := Inputs{Dir: dir, Env: []string{"TF_VAR_token=t"}, Variables: []vars.Flag{{Value: "size=big"}}}
	given, warnings, err := in.ForEarlierRun(s, r)
	if err != nil || !slices.Equal(namesOf(given), []string{"token"}) {
		t.Errorf("got %+v, %v", given, err)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0].Summary, "keeps the values") {
		t.Errorf("the warnings are %v", warnings)
	}
}

func TestAddEngineArgs(t *testing.T) {
	var q run.Request
	diags := AddEngineArgs(&q, strings.Fields("-target=a.b -target c.d --replace=e.f -refresh=false -parallelism=3 -no-color"))
	if len(diags) > 0 || !q.NoRefresh || !slices.Equal(q.Targets, []string{"a.b", "c.d"}) ||
		!slices.Equal(q.Replace, []string{"e.f"}) || !slices.Equal(q.EngineArgs, []string{"-parallelism=3"}) {
		t.Errorf("got %+v, %v", q, diags)
	}
	for arg, isError := range map[string]bool{"-destroy": true, "-exclude=a.b": true, "stray": true, "-auto-approve": false, "-unheard-of": false} {
		diags := AddEngineArgs(&run.Request{}, []string{arg})
		if len(diags) != 1 || diags.HasErrors() != isError {
			t.Errorf("%s: got %v", arg, diags)
		}
	}
}
