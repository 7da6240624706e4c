package workdir

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

func described(files []written.File) (lines []string) {
	for _, f := range files {
		kind := map[bool]string{true: "/"}[f.Folder] + map[bool]string{true: " deleted"}[f.Deleted] + map[bool]string{true: " internal"}[f.Internal]
		lines = append(lines, f.Path+kind)
	}
	return lines
}

func TestDeletionsModesTimesAndFoldersReachTheNextStep(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	files := map[string]string{"app/main.tf": "locals { w = terraform.workspace }", "app/gone": "g", "app/script": "s", "app/same": "s", "prd.tfvars": ""}
	s, d := specOf(t, files, nil), At(t.TempDir())
	s.Unit.Workspace = "prd"
	must(t, d.Build(s))
	at := time.Date(2001, time.February, 3, 4, 5, 6, 0, time.UTC)
	write(t, d.Abs("child/.terraform/x.zip"), "zip")
	write(t, d.Abs("child/.terraform/providers/p"), "the engine's")
	write(t, d.Abs("app/main.bak"), contentOf(d.Abs("app/main.tf")))
	must(t, os.Chtimes(d.Abs("child/.terraform/x.zip"), at, at))
	must(t, os.Mkdir(d.Abs("app/empty"), 0o700))
	must(t, os.Chmod(d.Abs("app/script"), 0o700))
	must(t, os.Chmod(d.Abs("app/same"), 0o644))
	must(t, os.Symlink(t.TempDir(), d.Abs("outside")))
	must(t, os.Remove(d.Abs("app/gone")))
	must(t, os.Remove(d.Abs("prd.tfvars"))) // as the keeper does

	got, err := d.Written(s.Tree.Blobs)
	must(t, err)
	want := []string{"app/empty/", "app/gone deleted", "app/main.bak internal", "app/script", "child/", "child/.terraform/", "child/.terraform/x.zip", "outside"}
	if !slices.Equal(described(got), want) {
		t.Fatalf("written: %q", described(got))
	}
	must(t, d.Clear())
	if d.Whole() {
		t.Error("a cleared folder passes for a step's")
	}

	s.Kept, d = got, At(t.TempDir())
	must(t, d.Build(s))
	again, err := d.Written(s.Tree.Blobs)
	if err != nil || !slices.Equal(again, got) || got[6].Modified != at.UnixNano() || got[3].Perm != 0o700 {
		t.Errorf("written again: %v, not %v: %v", again, got, err)
	}
}

func TestFilesInADownloadLastAsLongAsItsContent(t *testing.T) {
	s := specOf(t, map[string]string{"app/main.tf": ""}, nil)
	const module = "app/.terraform/modules/m/"
	step := func(d *Dir, content source.Hash) {
		must(t, d.Build(s))
		write(t, d.Abs(module+"main.tf"), "downloaded")
		must(t, d.PutBack(map[string]source.Hash{"module.m 0123": content}))
	}
	d := At(t.TempDir())
	step(d, "v1")
	write(t, d.Abs(module+"built"), "built")
	write(t, d.Abs("app/.terraform/x.zip"), "zip")
	var err error
	s.Kept, err = At(filepath.Dir(d.Tree())).Written(s.Tree.Blobs)
	must(t, err)
	saved, err := d.SaveModules(s.Tree.Blobs)
	if got := fmt.Sprint(described(s.Kept), len(saved.Files), err); got != "["+module+"built app/.terraform/x.zip] 1 <nil>" {
		t.Fatal(got)
	}
	must(t, d.Clear())
	wantFiles(t, d, map[string]string{module + "built": "<missing>", "app/.terraform/x.zip": "<missing>", module + "main.tf": "downloaded"})

	d = At(t.TempDir())
	step(d, "v1")
	wantFiles(t, d, map[string]string{module + "built": "built", "app/.terraform/x.zip": "zip"})
	step(d, "v2")
	wantFiles(t, d, map[string]string{module + "built": "<missing>", "app/.terraform/x.zip": "zip"})

	write(t, d.Abs(module+"main.tf"), "edited by a step")
	must(t, d.Clear())
	wantFiles(t, d, map[string]string{module + "main.tf": "<missing>"})
}
