package source

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

func take(t testing.TB, dir string, o Options) *Tree {
	t.Helper()
	blobs := &Memory{}
	snap, err := Take(t.Context(), dir, blobs, o)
	gittest.Must(t, err)
	return NewTree(snap, blobs)
}

func wantPaths(t *testing.T, tree *Tree, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, f := range tree.Snapshot.Files {
		got = append(got, strings.TrimSuffix(f.Path+" -> "+f.Link, " -> "))
	}
	if diff := cmp.Diff(want, got); diff != "" || tree.Snapshot.Dir != dir {
		t.Errorf("stack in %q, want %q; files (-want +got):\n%s", tree.Snapshot.Dir, dir, diff)
	}
}

func TestGitTakesWhatTheStackMayRead(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{
		".gitignore": "*.tfvars\ndist/\n*.zip\nnode_modules/\n",
		"my städ/main.tf": `module "m" { source = "../mod" }
			resource "a" "b" {
			  filename   = "${path.module}/../dist/app.js"
			  source_dir = "${path.module}/lambda"
			}`,
		"mod/main.tf": "", "other/tracked": "old", "other/deleted": "", "other/old.tfstate": "",
	})
	gittest.Write(t, repo, map[string]string{
		"other/tracked": "new", "other/untracked": "", "other/x.tfvars": "", "other/env/pyvenv.cfg": "", "other/env/lib": "",
		"dist/app.js": "", "dist/unnamed.js": "", "mod/out.zip": "", "my städ/prd.tfvars": "",
		"my städ/lambda/node_modules/dep.js": "", "my städ/node_modules/x.js": "", "my städ/.venv/pyvenv.cfg": "",
		"my städ/.terraform/p": "", "my städ/.terrace/db": "", "my städ/terraform.tfstate.backup": "",
		"my städ/terraform.tfstate.d/a/b": "", "my städ/report.xml": "", "my städ/store/key": "",
	})
	gittest.Must(t, os.Remove(filepath.Join(repo, "other/deleted")))
	dir := filepath.Join(repo, "my städ")
	tree := take(t, dir, Options{Exclude: []string{filepath.Join(dir, "report.xml"), filepath.Join(dir, "store")}})
	wantPaths(t, tree, "my städ", ".gitignore", "dist/app.js", "mod/main.tf", "mod/out.zip", "my städ/lambda/node_modules/dep.js",
		"my städ/main.tf", "my städ/prd.tfvars", "other/tracked", "other/untracked")
	if got, _ := tree.ReadFile("../other/tracked"); string(got) != "new" {
		t.Errorf("content is %q, want that on disk", got)
	}
}

