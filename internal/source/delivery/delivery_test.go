package delivery

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

var dev, prd = addr.Unit{Deployment: "dev", Component: addr.Main}, addr.Unit{Deployment: "prd", Component: addr.Main}

// checkout is a git repository with a stack in "app", and what each unit's applies have left.
type checkout struct {
	*testing.T
	LedgerFile
	blobs source.Memory
	kept  map[addr.Unit][]written.File
}

func newCheckout(t *testing.T) *checkout {
	top, err := filepath.EvalSymlinks(t.TempDir())
	c := &checkout{T: t, kept: map[addr.Unit][]written.File{}}
	c.must(err)
	c.LedgerFile = LedgerFile{Fallback: t.TempDir(), Tree: Tree{Dir: filepath.Join(top, "app")}, Exists: func(addr.Unit) (bool, error) { return true, nil }}
	c.write("main.tf", "")
	c.write("tracked", "committed")
	c.git("init", "-q", "..")
	c.git("add", ".")
	return c
}

func (c *checkout) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *checkout) git(args ...string) {
	c.must(exec.CommandContext(c.Context(), "git", append([]string{"-C", c.Tree.Dir}, args...)...).Run())
}

func (c *checkout) write(name, content string) {
	c.must(os.MkdirAll(filepath.Dir(c.Tree.abs(name)), 0o755))
	c.must(os.WriteFile(c.Tree.abs(name), []byte(content), 0o644))
}

func (c *checkout) want(name, content string) {
	c.Helper()
	got, err := os.ReadFile(c.Tree.abs(name))
	if err != nil {
		got = []byte("<missing>")
	}
	if string(got) != content {
		c.Errorf("%s has %q, want %q", name, got, content)
	}
}

// plan returns a step as a plan would begin it now.
func (c *checkout) plan(u addr.Unit) Step {
	l, err := c.Read(c.Context())
	c.must(err)
	snap, err := source.Take(c.Context(), c.Tree.Dir, &c.blobs, source.Options{})
	c.must(err)
	l.Mark(snap)
	step := Step{Unit: u, Snapshot: source.NewTree(snap, &c.blobs)}
	start, err := l.Start(u, c.kept[u], step.Snapshot, func(p string) bool { return p == "app/managed" })
	c.must(err)
	step.Before = start.Files
	return step
}

// apply delivers pairs of name and content, where "<missing>" deletes, and returns why files were left.
func (c *checkout) apply(step Step, pairs ...string) (left string) {
	after := written.ByPath(step.Before)
	for pair := range slices.Chunk(pairs, 2) {
		original, _ := step.Snapshot.File(pair[0])
		f := written.File{File: source.File{Path: step.Snapshot.Rooted(pair[0])}, Over: original.Hash, Deleted: pair[1] == "<missing>"}
		delete(after, f.Path)
		if !f.Deleted {
			f.Hash, _ = c.blobs.PutBlob([]byte(pair[1]))
			f.Perm = 0o600
			after[f.Path] = f
		}
		step.Changes = append(step.Changes, f)
	}
	c.kept[step.Unit] = nil
	for _, f := range after {
		c.kept[step.Unit] = append(c.kept[step.Unit], f)
	}
	c.must(c.Edit(c.Context(), func(l *Ledger) error {
		outcomes, err := l.Deliver(c.Context(), step, func(name string) (map[addr.Unit]source.Hash, error) {
			claims := map[addr.Unit]source.Hash{}
			for u, files := range c.kept {
				if f, has := written.ByPath(files)[step.Snapshot.Rooted(name)]; has {
					claims[u] = f.Version()
				}
			}
			return claims, nil
		})
		for _, o := range outcomes {
			left += o.Left
		}
		return err
	}))
	return left
}

func TestWhatTheUserDidAfterThePlanStays(t *testing.T) {
	for _, test := range []struct{ name, user, apply, reason string }{
		{"new", "mine", "theirs", "did not see"},
		{"tracked", "mine", "theirs", "edited"},
		{"tracked", "mine", "<missing>", "edited"},
		{"tracked", "<missing>", "theirs", "deleted"},
		{"key", "mine", "theirs", "edited"},
		{"key", "mine", "<missing>", "edited"},
		{"key", "<missing>", "theirs", "deleted"},
	} {
		c := newCheckout(t)
		c.apply(c.plan(dev), "key", "first")
		step := c.plan(dev)
		c.write(test.name, test.user)
		if test.user == "<missing>" {
			c.must(os.Remove(c.Tree.abs(test.name)))
		}
		if left := c.apply(step, test.name, test.apply); !strings.Contains(left, test.reason) {
			t.Errorf("%v: left because %q", test, left)
		}
		c.want(test.name, test.user)
	}
}

func TestNothingGoesThroughALinkOrIntoGit(t *testing.T) {
	c, outside := newCheckout(t), t.TempDir()
	step := c.plan(dev)
	c.must(os.Symlink(outside, c.Tree.abs("link")))
	for _, name := range []string{"link/x", "link/deep/x", "../.git/hooks/x", "../.GIT/x", ".terrace/x"} {
		if c.apply(step, name, "x") == "" {
			t.Errorf("%s was delivered", name)
		}
		c.want(name, "<missing>")
	}
}

