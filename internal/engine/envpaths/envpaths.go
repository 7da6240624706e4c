// Package envpaths makes relative paths in an engine's environment reach the user's files, although the engine runs in
// a copy of them. A path cannot be told from other text, so values normally stay as they are: if a value names a file
// that the copy lacks, the copy gets a symbolic link to it. A value is made absolute only if it is certainly a path and
// a link cannot work.
package envpaths

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
)

// Places says where the user's files are, and where the engine runs. All paths are absolute and clean.
type Places struct {
	Stack  string // the user's folder of the stack
	Module string // the user's folder that Dir is a copy of, or ""
	Dir    string // where the engine runs
	Tree   string // holds Dir; links are made only here
	Root   string // the copy of the snapshot's root, or ""
	// Configs are the files of the engine's CLI configuration.
	Configs []string
	// Refreshes reports whether the user's file takes the place of the one that the copy has. It may be nil.
	Refreshes func(place string) bool
}

// Unreachable is a path, found in a file, that points too far above the copy for a link to be made.
type Unreachable struct{ File, Path string }

// Result is what Lead has done.
type Result struct {
	Env         map[string]string // the environment to use
	Made        []string          // the links and folders that it put in the copy
	Unreachable []Unreachable
}

// Lead makes the links that an environment needs, and returns the environment to use.
func Lead(env map[string]string, p Places) (Result, error) {
	p.Stack, p.Module = physical(p.Stack), physical(p.Module)
	l := &linker{Places: p, read: map[string]bool{}}
	l.Env = make(map[string]string, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		l.Env[name] = replacePaths(name, env[name], l.redirect)
		for _, part := range filepath.SplitList(env[name]) {
			if filepath.IsAbs(part) && namesPath(name) {
				l.redirectPathsIn(part, "", dottedPaths)
			}
		}
	}
	for _, file := range p.Configs {
		l.redirectPathsIn(file, "", quotedPaths)
	}
	l.redirect(mention{text: "terraform.d/plugins"}) // the engine looks there by itself
	return l.Result, l.err
}

// Absolute makes absolute all that is surely a path from dir, for an engine whose folder must get no links.
func Absolute(environ []string, dir string) []string {
	anchored := slices.Clone(environ)
	for i, pair := range anchored {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			continue
		}
		anchored[i] = name + "=" + replacePaths(name, value, func(m mention) string {
			if file := filepath.Join(dir, m.text); m.sure && !m.input && (isDotted(m.text) || exists(file)) {
				return file
			}
			return m.text
		})
	}
	return anchored
}

type linker struct {
	Places
	Result
	read map[string]bool
	err  error
}

// redirect makes one possible path reach the user's file. It returns the text to use in its place, which is usually the
// same.
func (l *linker) redirect(m mention) string {
	place := filepath.Join(l.Dir, m.text)
	own, moved := l.find(m.text)
	switch {
	case m.input && (moved || l.Root != "" && fspath.Within(l.Root, place)): // the snapshot decides what a module can read through a variable
	case !fspath.Within(l.Tree, place) && m.file != "":
		if exists(own) {
			l.cannotReach(m)
		}
	case !fspath.Within(l.Tree, place):
		if m.sure && !m.input {
			return own
		}
	case moved && m.sure && m.file == "" && exists(own) && !exists(place):
		l.redirectPathsIn(own, "", dottedPaths)
		return own
	default:
		l.link(place, own, m)
	}
	return m.text
}

// find returns the user's file that a path means, and whether that is from another folder than the engine's.
func (l *linker) find(text string) (own string, moved bool) {
	fromStack := filepath.Join(l.Stack, text)
	if l.Module == "" {
		return fromStack, true
	}
	own = filepath.Join(l.Module, text)
	if l.Module != l.Stack && !exists(own) && exists(fromStack) {
		return fromStack, true
	}
	return own, false
}

// link makes a place in the copy lead to the user's own file or folder, if that is missing there.
func (l *linker) link(place, own string, m mention) {
	if fspath.Within(place, l.Dir) || isReserved(l.Tree, place) {
		return
	}
	info, err := os.Stat(own)
	if err != nil {
		if m.sure && m.file == "" && fspath.IsDir(filepath.Dir(own)) {
			l.makeFolder(filepath.Dir(place)) // the run may write the file
		}
		return
	}
	// A word such as "build" is seldom meant as the folder of that name.
	if info.IsDir() && !m.sure && !strings.ContainsAny(m.text, `/\`) || !l.makeFolder(filepath.Dir(place)) {
		return
	}
	l.linkMissing(place, own)
	if info.Mode().IsRegular() {
		l.redirectPathsIn(own, place, anyPaths)
	}
}

// linkMissing links what the copy lacks at a place, or below it.
func (l *linker) linkMissing(place, own string) {
	have, err := os.Lstat(place)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		l.recordMade(place, os.Symlink(own, place))
	case err != nil:
		l.err = errors.Join(l.err, err)
	case have.IsDir():
		entries, _ := os.ReadDir(own) // what the user cannot read, the engine could not either
		for _, e := range entries {
			if below := filepath.Join(place, e.Name()); !isReserved(l.Tree, below) {
				l.linkMissing(below, filepath.Join(own, e.Name()))
			}
		}
	case have.Mode().IsRegular() && l.Refreshes != nil && l.Refreshes(place) && !sameContent(place, own):
		l.recordMade(place, errors.Join(os.Remove(place), os.Symlink(own, place)))
	}
}

// makeFolder reports whether the copy has a real folder at a place. It makes nothing through a link.
func (l *linker) makeFolder(place string) bool {
	if place == l.Tree {
		return true
	}
	if !fspath.Within(l.Tree, place) || !l.makeFolder(filepath.Dir(place)) {
		return false
	}
	info, err := os.Lstat(place)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(place, 0o755)
		l.recordMade(place, err)
		return err == nil
	}
	return err == nil && info.IsDir()
}

// redirectPathsIn redirects the paths that are written in one of the user's files. A program may resolve them from its
// working folder or, if the file is linked into the copy at place, from that file's folder.
func (l *linker) redirectPathsIn(file, place string, find func(text string) []mention) {
	if l.read[file+"\x00"+place] {
		return
	}
	l.read[file+"\x00"+place] = true
	for _, m := range find(smallText(file)) {
		m.file = file
		l.redirect(m)
		if place == "" {
			continue
		}
		beside, own := filepath.Join(filepath.Dir(place), m.text), filepath.Join(filepath.Dir(file), m.text)
		if fspath.Within(l.Tree, beside) {
			l.link(beside, own, m)
		} else if exists(own) {
			l.cannotReach(m)
		}
	}
}

func (l *linker) cannotReach(m mention) {
	if u := (Unreachable{m.file, m.text}); !slices.Contains(l.Unreachable, u) {
		l.Unreachable = append(l.Unreachable, u)
	}
}

func (l *linker) recordMade(place string, err error) {
	l.Made, l.err = append(l.Made, place), errors.Join(l.err, err)
}

// isReserved reports whether a link at a place would change what the engine runs, or open the user's state or repository.
func isReserved(tree, place string) bool {
	rel, _ := filepath.Rel(tree, place)
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(rel), "/"), func(name string) bool {
		return slices.Contains([]string{".git", ".terrace", ".terraform", ".terraform.lock.hcl"}, name) ||
			source.IsConfig(name) || source.IsAutoLoaded(name) || source.IsState(name)
	})
}
