package generate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return string(text)
}

func TestWriteCreatesAndReplaces(t *testing.T) {
	dir := t.TempDir()
	for _, content := range []string{marker + "\n# one\n", marker + "\n# two\n"} {
		must(t, Write(dir, []Output{{Name: "sub/a.tf", Content: content}}))
		entries, err := os.ReadDir(filepath.Join(dir, "sub"))
		must(t, err)
		if got := contents(t, filepath.Join(dir, "sub/a.tf")); got != content || len(entries) != 1 {
			t.Errorf("got %q among %v", got, entries)
		}
	}
}

func TestWriteRefuses(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "own.tf"), []byte("# mine\n"+marker), 0o644))
	must(t, os.WriteFile(filepath.Join(outside, "a.tf"), []byte(marker), 0o644))
	must(t, os.Symlink(outside, filepath.Join(dir, "out")))
	must(t, os.Symlink(filepath.Join(outside, "a.tf"), filepath.Join(dir, "link.tf")))
	for _, name := range []string{"own.tf", "link.tf", "out/a.tf", "out/new.tf", "../" + filepath.Base(outside) + "/a.tf"} {
		err := Write(dir, []Output{{Name: "first.tf", Content: marker}, {Name: name, Content: "new"}})
		if err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "first.tf")); err == nil {
		t.Error("a refused write left another file written")
	}
	if contents(t, filepath.Join(dir, "own.tf")) != "# mine\n"+marker || contents(t, filepath.Join(outside, "a.tf")) != marker {
		t.Error("a file was overwritten")
	}
}
