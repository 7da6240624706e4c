package workdir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
)

func wantFiles(t *testing.T, d *Dir, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got := contentOf(d.Abs(name)); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestBuildPutsTheTreeRight(t *testing.T) {
	s := specOf(t, map[string]string{"app/main.tf": "", "same": "same", "edited": "one", "gone": "gone", "dir/a": "a", "file": "f", "link": "-> same"}, nil)
	d, outside := At(t.TempDir()), t.TempDir()
	must(t, d.Build(s))
	same, err := os.Stat(d.Abs("same"))
	must(t, err)
	edited, err := os.Stat(d.Abs("edited"))
	must(t, err)

	write(t, d.Abs("edited"), "two")
	must(t, os.Chtimes(d.Abs("edited"), edited.ModTime(), edited.ModTime().Add(1e9)))
	for _, name := range []string{"gone", "dir", "file", "link"} {
		must(t, os.RemoveAll(d.Abs(name)))
	}
	must(t, os.Symlink(outside, d.Abs("dir")))
	must(t, os.Symlink(filepath.Join(outside, "x"), d.Abs("link")))
	for _, name := range []string{"file/inner", "left/over", "app/.terraform/cache", "app/errored.tfstate"} {
		write(t, d.Abs(name), name)
	}
	must(t, os.Chmod(d.Abs("left"), 0o500))

	d = At(filepath.Dir(d.Tree()))
	must(t, d.Build(s))
	wantFiles(t, d, map[string]string{
		"edited": "one", "gone": "gone", "dir/a": "a", "file": "f", "link": "same", "left/over": "<missing>",
		"app/.terraform/cache": "app/.terraform/cache", "app/errored.tfstate": "<missing>",
	})
	if now, _ := os.Stat(d.Abs("same")); statOf(now) != statOf(same) {
		t.Error("an unchanged file was written again")
	}
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("wrote through a link: %v", entries)
	}
	if got := d.Rescued(); len(got) != 1 || contentOf(got[0]) != "app/errored.tfstate" {
		t.Errorf("rescued %v", got)
	}
}

func TestWrittenFilesAreKeptUntilTheirSourceChanges(t *testing.T) {
	files := map[string]string{"app/main.tf": `variable "v" {}`, "app/out.zip": "built by hand", "prd.tfvars": "v = 1"}
	s, d := specOf(t, files, values{"v": str("secret")}), At(t.TempDir())
	must(t, d.Build(s))
	for name, content := range map[string]string{
		"app/out.zip": "built", "app/key": "key", "../../tmp/x": "x",
		"app/" + lockName: "", "app/errored.tfstate": "state", "app/.terraform/x": "",
	} {
		write(t, d.Abs(name), content)
	}
	must(t, os.Chmod(d.Abs("app/key"), 0o600))

	d = At(filepath.Dir(d.Tree()))
	kept, err := d.Written(s.Tree.Blobs)
	must(t, err)
	var paths []string
	for _, f := range kept {
		paths = append(paths, f.Path)
	}
	if !slices.Equal(paths, []string{"../../tmp", "../../tmp/x", "app/key", "app/out.zip"}) {
		t.Fatalf("written: %v", paths)
	}
	private := d.Private()
	if !slices.Contains(private, d.Abs("prd.tfvars")) {
		t.Errorf("the variable file is not in %v", private)
	}
	must(t, d.Clear())
	wantFiles(t, d, map[string]string{"app/key": "<missing>", "app/out.zip": "<missing>", "prd.tfvars": "<missing>", "app/errored.tfstate": "state"})
	for _, p := range private {
		if contentOf(p) != "<missing>" {
			t.Errorf("%s is still there", p)
		}
	}

	s.Kept = append([]written.File{{File: source.File{Path: "app/key", Hash: kept[1].Hash}}}, kept...)
	must(t, d.Build(s))
	wantFiles(t, d, map[string]string{"app/out.zip": "built", "app/key": "key", "../../tmp/x": "x"})
	if again, err := d.Written(s.Tree.Blobs); err != nil || !slices.Equal(again, kept) {
		t.Errorf("written again: %v, %v", again, err)
	}

	files["app/out.zip"], files["app/key/now-a-folder"] = "edited", "f"
	next := specOf(t, files, nil)
	_, err = next.Tree.Blobs.PutBlob([]byte("x"))
	must(t, err)
	next.Kept = append(slices.Clone(kept), written.File{File: source.File{Path: "../../../../../../out", Hash: kept[1].Hash}})
	must(t, d.Build(next))
	wantFiles(t, d, map[string]string{"app/out.zip": "edited", "app/key/now-a-folder": "f", "../../tmp/x": "x", "../../../../../../out": "<missing>"})
}

