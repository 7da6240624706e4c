package fuzz

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/test/rig"
)

var key = strings.Repeat("ab", 32)

// fuzzDamage overwrites a part of a good file, or cuts it short there. Random bytes would never get past its first check.
func fuzzDamage(f *testing.F, good []byte, check func(t *testing.T, file []byte, damaged bool)) {
	f.Add(uint(0), []byte{}, false)
	for _, at := range []int{0, 17, 24, len(good) / 2, len(good) - 1} {
		f.Add(uint(at), []byte{0xff}, false)
		f.Add(uint(at), []byte{}, true)
	}
	f.Fuzz(func(t *testing.T, at uint, patch []byte, cut bool) {
		file := slices.Clone(good)
		at %= uint(len(good))
		if n := copy(file[at:], patch); cut {
			file = file[:int(at)+n]
		}
		check(t, file, !bytes.Equal(file, good))
	})
}

func FuzzRunFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), "run")
	rig.Must(f, (&recordfile.RunFile{StackID: "s", Run: &run.Run{ID: "r"}}).Write(path, key))
	good, err := os.ReadFile(path)
	rig.Must(f, err)
	fuzzDamage(f, good, func(t *testing.T, file []byte, damaged bool) {
		rig.Must(t, os.WriteFile(path, file, 0o600))
		if _, err := recordfile.ReadRunFile(path, key); damaged != (err != nil) {
			t.Errorf("damaged: %t, and the error is %v", damaged, err)
		}
	})
}

func FuzzBackup(f *testing.F) {
	dir := f.TempDir()
	path := filepath.Join(dir, "backup")
	s, err := store.Open(filepath.Join(dir, "store"), key)
	rig.Must(f, err)
	rig.Must(f, errors.Join(s.Backup(f.Context(), path), s.Close()))
	good, err := os.ReadFile(path)
	rig.Must(f, err)
	fuzzDamage(f, good, func(t *testing.T, file []byte, damaged bool) {
		rig.Must(t, os.WriteFile(path, file, 0o600))
		err := store.Restore(t.Context(), path, t.TempDir(), key)
		// The salt is of no use with a key that is random already.
		const saltFrom, saltTo = 49, 65
		onlySalt := len(file) == len(good) && bytes.Equal(file[:saltFrom], good[:saltFrom]) && bytes.Equal(file[saltTo:], good[saltTo:])
		if damaged != (err != nil) && !onlySalt {
			t.Errorf("damaged: %t, and the error is %v", damaged, err)
		}
	})
}

// A record without a key is only compressed, so damage must show by its checksum.
func FuzzRecordDamage(f *testing.F) {
	want := &recordfile.Record{Index: []string{"dev", "prd"}, Claim: &recordfile.Claim{Holder: "0123456789"}}
	var packed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	rig.Must(f, errors.Join(json.NewEncoder(z).Encode(want), z.Close()))
	f.Add(uint(bytes.Index(packed.Bytes(), []byte("prd"))), []byte("x"), false)
	fuzzDamage(f, packed.Bytes(), func(t *testing.T, data []byte, damaged bool) {
		envelope, _ := json.Marshal(map[string]any{"format": 1, "data": data})
		file, _ := json.Marshal(map[string]any{"outputs": map[string]any{"terrace_record": map[string]string{"value": string(envelope)}}})
		if got, err := recordfile.Decode("", "bucket", file); (err == nil || !damaged) && !reflect.DeepEqual(got, want) {
			t.Errorf("it reads as %+v (%v)", got, err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	for _, key := range []string{"", key} {
		file, err := (&recordfile.Record{Index: []string{"dev"}}).Encode(key, "lineage", 1)
		rig.Must(f, err)
		f.Add(file)
	}
	f.Add([]byte(`{"version":4,"resources":[{}]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		var state struct{ Resources []struct{} }
		r, err := recordfile.Decode(key, "bucket", file)
		if r == nil && err == nil && json.Unmarshal(file, &state) == nil && len(state.Resources) > 0 {
			t.Error("someone else's state is taken for an empty place")
		}
	})
}

func FuzzArchive(f *testing.F) {
	f.Add("link", "..", "link/escaped")
	f.Add("a/b", "../c", "../escaped")
	f.Add(".GIT/x", "a", "a")
	f.Add("l", "a/b", "a/b")
	f.Fuzz(func(t *testing.T, link, target, file string) {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		w := tar.NewWriter(z)
		if errors.Join(w.WriteHeader(&tar.Header{Name: link, Linkname: target, Typeflag: tar.TypeSymlink}),
			w.WriteHeader(&tar.Header{Name: file, Typeflag: tar.TypeReg}), w.Close(), z.Close()) != nil {
			return
		}
		outer := t.TempDir()
		dir := filepath.Join(outer, "in")
		rig.Must(t, os.Mkdir(dir, 0o700))
		err := source.Unpack(t.Context(), &packed, dir)
		if beside, _ := os.ReadDir(outer); len(beside) != 1 {
			t.Errorf("it wrote outside its folder: %v", beside)
		}
		if git, missing := os.Lstat(filepath.Join(dir, ".git")); err == nil && (missing != nil || !git.IsDir()) {
			t.Error("the archive chose what .git is")
		}
	})
}

func FuzzArchiveDamage(f *testing.F) {
	const content = "size = 1\n"
	var packed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	w := tar.NewWriter(z)
	rig.Must(f, w.WriteHeader(&tar.Header{Name: "a.tfvars", Size: int64(len(content))}))
	_, err := w.Write([]byte(content))
	rig.Must(f, errors.Join(err, w.Close(), z.Close()))
	f.Add(uint(bytes.Index(packed.Bytes(), []byte("1\n"))), []byte("9"), false)
	fuzzDamage(f, packed.Bytes(), func(t *testing.T, file []byte, damaged bool) {
		dir := t.TempDir()
		err := source.Unpack(t.Context(), bytes.NewReader(file), dir)
		if got, _ := os.ReadFile(filepath.Join(dir, "a.tfvars")); (err == nil || !damaged) && string(got) != content {
			t.Errorf("it unpacks as %q (%v)", got, err)
		}
	})
}
