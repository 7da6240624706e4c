package source

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
)

func TestTreeReadsOnlyTheSnapshot(t *testing.T) {
	base := FromMap("stack", map[string]string{"stack/a": "a", "lib/mod/b": "b", "lib/c": "c"})
	base.Snapshot.Files = append(base.Snapshot.Files,
		File{Path: "stack/mod", Link: "../lib/mod"}, File{Path: "stack/self", Link: "."}, File{Path: "stack/loop", Link: "loop"})
	tree := NewTree(base.Snapshot, base.Blobs)
	for name, want := range map[string]string{"a": "a", "../lib/c": "c", "mod/b": "b", "mod/../c": "c", "self/self/a": "a"} {
		if got, err := tree.ReadFile(name); string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for _, name := range []string{"../../stack/a", "/stack/a", "loop", "mod", "missing"} {
		if _, err := tree.ReadFile(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if got := tree.Walk("."); !slices.Equal(got, []string{"a", "mod/b"}) {
		t.Errorf("walked %v", got)
	}
}

func TestDecodeText(t *testing.T) {
	for _, raw := range []string{"é\r\n", "\xef\xbb\xbfé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\r\x00\n"} {
		if got, err := DecodeText([]byte(raw)); string(got) != "é\r\n" {
			t.Errorf("%q: got %q, %v", raw, got, err)
		}
	}
}
