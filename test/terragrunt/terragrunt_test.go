package terragrunt

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

func TestSameAsTerragrunt(t *testing.T) {
	testenv.Long(t)
	if runtime.GOOS == "windows" {
		t.Skip("the spy needs a shell")
	}
	testenv.Providers(t, "external")
	files, err := filepath.Glob("testdata/*.txtar")
	rig.Must(t, err)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			tr := newTree(t, file)
			tr.compareUnits()

			tr.terragrunt("run", "--all", "--parallelism=2", "--", "apply")
			want := tr.observe()
			if len(want.Outputs) == 0 {
				t.Fatal("Terragrunt wrote no state")
			}
			tr.compareRendered()
			tr.terrace("plan", "--recursive", "--detailed-exitcode")

			tr.reset()
			tr.terrace("apply", "--recursive", "--auto-approve")
			if diff := cmp.Diff(want, tr.observe()); diff != "" {
				t.Errorf("what the engine got, -Terragrunt +Terrace:\n%s", diff)
			}
			if changed := tr.repo.Git("status", "--porcelain"); changed != "" {
				t.Errorf("Terrace changed the checkout:\n%s", changed)
			}
		})
	}
}

func TestFiltersChooseTheSameUnits(t *testing.T) {
	testenv.Long(t)
	tr := newTree(t, "testdata/filters/units.txtar")
	for _, queries := range []string{"!./dev/**", "!db", "!dev/**/db", "./dev/**/d*", "./dev/*\n!{dev/app}", "./dev/** | !db", "name=d?\n!./prd/*"} {
		t.Log(queries)
		tr.repo.Commit("Filter", rig.Files{"live/.terragrunt-filters": queries})
		tr.compareUnits()
	}
}

// compareUnits compares the folders that each tool finds, and the edges between them.
func (tr *tree) compareUnits() {
	want, got := map[string][]string{}, map[string][]string{}
	type found struct {
		Path         string
		Dependencies []string
	}
	for _, u := range decode[[]found](tr.t, tr.terragrunt("find", "--json", "--dependencies")) {
		want[u.Path] = slices.Compact(slices.Sorted(slices.Values(u.Dependencies)))
	}
	type drawn struct {
		Path      string
		DependsOn []string `json:"depends_on"`
	}
	for _, s := range decode[struct{ Stacks []drawn }](tr.t, tr.terrace("graph", "--recursive", "--json")).Stacks {
		got[s.Path] = slices.Sorted(slices.Values(s.DependsOn))
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		tr.t.Errorf("units and edges, -Terragrunt +Terrace:\n%s", diff)
	}
}
