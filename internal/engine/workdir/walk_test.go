package workdir

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestAListingHidesNoChange(t *testing.T) {
	s := specOf(t, map[string]string{"app/main.tf": "", "a/b/c": "c", "edit/in-place": "one", "sly/x": "x"}, nil)
	d := At(t.TempDir())
	for range 2 {
		must(t, d.Build(s))
	}
	if _, listed := d.index.Folders[path.Join(d.manifest.Root, "a/b")]; runtime.GOOS == "linux" && !listed {
		t.Fatal("no listing was kept")
	}
	write(t, d.Abs("a/b/new"), "new")
	write(t, d.Abs("edit/in-place"), "two")
	written := []string{"a/b/new", "edit/in-place"}
	// As tar and rsync do, this puts the folder's time back.
	before, err := os.Stat(d.Abs("sly"))
	must(t, err)
	write(t, d.Abs("sly/new"), "new")
	for changed := false; !changed; {
		must(t, os.Chtimes(d.Abs("sly"), before.ModTime(), before.ModTime()))
		after, err := os.Stat(d.Abs("sly"))
		must(t, err)
		changed = changeTime(after) == 0 || changeTime(after) != changeTime(before)
	}
	written = append(written, "sly/new")

	files, err := d.Written(&source.Memory{})
	if err != nil || len(files) != len(written) {
		t.Fatalf("written: %v, %v", files, err)
	}
	for i, f := range files {
		if f.Path != written[i] {
			t.Errorf("written: %s, want %s", f.Path, written[i])
		}
	}
	must(t, d.Clear())
	wantFiles(t, d, map[string]string{"a/b/new": "<missing>", "sly/new": "<missing>"})
	must(t, d.Build(s))
	must(t, os.Rename(d.Abs("a/b/c"), filepath.Join(d.Abs("a/b"), "moved")))
	must(t, d.Build(s))
	wantFiles(t, d, map[string]string{"a/b/c": "c", "a/b/moved": "<missing>", "edit/in-place": "one"})
}