func TestEditsSpareModulesThatShareAFile(t *testing.T) {
	const shared = `provider "random" {}`
	s := specOf(t, map[string]string{"app/p.tf": shared, "app/terraform.tfvars": "a = 1", "other/p.tf": "-> ../app/p.tf", "other/v": "-> ../app/terraform.tfvars"}, nil)
	s.Unit.Providers = []stack.Provider{{Name: "random", Source: "hashicorp/random"}}
	d := At(t.TempDir())
	must(t, d.Build(s))
	wantFiles(t, d, map[string]string{"app/p.tf": "", "other/p.tf": shared, "other/v": "a = 1"})
}

func TestReadyEndsWithWhatInitDependsOn(t *testing.T) {
	spec := func(changed ...string) Spec {
		files := map[string]string{"app/main.tf": `module "m" { source = "../child" }`, "child/main.tf": "", "README": ""}
		for _, name := range changed {
			files[name] += "\n# edited"
		}
		return specOf(t, files, nil)
	}
	for name, c := range map[string]struct {
		change func(*Spec)
		ready  bool
	}{
		"other file":  {func(s *Spec) { *s = spec("README") }, true},
		"module":      {func(s *Spec) { *s = spec("app/main.tf") }, false},
		"child":       {func(s *Spec) { *s = spec("child/more.tf") }, false},
		"lock file":   {func(s *Spec) { *s = spec("app/" + lockName) }, false},
		"engine":      {func(s *Spec) { s.EngineVersion = "9.0.0" }, false},
		"workspace":   {func(s *Spec) { s.Unit.Workspace = "prd" }, false},
		"provider":    {func(s *Spec) { s.Unit.Providers = []stack.Provider{{Name: "random"}} }, false},
		"own backend": {func(s *Spec) { s.Unit.Backend = &stack.Backend{Type: "s3"} }, false},
	} {
		s, d := spec(), At(t.TempDir())
		must(t, d.Build(s))
		write(t, d.Abs("app/"+backendCache), "{}")
		write(t, d.Abs("app/"+modulesList), `{"Modules": [{"Key": "", "Dir": "."}, {"Key": "m", "Dir": "../child"}]}`)
		must(t, d.Initialized())
		c.change(&s)
		must(t, d.Build(s))
		if cached := contentOf(d.Abs("app/"+backendCache)) == "{}"; d.Ready() != c.ready || cached != c.ready {
			t.Errorf("%s: ready %t, backend still cached %t", name, d.Ready(), cached)
		}
	}
}

func TestOldEngineNeverSavesAnEphemeralValue(t *testing.T) {
	s := specOf(t, map[string]string{"app/main.tf": ""}, nil)
	s.EngineVersion = "1.10.6"
	s.Unit.Providers = []stack.Provider{{Name: "aws", Config: stack.Body{Attributes: values{"token": str("t").Mark(stack.Ephemeral)}}}}
	if err := At(t.TempDir()).Build(s); err == nil || !strings.Contains(err.Error(), "Use version 1.11 or later") {
		t.Errorf("got %v", err)
	}
}

func TestBothVersions(t *testing.T) {
	for _, c := range [][3]string{
		{"~> 5.0", "~> 4.0", "~> 5.0"}, {">= 3", "~> 3.1", ">= 3, ~> 3.1"}, {"> 3.1.0", "< 4", "> 3.1.0, < 4"}, {"", "1.2.3", "1.2.3"},
	} {
		if got := bothVersions(c[0], c[1]); got != c[2] {
			t.Errorf("%q with %q: got %q", c[0], c[1], got)
		}
	}
}

func TestLocate(t *testing.T) {
	d := At(t.TempDir())
	must(t, d.Build(specOf(t, map[string]string{"app/main.tf": "\nmodule \"vpc\" { source = \"acme/vpc/aws\" }", "lib/a.tf": ""}, nil)))
	for file, want := range map[string]diag.Pos{
		"main.tf": {File: "app/main.tf", Line: 1}, d.Abs("lib/a.tf"): {File: "lib/a.tf", Line: 1}, "": unitPos, lockName: unitPos,
		"zz_terrace_backend_override.tf.json": unitPos, ".terraform/modules/vpc.inner/x.tf": {File: "app/main.tf", Line: 2},
	} {
		if got := d.Locate(diag.Diagnostic{Pos: diag.Pos{File: file, Line: 1}}).Pos; got != want {
			t.Errorf("%s: got %v, want %v", file, got, want)
		}
	}
	got := d.Locate(diag.Diagnostic{Detail: "At ../lib/a.tf:4,1-9 and zz_terrace_backend_override.tf.json line 2, not example.tf."}).Detail
	if want := "At lib/a.tf:4 and stack.hcl:3, not example.tf."; got != want {
		t.Errorf("got %q", got)
	}
}

func BenchmarkBuildUnchanged(b *testing.B) {
	files := map[string]string{"app/main.tf": ""}
	for i := range 50_000 {
		files[fmt.Sprintf("src/%d/%d.txt", i/50, i)] = fmt.Sprint(i)
	}
	s, root := specOf(b, files, nil), b.TempDir()
	must(b, At(root).Build(s))
	for b.Loop() {
		must(b, At(root).Build(s))
	}
}
