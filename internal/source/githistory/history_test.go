package githistory

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestHistoryReadsEarlierCommits(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"stack/main.tf": "one", "stack/sub/main.tf": "", "other/main.tf": ""})
	first := gittest.Git(t, repo, "rev-parse", "HEAD")
	edit := gittest.Commit(t, repo, map[string]string{"stack/main.tf": "two"})
	head := gittest.Commit(t, repo, map[string]string{"other/main.tf": "unrelated"})
	h, err := Open(t.Context(), filepath.Join(repo, "stack"), head, "")
	gittest.Must(t, err)
	defer h.Close()

	parents, _ := h.Parents(head)
	if h.Dir != "stack" || !slices.Equal(parents, []string{edit}) || h.Age(first) != 2 {
		t.Errorf("folder %q, parents %q, age of the first commit %d", h.Dir, parents, h.Age(first))
	}
	touching, err := h.Touching(t.Context(), []string{"stack"})
	if err != nil || !maps.Equal(touching, map[string]bool{first: true, edit: true}) {
		t.Errorf("commits that changed the folder: %v, %v", touching, err)
	}
	for commit, want := range map[string]string{first: "one", edit: "two", head: "two"} {
		files, err := h.Files(commit, []string{"stack"})
		if err != nil || len(files) != 1 || files[0].Path != "stack/main.tf" {
			t.Fatalf("files: %+v, %v", files, err)
		}
		content, err := h.Blob(files[0].Hash)
		if err != nil || string(content) != want {
			t.Errorf("got %q, %v; want %q", content, err, want)
		}
	}
	_, err = h.Resolve(first + "^")
	gittest.WantError(t, err, "does not have object")
}
