package policy

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

const (
	setList = "policy \"p\" {\n  query = \"data.p.deny\"\n  enforcement_level = \"mandatory\"\n}\n"
	setRule = "package p\ndeny contains \"x\" if input.run.is_destroy"
)

func TestCheckSets(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"lists no policies":                  {"opa/policies.hcl": setList, "opa/p.rego": setRule},
		"Invalid name for a file":            {"policies.hcl": setList, "../p.rego": setRule},
		"policies.hcl:2: Policy p cannot be": {"policies.hcl": setList},
	} {
		sets := map[string]run.PolicySet{"base": {Files: files}}
		if err := CheckSets(t.Context(), sets, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if err := CheckSets(t.Context(), sets, sets); err != nil {
			t.Errorf("a stored set keeps other settings from changing: %v", err)
		}
	}
}

func TestOnlyTheSetsOfAStackCountForIt(t *testing.T) {
	of := func(set run.PolicySet, w *run.Workspace) string {
		ck := New(&store.Stack{Name: "infra.web"}, Options{Oversight: run.Oversight{PolicySets: map[string]run.PolicySet{"base": set}}}, nil, &Cache{})
		fingerprint, err := ck.OversightFingerprint(t.Context(), &run.Deployment{Workspace: w})
		if err != nil {
			t.Fatal(err)
		}
		return fingerprint
	}
	files := map[string]string{"policies.hcl": setList, "p.rego": setRule}
	if got := of(run.PolicySet{Files: files, Stacks: []string{"shop"}}, nil) + of(run.PolicySet{Files: files, Except: []string{"infra.*"}}, nil); got != "" {
		t.Errorf("sets for other stacks gave %q", got)
	}
	distinct := map[string]bool{"": true}
	distinct[of(run.PolicySet{Files: files, Stacks: []string{"infra.*"}, Except: []string{"infra.db"}}, nil)] = true
	distinct[of(run.PolicySet{Files: files, Overridable: true}, nil)] = true
	distinct[of(run.PolicySet{Files: files}, &run.Workspace{Tags: []string{"pci"}})] = true
	distinct[of(run.PolicySet{Files: map[string]string{"policies.hcl": strings.Replace(setList, "mandatory", "advisory", 1), "p.rego": setRule}}, nil)] = true
	if len(distinct) != 5 {
		t.Errorf("some changes do not count: %v", distinct)
	}
}

func TestALoweredLevelIsNamed(t *testing.T) {
	of := func(list, rule string) *run.Safeguards {
		files := map[string]string{"main.tf": oneThing, "policy/p.rego": rule}
		if list != "" {
			files["policy/policies.hcl"] = list
		}
		src := sourceIn(t, ".", files)
		return src.safeguards(t.Context(), src.Stack.Deployments[0])
	}
	const inMain = "package main\ndeny contains \"x\" if time.now_ns() > 0"
	got := of(strings.Replace(setList, "mandatory", "advisory", 1), setRule).Weakened(of(setList, setRule))
	got = append(got, of(`policy "p" { query = "data.main.deny" }`, inMain).Weakened(of("", inMain))...)
	want := []string{"the policy file policy/policies.hcl is changed", "the policy file policy/policies.hcl is new, and sets which rules count"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestARunIsDescribedTruthfully(t *testing.T) {
	src := sourceIn(t, ".", map[string]string{"main.tf": oneThing, "terrace.hcl": `approval { auto = "all" }`})
	auth := authority{src: src, planned: src, dep: src.Stack.Deployments[0]}
	ck := New(&store.Stack{Name: "web"}, Options{}, nil, &Cache{})
	p := Plan{
		Run:        &run.Run{Request: run.Request{Kind: run.KindSpeculative}, Commit: source.Commit{ID: "c0ffee"}},
		Deployment: &run.Deployment{Name: "prd"}, Unit: &run.Unit{Addr: "main"},
		Evaluated: &eval.Unit{Target: &runner.Target{Unit: &stack.Unit{}}},
	}
	if got := ck.describeRun(auth, p); !got.Speculative || got.Commit != "c0ffee" || got.Destroy || !got.Workspace.AutoApply || got.Workspace.Name != "web-prd" {
		t.Errorf("a pull request: %+v", got)
	}
	p.Run.Proposal, p.Run.Commit.Dirty, p.Unit.Removal, ck.opts.Oversight.Ceiling = &run.Proposal{}, true, stack.RemoveDestroy, stack.AutoNone
	p.Deployment.Workspace = &run.Workspace{Name: "imported", Organization: "acme"}
	got := ck.describeRun(auth, p)
	if got.Speculative || got.Commit != "" || !got.Destroy || got.Workspace.AutoApply || got.Workspace.Name != "imported" || got.Organization != "acme" {
		t.Errorf("one that may be applied: %+v", got)
	}
	for _, repo := range []string{"https://git.example/acme/infra.git", "git@git.example:acme/infra.git", "git.example:acme/infra", "ssh://git@git.example:22/acme/infra/"} {
		if got := (Connection{Repo: repo}).identifier(); got != "acme/infra" {
			t.Errorf("%s is %q", repo, got)
		}
	}
}