func TestCommit(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"main.tf": "", ".gitignore": "ignored/"})
	gittest.Write(t, repo, map[string]string{".terraform/x": "", "terraform.tfstate": "", "ignored/main.tf": ""})
	t.Setenv("GIT_DIR", filepath.Join(repo, "elsewhere"))
	got := take(t, repo, Options{}).Snapshot.Commit
	gittest.Must(t, os.Unsetenv("GIT_DIR"))
	if want := (Commit{ID: gittest.Git(t, repo, "rev-parse", "HEAD"), Subject: "Add a café", Author: "Tester"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	ignored := take(t, filepath.Join(repo, "ignored"), Options{})
	wantPaths(t, ignored, "ignored", ".gitignore", "ignored/main.tf", "main.tf")
	if !ignored.Snapshot.Commit.Dirty {
		t.Error("an ignored stack is not dirty")
	}

	index, err := os.ReadFile(filepath.Join(repo, ".git/index"))
	gittest.Must(t, err)
	for _, name := range []string{"new.tf", "main.tf"} {
		gittest.Write(t, repo, map[string]string{name: "# edited"})
		if !take(t, repo, Options{}).Snapshot.Commit.Dirty {
			t.Errorf("not dirty after writing %s", name)
		}
		gittest.Must(t, os.Remove(filepath.Join(repo, name)))
	}
	if after, _ := os.ReadFile(filepath.Join(repo, ".git/index")); !slices.Equal(index, after) {
		t.Error("the repository's index was written to")
	}
}

func TestKindsOfRepository(t *testing.T) {
	origin := gittest.NewRepo(t, map[string]string{"main.tf": ""})
	gittest.Git(t, origin, "submodule", "-q", "add", gittest.NewRepo(t, map[string]string{"m.tf": ""}), "sub")
	gittest.Git(t, origin, "commit", "-qm", "Add a submodule")
	wantPaths(t, take(t, origin, Options{}), ".", ".gitmodules", "main.tf", "sub/m.tf")
	wantPaths(t, take(t, filepath.Join(origin, "sub"), Options{}), ".", "m.tf")

	worktree, shallow := filepath.Join(t.TempDir(), "w"), filepath.Join(t.TempDir(), "s")
	gittest.Git(t, origin, "worktree", "add", "-q", worktree)
	gittest.Git(t, origin, "clone", "-q", "--depth=1", "file://"+origin, shallow)
	for _, dir := range []string{worktree, shallow} {
		tree := take(t, dir, Options{})
		wantPaths(t, tree, ".", ".gitmodules", "main.tf")
		if c := tree.Snapshot.Commit; c.Subject != "Add a submodule" || c.Dirty {
			t.Errorf("%s: %+v", dir, c)
		}
	}

	gittest.Write(t, origin, map[string]string{"sub/m.tf": "# edited"})
	if !take(t, origin, Options{}).Snapshot.Commit.Dirty {
		t.Error("not dirty after an edit in a submodule")
	}

	fresh := gittest.Write(t, t.TempDir(), map[string]string{"a/main.tf": "", "b": ""})
	gittest.Git(t, fresh, "init", "-q")
	tree := take(t, filepath.Join(fresh, "a"), Options{})
	wantPaths(t, tree, "a", "a/main.tf", "b")
	if c := tree.Snapshot.Commit; c != (Commit{Dirty: true}) {
		t.Errorf("without a commit: %+v", c)
	}
}

func TestOutsideGitFollowsReferences(t *testing.T) {
	around := map[string]string{
		"mod/main.tf.json": `{"module": {"n": {"source": "../nested"}}}`, "nested/main.tf": `locals { a = file("${path.module}/../data/a.txt") }`,
		"data/a.txt": "", "data/b.txt": "", "policy/p.rego": "", "prd.tfvars": "", "huge/x": "",
		"schemas/a.json": `{"$ref": "b.json#/x"}`, "schemas/b.json": "{}", "schemas/c.json": "{}",
	}
	module := []string{"data/a.txt", "mod/main.tf.json", "nested/main.tf"}
	for name, c := range map[string]struct {
		file, text string
		want       []string
	}{
		"modules":      {"main.tf", `module "m" { source = "../mod" }`, module},
		"UTF-16":       {"main.tf", "\xff\xfe" + strings.Join(strings.Split(`module "m" { source = "../mod" }`, ""), "\x00") + "\x00", module},
		"component":    {"a.tfcomponent.hcl", `component "c" { source = "./../mod" }`, module},
		"bundle":       {"massdriver.yaml", "params:\n  $ref: ../schemas/a.json\n", []string{"schemas/a.json", "schemas/b.json"}},
		"settings":     {"terrace.hcl", "policy { paths = [\"../policy\"] }\ndeployment \"p\" { var_files = [\"../prd.tfvars\"] }", []string{"policy/p.rego", "prd.tfvars"}},
		"open name":    {"main.tf", `locals { a = templatefile("../data/${var.x}.txt", {}) }`, []string{"data/a.txt", "data/b.txt"}},
		"open sibling": {"main.tf", `locals { a = file("../${var.x}.tfvars") }`, []string{"prd.tfvars"}},
		"local":        {"main.tf", "locals {\nup = abspath(\"${path.module}/..\")\na = file(\"${local.up}/data/b.txt\")\n}", []string{"data/b.txt"}},
		"fileset":      {"main.tf", `locals { a = fileset("..", "policy/*.rego") }`, []string{"policy/p.rego"}},
		"format":       {"main.tf", `locals { a = file(format("%s/../data/a.txt", path.root)) }`, []string{"data/a.txt"}},
		"command":      {"main.tf", `data "external" "a" { program = ["sh", "-c", "cat ../data/b.txt | wc"] }`, []string{"data/b.txt"}},
		"value":        {"env_vars/a.tfvars", `key = "../data/b.txt"`, []string{"data/b.txt"}},
		"unused path":  {"main.tf", "locals { paths = [\"..\", \"../\", \"../..\", \"${path.module}/..\", \"../${var.x}\", \"/etc\"] }", nil},
		"scratch":      {"main.tf", `locals { out = "${path.module}/../huge/${var.x}.zip" }`, nil},
		"cycle":        {"main.tf", "locals {\na = \"${local.b}/${local.b}\"\nb = \"${local.a}/${local.a}\"\n}", nil},
		"deep nesting": {"main.tf", "a = " + strings.Repeat("(", 500_000), nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := gittest.Write(t, filepath.Join(gittest.Write(t, t.TempDir(), around), "stack"), map[string]string{c.file: c.text})
			if c.want == nil {
				wantPaths(t, take(t, dir, Options{}), ".", c.file)
			} else {
				wantPaths(t, take(t, dir, Options{}), "stack", append(slices.Clone(c.want), "stack/"+c.file)...)
			}
			wantPaths(t, take(t, dir, Options{Confine: true}), ".", c.file)
		})
	}
}

