package load

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAStoredSnapshotKeepsItsFilesAfterTheFolderChanges(t *testing.T) {
	ld := newLoader(t, Options{Engine: stack.Tofu})
	write(t, ld.opts.Dir, "main.tf", `variable "before" {}`)
	first, err := ld.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	write(t, ld.opts.Dir, "main.tf", `variable "later" {}`)
	second, err := ld.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ld.cache = &Cache{} // as in another process
	for manifest, want := range map[source.Hash]string{first.Manifest: "before", second.Manifest: "later"} {
		src, err := ld.Stored(manifest)
		if err != nil {
			t.Fatal(err)
		}
		if _, ok := src.Stack.Variables[want]; !ok || len(src.Stack.Variables) != 1 || src.Engine() != stack.Tofu {
			t.Errorf("want only %s, for tofu; got %v for %s", want, src.Stack.Variables, src.Engine())
		}
	}
}

func TestWithheldFilesComeFromTheCurrentSource(t *testing.T) {
	ld := newLoader(t, Options{})
	today := source.FromMap("app", map[string]string{"app/here.tfvars": "a = 1"})
	if _, err := ld.store.PutBlob([]byte("a = 1")); err != nil {
		t.Fatal(err)
	}
	ld.SetCurrent(&Source{Tree: today})
	snap, err := ld.restoreWithheld(&source.Snapshot{Dir: "app", Withheld: []source.IgnoredFile{
		{Path: "app/here.tfvars"}, {Path: "app/gone.tfvars", Named: true}, {Path: "app/gone.json", Named: true}, {Path: "app/unnamed"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"app/here.tfvars": "a = 1", "app/gone.tfvars": "", "app/gone.json": "{}"}
	if len(snap.Files) != len(want) {
		t.Errorf("got files %v", snap.Files)
	}
	for _, f := range snap.Files {
		got, err := ld.store.Blob(f.Hash)
		if content, ok := want[f.Path]; err != nil || !ok || string(got) != content {
			t.Errorf("%s holds %q (%v)", f.Path, got, err)
		}
	}
}

func TestAnUntrustedStackCannotReadThroughALink(t *testing.T) {
	for _, confine := range []bool{false, true} {
		ld, outside := newLoader(t, Options{Confine: confine}), t.TempDir()
		write(t, outside, "state", "private")
		link := filepath.Join(ld.opts.Dir, "types")
		if err := os.Symlink(outside, link); err != nil {
			t.Skip(err)
		}
		got, err := ld.ReadUntracked(filepath.Join(link, "state"))
		if confine && !errors.Is(err, fs.ErrNotExist) || !confine && string(got) != "private" {
			t.Errorf("confine %t: read %q, %v", confine, got, err)
		}
		ld.opts.Types = []string{link}
		err = ld.checkFolders()
		if refused := err != nil && strings.Contains(err.Error(), "leads out of the repository"); refused != confine {
			t.Errorf("confine %t: got %v", confine, err)
		}
	}
}

func TestAResumedRunKeepsItsEngine(t *testing.T) {
	ld := newLoader(t, Options{Engine: stack.Tofu})
	ld.Resume(&run.Run{Engine: run.Engine{Name: stack.Terraform}})
	if got := ld.Chooser().Named; got != stack.Terraform {
		t.Errorf("got %s", got)
	}
}
