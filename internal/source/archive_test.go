package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAnArchiveStaysInItsFolder(t *testing.T) {
	file, link := byte(tar.TypeReg), byte(tar.TypeSymlink)
	for name, c := range map[string]struct {
		entries []tar.Header
		refused bool
	}{
		"plain":          {[]tar.Header{{Name: "a/main.tf", Typeflag: file}, {Name: "b", Linkname: "a", Typeflag: link}}, false},
		"above":          {[]tar.Header{{Name: "../escaped", Typeflag: file}}, true},
		"git's settings": {[]tar.Header{{Name: "a/.GIT/config", Typeflag: file}}, false},
		"through a link": {[]tar.Header{{Name: "up", Linkname: "..", Typeflag: link}, {Name: "up/escaped", Typeflag: file}}, true},
		"twice":          {[]tar.Header{{Name: "a", Typeflag: file}, {Name: "a", Typeflag: file}}, true},
	} {
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		archive := tar.NewWriter(zipped)
		outside := t.TempDir()
		err := os.Mkdir(filepath.Join(outside, "top"), 0o700)
		for _, h := range c.entries {
			err = errors.Join(err, archive.WriteHeader(&h))
		}
		if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		if err := Unpack(t.Context(), &packed, filepath.Join(outside, "top")); (err != nil) != c.refused {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := os.Lstat(filepath.Join(outside, "top", "a", ".GIT")); err == nil {
			t.Errorf("%s: git's settings were written", name)
		}
		if entries, _ := os.ReadDir(outside); len(entries) != 1 {
			t.Errorf("%s: something was written outside: %v", name, entries)
		}
	}
}
