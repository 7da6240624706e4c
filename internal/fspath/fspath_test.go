package fspath

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		dir, p string
		want   bool
	}{
		{"/a", "/a", true},
		{"/a", "/a/b/c", true},
		{"/", "/a", true},
		{"/a", "/ab", false},
		{"/a/b", "/a", false},
	} {
		if got := Within(filepath.FromSlash(c.dir), filepath.FromSlash(c.p)); got != c.want {
			t.Errorf("Within(%q, %q) = %v", c.dir, c.p, got)
		}
	}
}

func TestWithinSlash(t *testing.T) {
	for _, c := range []struct {
		dir, p string
		want   bool
	}{
		{".", ".", true},
		{".", "a/b", true},
		{"a", "a", true},
		{"a", "a/b", true},
		{"a", "ab", false},
		{"a", ".", false},
	} {
		if got := WithinSlash(c.dir, c.p); got != c.want {
			t.Errorf("WithinSlash(%q, %q) = %v", c.dir, c.p, got)
		}
	}
}

func TestRelative(t *testing.T) {
	if got := Relative(filepath.FromSlash("a/b"), filepath.FromSlash("a/c/d")); got != "../c/d" {
		t.Errorf("got %q", got)
	}
	if got := Relative("..", filepath.FromSlash("a/b")); got != "a/b" {
		t.Errorf("with no path between them, got %q", got)
	}
}

func TestLinks(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(dir, "link")
	broken := filepath.Join(dir, "broken")
	if err := os.Symlink(".", link); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("missing", broken); err != nil {
		t.Fatal(err)
	}
	if got := Real(filepath.Join(link, "new", "file")); got != filepath.Join(dir, "new", "file") {
		t.Errorf("Real gives %q", got)
	}
	if !IsDir(link) || IsDir(broken) {
		t.Error("IsDir must follow links")
	}
	if !Exists(broken) || Exists(filepath.Join(dir, "missing")) {
		t.Error("Exists must find a broken link, but not its target")
	}
}
