package providerstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
)

// Package is a provider whose files have one of its entry's hashes.
type Package struct {
	Entry
	Dir  string
	hash string
	base string // the store's folder for this package
}

// Program returns the file that the engine would run, or "".
func (p Package) Program() string {
	want := "terraform-provider-" + path.Base(p.Address)
	entries, _ := os.ReadDir(p.Dir)
	for _, e := range entries {
		if rest, ok := strings.CutPrefix(e.Name(), want); ok && !e.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Join(p.Dir, e.Name())
		}
	}
	return ""
}

// Schemas returns the folder in which the schemas of exactly this package are cached.
func (p Package) Schemas() string { return filepath.Join(p.base, "schemas") }

// owned is false for a package that stays in the user's unpacked mirror.
func (p Package) owned() bool { return p.Dir == filepath.Join(p.base, "files") }

func (p Package) record() string { return filepath.Join(p.base, "verified.json") }

// verified records that a folder had the package's hash while it had the fingerprint Look.
type verified struct{ Dir, Look string }

func (s *Store) packageOf(e Entry, hash string) Package {
	return Package{Entry: e, hash: hash, base: filepath.Join(s.dir, "packages", e.Address, e.Version, platform+"-"+key(hash+s.access(e.Address)))}
}

// fingerprint hashes the names, sizes and times of a folder's files. Any edit changes it.
func fingerprint(dir string) (string, error) {
	names, err := dirhash.DirFiles(dir, "")
	for i, name := range names {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		names[i] = fmt.Sprintln(name, info.Size(), info.Mode(), info.ModTime().UnixNano(), identity(info))
	}
	return key(names...), err
}

// hashFolder returns a folder's h1 hash, and its fingerprint while it was hashed.
func hashFolder(dir string) (hash, stats string, err error) {
	stats, err = fingerprint(dir)
	if err != nil {
		return "", "", err
	}
	hash, err = dirhash.HashDir(dir, "", dirhash.Hash1)
	if err != nil {
		return "", "", err
	}
	if after, err := fingerprint(dir); err != nil || after != stats {
		return "", "", errors.Join(fmt.Errorf("%s changed while it was read", dir), err)
	}
	return hash, stats, nil
}

// unchanged reports whether the package's files are as they were when last verified. It sets Dir from that record, if
// there is one.
func (p *Package) unchanged() bool {
	v, ok := read[verified](p.record())
	if !ok {
		return false
	}
	p.Dir = v.Dir
	now, err := fingerprint(v.Dir)
	return err == nil && now == v.Look
}

// find returns the package that has one of the entry's hashes. It hashes only files that have changed.
func (s *Store) find(ctx context.Context, e Entry) (Package, bool) {
	for _, hash := range e.Hashes {
		if p := s.packageOf(e, hash); strings.HasPrefix(hash, "h1:") && (p.unchanged() || p.Dir != "" && s.verifyAgain(ctx, &p)) {
			return p, true
		}
	}
	return Package{}, false
}

func (s *Store) verifyAgain(ctx context.Context, p *Package) bool {
	done, err := s.lock(ctx, p.base)
	if err != nil {
		return false
	}
	defer done()
	if p.unchanged() {
		return true
	}
	hash, stats, err := hashFolder(p.Dir)
	if err != nil || hash != p.hash {
		_ = os.Remove(p.record())
		return false
	}
	return write(p.record(), verified{p.Dir, stats}) == nil
}

// add checks a folder against an entry's hashes, and records it as a package. With move, the files move into the store.
func (s *Store) add(ctx context.Context, e Entry, dir string, move bool) (Package, error) {
	hash, stats, err := hashFolder(dir)
	if err != nil {
		return Package{}, err
	}
	if !slices.Contains(e.Hashes, hash) {
		return Package{}, fmt.Errorf("its files match none of the lock file's hashes; theirs is %s", hash)
	}
	p := s.packageOf(e, hash)
	done, err := s.lock(ctx, p.base)
	if err != nil {
		return p, err
	}
	defer done()
	if p.unchanged() {
		return p, nil
	}
	p.Dir = dir
	if move {
		p.Dir = filepath.Join(p.base, "files")
		if err := errors.Join(os.RemoveAll(p.Dir), os.MkdirAll(p.base, 0o700)); err != nil {
			return p, err
		}
		if err := os.Rename(dir, p.Dir); err != nil {
			return p, err
		}
	}
	return p, write(p.record(), verified{p.Dir, stats})
}
