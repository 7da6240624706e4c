package policy

import (
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// baseAndPull returns the authority for a pull request, given the files that each side has beside its module.
func baseAndPull(t *testing.T, base, pull map[string]string) authority {
	t.Helper()
	base["main.tf"], pull["main.tf"] = oneThing, oneThing
	src := sourceIn(t, ".", base)
	return authority{src: src, dep: src.Stack.Deployments[0], planned: sourceIn(t, ".", pull)}
}

func TestAPullRequestCannotRemoveItsPolicies(t *testing.T) {
	auth := baseAndPull(t, map[string]string{"policy/a.rego": "package main\ndeny contains \"no\" if input.errored"}, map[string]string{})
	checks, err := repositoryChecker(t.Context(), nil, auth, Plan{JSON: []byte(`{"errored": true}`)})
	if err != nil || len(checks.Findings) != 1 || checks.Findings[0].Level != change.Deny {
		t.Errorf("got %+v, %v", checks.Findings, err)
	}
}

func TestAPullRequestCannotRemoveAComponentsProtection(t *testing.T) {
	auth := baseAndPull(t, map[string]string{}, map[string]string{})
	auth.src.Stack.Components[0].Guards.Protect = []addr.Pattern{"a.*"}
	checks, err := protectChecker(t.Context(), nil, auth, Plan{
		Unit: &run.Unit{Addr: addr.Main},
		Summary: change.Summary{Resources: []change.Resource{
			{Address: "a.gone", Action: change.Delete}, {Address: "a.edited", Action: change.Update}, {Address: "b.gone", Action: change.Delete},
		}},
	})
	if err != nil || len(checks.Findings) != 1 || checks.Findings[0].Resource != "a.gone" || checks.Findings[0].Level != change.Deny {
		t.Errorf("got %+v, %v", checks.Findings, err)
	}
}

func TestAMissingScanPreventsAutomaticApproval(t *testing.T) {
	for _, c := range []struct {
		enable string
		mode   stack.Mode
		holds  int
	}{{"true", stack.Normal, 1}, {"true", stack.Destroy, 0}, {"false", stack.Normal, 0}} {
		auth := baseAndPull(t, map[string]string{"terrace.hcl": "checkov { enable = " + c.enable + " }"}, map[string]string{})
		d := &run.Deployment{Mode: c.mode}
		d.Scan.Status = run.Skipped
		if got := auth.unscannedHolds(d); len(got) != c.holds {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
