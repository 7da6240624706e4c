package relocation

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

func openAt(t *testing.T, repo, dir string) *Past {
	t.Helper()
	tree, err := git.WorkTreeOf(t.Context(), filepath.Join(repo, dir))
	gittest.Must(t, err)
	past, err := Open(t.Context(), tree)
	gittest.Must(t, err)
	t.Cleanup(past.Close)
	return past
}

func TestEqualStacksThatMoveTogetherAreMatchedByName(t *testing.T) {
	const code = `resource "terraform_data" "a" {}`
	repo := gittest.NewRepo(t, map[string]string{"old/dev/main.tf": code, "old/prd/main.tf": code})
	gittest.Git(t, repo, "mv", "old", "new")
	move := gittest.Commit(t, repo, nil)
	former, err := openAt(t, repo, "new/prd").FormerFolders(t.Context())
	want := []FormerFolder{{Dir: "old/prd", Commit: move + "^", Sure: true}}
	if err != nil || !slices.Equal(former, want) {
		t.Errorf("got %+v, %v; want %+v", former, err, want)
	}
}

func TestOnlyAChangeOfBackendIsARelocation(t *testing.T) {
	backend := func(key string) string {
		return "terraform {\n  backend \"s3\" {\n    key = \"" + key + "\"\n  }\n}\n"
	}
	repo := gittest.NewRepo(t, map[string]string{"s/main.tf": backend("old")})
	change := gittest.Commit(t, repo, map[string]string{"s/main.tf": backend("new")})
	gittest.Commit(t, repo, map[string]string{"s/main.tf": backend("new") + "# A comment\n"})
	past := openAt(t, repo, "s")
	versions, err := past.Relocations(t.Context(), nil)
	if err != nil || !slices.Equal(versions, []Version{{change + "^", "s"}}) {
		t.Fatalf("got %+v, %v", versions, err)
	}
	var text []byte
	_, err = past.Read(versions[0], func(tree *source.Tree) { text, _ = tree.ReadFile("main.tf") })
	if err != nil || string(text) != backend("old") {
		t.Errorf("that version has %q, %v", text, err)
	}
}
