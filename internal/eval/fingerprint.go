package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/value"
)

func HashOf[T any](doc T) (source.Hash, error) {
	text, err := json.Marshal(doc)
	return source.HashOf(text), err
}

// filesHash hashes the files that a unit is known to read, and says why there may be more, if there may.
func filesHash(s *load.Source, unit addr.Unit, u *stack.Unit) (files source.Hash, more string, err error) {
	reads := s.Tree.UnitReads(s.Stack.Watch, u.ForFiledeps(s.Tree))
	read, settings := load.FilesRead(s.Tree, reads), s.Tree.Rooted(config.FileName)
	var versions []string
	asReadBy(s, unit, reads).Below(reads.Names(), func(name string, f source.File) {
		// These count by the values and settings that they give, so that one deployment's edit spares the others.
		resolved := name == settings || strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
		if !resolved || read[f.Path] {
			versions = append(versions, fmt.Sprintln(s.Tree.Name(name), f.Version(), f.Mode()))
		}
	})
	const unfollowed = "it may read files that Terrace cannot follow: "
	switch {
	case reads.State != nil:
		more = reads.State.String()
	case reads.Unbounded:
		more = unfollowed + reads.Reason.String()
	case reads.Outside != nil:
		more = unfollowed + reads.Outside.String()
	case slices.ContainsFunc(reads.Absolute, isHostFile):
		more = unfollowed + "it is given the absolute path of a file"
	}
	files, err = HashOf(versions)
	return files, more, err
}

// asReadBy returns the files without the deliveries that a unit is known not to read.
// A program or a remote module may read another unit's without a sign of it in the code.
func asReadBy(s *load.Source, u addr.Unit, reads *filedeps.Answer) *source.Tree {
	if len(s.Tree.Snapshot.Delivered) == 0 {
		return s.Tree
	}
	read := load.FilesRead(s.Tree, reads)
	return source.NewTree(s.Tree.Snapshot.Undelivered(func(d source.Delivered) bool {
		if slices.Contains(d.By, u.String()) {
			return !reads.Reads(d.Path)
		}
		return !read[d.Path] && !reads.Reads(d.Path) && !reads.Opaque() && !reads.Remote
	}), s.Tree.Blobs)
}

// isHostFile reports whether a path leads to a file of this machine. A program, such as /bin/sh, is meant for another.
func isHostFile(name string) bool {
	info, err := os.Stat(name)
	return strings.HasPrefix(name, "~") || err == nil && info.Mode().IsRegular() && info.Mode()&0o001 == 0
}

func Fingerprint(r *run.Run, d *run.Deployment, src *load.Source, u *stack.Unit, env map[string]string) (f run.Fingerprint, err error) {
	f.Engine, f.Settings = r.Engine, d.Settings
	f.Files, f.Unbounded, err = filesHash(src, addr.Unit{Deployment: d.Name, Component: u.Addr}, u)
	if err != nil {
		return f, err
	}
	values, err := value.OfUnit(u)
	if err != nil {
		return f, err
	}
	known := true
	for name, in := range values.Inputs {
		value, _ := u.Inputs[name].Value.UnmarkDeep()
		known = known && value.IsWhollyKnown()
		in.Origin = stack.Origin{}
		values.Inputs[name] = in
	}
	requirements := map[string]string{}
	for _, p := range u.Providers {
		config, _ := value.WithoutEphemeral(value.OfBody(p.Config)).UnmarkDeep()
		known, requirements[value.ProviderName(p)] = known && config.IsWhollyKnown(), p.Source+" "+p.Version
	}
	if !known {
		return f, nil
	}
	lock, _ := src.Tree.File(u.LockFile)
	var failures [3]error
	f.Inputs, failures[0] = HashOf([]any{values.Inputs, u.Files})
	f.Providers, failures[1] = HashOf([]any{values.Providers, requirements, lock.Hash})
	f.Environment, failures[2] = HashOf([]any{env, r.Selectors, u.Workspace, runner.LocationOf(u)})
	return f, errors.Join(failures[:]...)
}