func TestExampleCallsTheModuleAroundIt(t *testing.T) {
	dir := gittest.Write(t, t.TempDir(), map[string]string{
		"examples/a/main.tf": `module "m" { source = "../.." }`, "examples/b/main.tf": "",
		"main.tf": `locals { a = file("${path.module}/templates/${var.x}") }`, "templates/t": "", "unrelated/x": "",
	})
	wantPaths(t, take(t, filepath.Join(dir, "examples/a"), Options{}), "examples/a", "examples/a/main.tf", "main.tf", "templates/t")
}

func TestLinks(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "stack")
	gittest.Write(t, top, map[string]string{
		"shared/common.tf": "# common", "shared/mod/m.tf": "", "shared/mod/again": "-> .", "shared/mod/back": "-> ../../stack/real",
		"stack/real": "", "stack/relative": "-> real", "stack/absolute": "-> " + filepath.Join(dir, "relative"), "stack/sub/up": "-> ..",
		"stack/common.tf": "-> ../shared/common.tf", "stack/mod": "-> ../shared/mod", "stack/parent": "-> ..",
		"stack/dangling": "-> nowhere", "stack/loop": "-> loop", "stack/a.tfstate": "", "stack/state": "-> a.tfstate",
	})
	if socket, err := net.Listen("unix", filepath.Join(dir, "socket")); err == nil {
		defer socket.Close()
	}
	tree := take(t, dir, Options{})
	wantPaths(t, tree, ".", "absolute -> real", "common.tf", "mod/back -> ../real", "mod/m.tf", "real", "relative -> real", "sub/up -> ..")
	if got, _ := tree.ReadFile("sub/up/common.tf"); string(got) != "# common" {
		t.Errorf("got %q", got)
	}
	wantPaths(t, take(t, dir, Options{Confine: true, Unfinished: true}), ".", "absolute -> real", "real", "relative -> real", "sub/up -> ..")
	if _, err := Take(t.Context(), dir, &Memory{}, Options{Confine: true}); err == nil || !strings.Contains(err.Error(), "common.tf") {
		t.Errorf("a module lost a file that lies outside: %v", err)
	}
}

