package git

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestTopAndHead(t *testing.T) {
	repo := fspath.Real(gittest.NewRepo(t, map[string]string{"a/b/main.tf": ""}))
	top, err := Top(t.Context(), filepath.Join(repo, "a", "b"))
	if err != nil || top != repo {
		t.Errorf("the top is %q, %v; want %q", top, err, repo)
	}
	head, err := Head(t.Context(), repo)
	want := Revision{ID: gittest.Git(t, repo, "rev-parse", "HEAD"), Author: "Tester", Subject: "Add a café"}
	if err != nil || head != want {
		t.Errorf("the head is %+v, %v; want %+v", head, err, want)
	}

	empty := t.TempDir()
	top, err = Top(t.Context(), empty)
	if err != nil || top != "" {
		t.Errorf("outside a repository, the top is %q, %v", top, err)
	}
	gittest.Git(t, empty, "init", "-q")
	head, err = Head(t.Context(), empty)
	if err != nil || head != (Revision{}) {
		t.Errorf("before the first commit, the head is %+v, %v", head, err)
	}
}

func TestVariablesOfAGitHookAreIgnored(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"own.tf": ""})
	other := gittest.NewRepo(t, map[string]string{"other.tf": ""})
	t.Setenv("GIT_DIR", filepath.Join(other, ".git"))
	names, err := List(t.Context(), repo, "ls-files", "-z")
	if err != nil || !slices.Equal(names, []string{"own.tf"}) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestStagedAndIgnoredNamesAreRelativeToTheFolder(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{".gitignore": "*.pem\n", "stack/main.tf": ""})
	dir := filepath.Join(repo, "stack")
	names := []string{"main.tf", "../.gitignore", "key.pem", "../../outside.pem"}
	staged, err := Staged(t.Context(), dir, names)
	if err != nil || len(staged) != 2 || staged["main.tf"] == "" || staged["../.gitignore"] == "" {
		t.Errorf("staged: %q, %v", staged, err)
	}
	ignored, err := Ignores(t.Context(), dir, names)
	if err != nil || !slices.Equal(ignored, []string{"key.pem"}) {
		t.Errorf("ignored: %q, %v", ignored, err)
	}
}