func TestDeliveriesAreSeenButNotPromotedUntilTheyAreStaged(t *testing.T) {
	c := newCheckout(t)
	c.write("gone", "soon")
	c.git("add", ".")
	first := c.plan(dev)
	for _, content := range []string{"one", "two"} {
		if left := c.apply(c.plan(dev), "out/deep/key", content, "../above", content, "tracked", content, "gone", "<missing>"); left != "" {
			t.Fatal(left)
		}
		c.want("tracked", content)
		c.want("gone", "<missing>")
		next := c.plan(prd).Snapshot
		for name, want := range map[string]string{"out/deep/key": content, "../above": content, "tracked": content, "gone": ""} {
			if got, _ := next.ReadFile(name); string(got) != want {
				t.Errorf("another unit sees %q in %s, want %q", got, name, want)
			}
		}
		if promoted := next.Snapshot.Undelivered(nil); promoted.ID() != first.Snapshot.Snapshot.ID() {
			t.Fatalf("it promotes %v", promoted.Files)
		}
	}
	if info, err := os.Stat(c.Tree.abs("out/deep/key")); err != nil || info.Mode().Perm() != fs.FileMode(0o600) {
		t.Errorf("the key: %v, %v", info, err)
	}

	c.write("out/mine", "mine")
	c.write("tracked", "edited")
	c.git("add", "../above")
	next := source.NewTree(c.plan(prd).Snapshot.Snapshot.Undelivered(nil), &c.blobs)
	for name, want := range map[string]string{"out/mine": "mine", "tracked": "edited", "../above": "two", "out/deep/key": ""} {
		if got, _ := next.ReadFile(name); string(got) != want {
			t.Errorf("it promotes %q in %s, want %q", got, name, want)
		}
	}
}

func TestThePlanSeesWhatTheUserDidToADeliveredFile(t *testing.T) {
	c := newCheckout(t)
	c.apply(c.plan(dev), "deleted", "x", "edited", "x", "same", "x")
	c.must(os.Remove(c.Tree.abs("deleted")))
	c.write("edited", "mine")
	l, err := c.Read(t.Context())
	c.must(err)
	step := c.plan(dev)
	if b := step.Before; len(b) != 2 || b[0].Hash != source.HashOf([]byte("mine")) || b[1].Hash != source.HashOf([]byte("x")) || l.FirstChangedByUser(dev) != "deleted" {
		t.Errorf("the plan finds %v, and %q is touched", b, l.FirstChangedByUser(dev))
	}
	c.apply(step, "deleted", "again", "edited", "again")
	c.want("deleted", "again")
	c.want("edited", "again")
}

func TestUnitsShareAFileOnlyWhileTheyAgree(t *testing.T) {
	c := newCheckout(t)
	if left := c.apply(c.plan(dev), "ca", "one") + c.apply(c.plan(prd), "ca", "one"); left != "" {
		t.Fatal(left)
	}
	if left := c.apply(c.plan(dev), "ca", "two"); !strings.Contains(left, "prd/main") {
		t.Errorf("left because %q", left)
	}
	c.want("ca", "one")
	c.apply(c.plan(prd), "ca", "two")
	c.want("ca", "two")
	c.apply(c.plan(dev), "ca", "<missing>")
	c.want("ca", "two")
	c.apply(c.plan(prd), "ca", "<missing>")
	c.want("ca", "<missing>")
}

func TestAnotherStacksDeliveriesArePromotedOnlyIfRead(t *testing.T) {
	c := newCheckout(t)
	c.write("../other/main.tf", "")
	other := LedgerFile{Tree: Tree{Dir: c.Tree.abs("../other")}, Fallback: t.TempDir()}
	read := ""
	promoted := func() (seen, id source.Hash) {
		snap, err := source.Take(t.Context(), other.Tree.Dir, &c.blobs, source.Options{})
		c.must(err)
		files, err := other.WithoutNeighbours(t.Context(), snap, func(p string) bool { return path.Base(p) == read })
		c.must(err)
		return snap.ID(), (&source.Snapshot{Files: files}).ID()
	}
	_, first := promoted()
	c.apply(c.plan(dev), "key", "x", "tracked", "rewritten")
	if seen, id := promoted(); seen == first || id != first {
		t.Errorf("from %s, it sees %s and promotes %s", first, seen, id)
	}
	for _, read = range []string{"key", "tracked"} {
		if _, id := promoted(); id == first {
			t.Errorf("%s is read, and does not count", read)
		}
	}
	read = ""
	c.write("key", "edited")
	if _, id := promoted(); id == first {
		t.Error("an edit does not count")
	}
}

func TestAUnitsOwnFileTakesThePlaceOfAnothers(t *testing.T) {
	c := newCheckout(t)
	c.apply(c.plan(dev), "kubeconfig", "dev")
	c.apply(c.plan(prd), "kubeconfig", "prd")
	c.want("kubeconfig", "dev")
	if b := c.plan(prd).Before; len(b) != 1 || b[0].Hash != source.HashOf([]byte("prd")) || b[0].Over != source.HashOf([]byte("dev")) {
		t.Errorf("prd starts with %v", b)
	}
}

func TestAnotherClonesFileWinsUnlessOnlyItsResourceReadsIt(t *testing.T) {
	c := newCheckout(t)
	c.write("managed", "committed")
	for _, name := range []string{"app/managed", "app/tracked"} {
		c.kept[dev] = append(c.kept[dev], written.File{File: source.File{Path: name, Hash: "written"}, Over: source.HashOf([]byte("committed"))})
	}
	if b := c.plan(dev).Before; len(b) != 1 || b[0].Path != "app/managed" {
		t.Errorf("it starts with %v", b)
	}
}