func TestABrokenLinkIsRefusedWhereItsFileWouldBeLoaded(t *testing.T) {
	for name, refused := range map[string]bool{
		"db.tf": true, "child/db.tf.json": true, "a.auto.tfvars": true, "terraform.tfvars.json": true, "env_vars/prd.tfvars": true,
		"terrace.hcl": true, "a.tfdeploy.hcl": true, "policy/tags.rego": true,
		"unused/db.tf": false, "other.tfvars": false, ".#a.auto.tfvars": false, "notes.md": false,
	} {
		dir := gittest.Write(t, t.TempDir(), map[string]string{"main.tf": `module "a" { source = "./child" }`, "child/main.tf": "", name: "-> moved"})
		if _, err := Take(t.Context(), dir, &Memory{}, Options{}); (err != nil) != refused || refused && !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestValuesAndDataNameIgnoredFiles(t *testing.T) {
	top := gittest.NewRepo(t, map[string]string{
		".gitignore": "out*/", "app/main.tf": `locals { a = fileset(yamldecode(file("config.yml")).dir, "*") }`, "app/config.yml": "dir: ../out1",
		"out1/a": "", "out2/a": "", "out3/a": "", "out4/a": "",
	})
	tree := take(t, filepath.Join(top, "app"), Options{Values: []filedeps.Given{{Name: "a", Text: "../out2"}, {Name: "b", Text: `["../out3"]`}}})
	for name, want := range map[string]bool{"../out1/a": true, "../out2/a": true, "../out3/a": true, "../out4/a": false} {
		if named := slices.Contains(tree.Snapshot.Ignored, IgnoredFile{Path: tree.Rooted(name), Named: true}); named != want {
			t.Errorf("%s: named is %t", name, named)
		}
	}
}

func TestLargeFileIsRefusedOnlyWhereTheStackMayReadIt(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a/main.tf": "", "b/main.tf": ""})
	gittest.Write(t, repo, map[string]string{"b/big": ""})
	gittest.Must(t, os.Truncate(filepath.Join(repo, "b/big"), MaxFileSize+1))
	wantPaths(t, take(t, filepath.Join(repo, "a"), Options{}), "a", "a/main.tf", "b/main.tf")
	_, err := Take(t.Context(), filepath.Join(repo, "b"), &Memory{}, Options{})
	if err == nil || !strings.HasPrefix(err.Error(), "big: File too large") || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

type countedBlobs struct {
	Memory
	puts atomic.Int32
}

func (c *countedBlobs) PutBlob(content []byte) (Hash, error) {
	c.puts.Add(1)
	return c.Memory.PutBlob(content)
}

func TestOnlyNewContentIsPut(t *testing.T) {
	dir, blobs := gittest.Write(t, t.TempDir(), map[string]string{"a": "same", "b": "same", "c": "old", "d": "same"}), &countedBlobs{}
	before, err := Take(t.Context(), dir, blobs, Options{})
	gittest.Must(t, err)
	gittest.Write(t, dir, map[string]string{"c": "new", "e": "same"})
	gittest.Must(t, os.Chmod(filepath.Join(dir, "a"), 0o755))
	gittest.Must(t, os.Remove(filepath.Join(dir, "d")))
	after, err := Take(t.Context(), dir, blobs, Options{})
	gittest.Must(t, err)
	if blobs.puts.Load() != 3 || before.ID() == after.ID() {
		t.Errorf("%d puts, from %s to %s", blobs.puts.Load(), before.ID(), after.ID())
	}
}

func TestWithFetched(t *testing.T) {
	top := gittest.Write(t, t.TempDir(), map[string]string{
		"pkg/.git/HEAD": "", "pkg/modules/a/main.tf": "", "pkg/common.txt": "common", "pkg/leaves": "-> ../outside", "outside": "",
	})
	base, remote, pkg := FromMap("stack", map[string]string{"stack/x": ""}), Remote{Source: "acme/a/aws", Version: "1.0"}, filepath.Join(top, "pkg")
	snap, err := WithFetched(base.Snapshot, base.Blobs, remote, pkg, filepath.Join(pkg, "modules/a"))
	gittest.Must(t, err)
	again, err := WithFetched(snap, base.Blobs, remote, pkg, "modules/a")
	gittest.Must(t, err)
	if diff := cmp.Diff(snap, again, cmpopts.IgnoreUnexported(Snapshot{})); diff != "" || len(snap.Files) != 3 || len(base.Snapshot.Files) != 1 {
		t.Errorf("files %v, fetched again:\n%s", snap.Files, diff)
	}
	tree := NewTree(snap, base.Blobs)
	dir, _ := tree.Remote(remote)
	if got, err := tree.ReadFile(dir + "/../../common.txt"); string(got) != "common" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, dir := range []string{"..", "missing"} {
		if _, err := WithFetched(snap, base.Blobs, remote, pkg, dir); err == nil {
			t.Errorf("%s was taken for a module", dir)
		}
	}
}

func BenchmarkTake(b *testing.B) {
	files := map[string]string{"stack/main.tf": ""}
	for i := range 50_000 {
		files[fmt.Sprintf("src/%d/%d.txt", i/50, i)] = fmt.Sprint(i)
	}
	repo, blobs := gittest.Write(b, b.TempDir(), files), &Memory{}
	gittest.Git(b, repo, "init", "-q")
	for b.Loop() {
		_, err := Take(b.Context(), filepath.Join(repo, "stack"), blobs, Options{})
		gittest.Must(b, err)
	}
}
