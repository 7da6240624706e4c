package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestAnArchiveIsRefusedByItsHeaders(t *testing.T) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	if err := errors.Join(tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: "a.zip", Size: MaxFileSize + 1}), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	if err := Unpack(t.Context(), &archive, t.TempDir()); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestTooManyFiles(t *testing.T) {
	sel := newSelection(t.Context(), t.TempDir(), t.TempDir(), Options{})
	sel.checkCount(MaxFiles)
	if sel.err != nil {
		t.Fatal(sel.err)
	}
	sel.checkCount(MaxFiles + 1)
	if _, err := sel.store(&Memory{}); err == nil || !strings.Contains(err.Error(), "have git ignore") {
		t.Errorf("got %v", err)
	}
}

func TestMemoryLeavesTheRestOfARepositoryOnDisk(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a/main.tf": "# same", "b/same": "# same", "b/kept": "kept", "b/edited": "before"})
	tree := take(t, filepath.Join(repo, "a"), Options{})
	gittest.Write(t, repo, map[string]string{"a/main.tf": "after", "b/same": "after", "b/edited": "after"})
	for name, want := range map[string]string{"main.tf": "# same", "../b/kept": "kept"} {
		if got, err := tree.ReadFile(name); string(got) != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	if got, err := tree.ReadFile("../b/edited"); err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("got %q, %v", got, err)
	}
}
