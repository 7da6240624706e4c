package workdir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// Survey lists what init must install for a module and for the modules that it calls.
type Survey struct {
	Needs Needs
	// Texts are the configuration files.
	Texts [][]byte
	// Sure is false if a file or a module could not be read, so that the rest may be incomplete.
	Sure bool

	calls    []string                 // those made by the tree's own files, each with the folder that it led to
	parsed   map[string][]*config     // by folder
	folders  map[string]string        // of the modules that are called, by key
	computed bool                     // a module's source or version is an expression
	versions map[string]wantedVersion // of every call, by the module's key
}

// wantedVersion is a call's version argument.
type wantedVersion struct {
	text     string
	computed bool
}

// HasCalls reports whether there are child modules to install.
func (s *Survey) HasCalls() bool { return len(s.calls) > 0 || s.computed }

// Survey reads the folder as it stands, through the child modules that are installed.
func (d *Dir) Survey() *Survey {
	s := &Survey{Needs: Needs{}, Sure: true, parsed: map[string][]*config{}, folders: map[string]string{}, versions: map[string]wantedVersion{}}
	w := &surveyor{Survey: s, d: d, dirs: map[string]string{}}
	for _, m := range listedIn(d.modules()) { // a call that is not listed makes the survey unsure
		w.dirs[m.Key] = filepath.ToSlash(m.Dir)
	}
	w.visit("", ".")
	slices.Sort(w.calls)
	return w.Survey
}

type surveyor struct {
	*Survey
	d    *Dir
	dirs map[string]string // by the module's key
}

func (w *surveyor) visit(key, dir string) {
	downloaded := strings.HasPrefix(dir, modulesCache+"/")
	w.folders[key] = dir
	calls := map[string]string{}
	for _, f := range w.files(dir) {
		for _, b := range f.blocksOf("module") {
			from, plainSource := literal(b.Argument("source"))
			wanted, plainVersion := literal(b.Argument("version"))
			if child := strings.TrimPrefix(key+"."+b.Labels[0], "."); w.versions[child] == (wantedVersion{}) || wanted != "" {
				w.versions[child] = wantedVersion{wanted, !plainVersion}
			}
			w.computed = w.computed || !plainSource || !plainVersion
			calls[b.Labels[0]] += fmt.Sprintf("%q %q ", from, wanted)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		child := strings.TrimPrefix(key+"."+name, ".")
		childDir, installed := w.dirs[child]
		if !downloaded {
			w.calls = append(w.calls, fmt.Sprintln(child, calls[name], childDir))
		}
		w.Sure = w.Sure && installed
		if installed {
			w.visit(child, childDir)
		}
	}
}

// files returns a module's files, overrides last.
func (w *surveyor) files(dir string) []*config {
	if files, ok := w.parsed[dir]; ok {
		return files
	}
	abs := filepath.FromSlash(dir)
	if !filepath.IsAbs(abs) {
		abs = filepath.Join(w.d.Module(), abs)
	}
	entries, err := os.ReadDir(abs)
	w.Sure = w.Sure && err == nil
	var names []string
	for _, e := range entries {
		if !e.IsDir() && source.IsConfig(e.Name()) {
			names = append(names, e.Name())
		}
	}
	var files, overrides []*config
	for _, name := range module.Loaded(names, w.d.layout.Engine) {
		text, err := os.ReadFile(filepath.Join(abs, name))
		w.Texts = append(w.Texts, text)
		f := parseConfig(name, text)
		switch {
		case err != nil || f == nil:
			w.Sure = false
		case module.IsOverride(name):
			overrides = append(overrides, f)
		default:
			files = append(files, f)
		}
	}
	w.parsed[dir] = append(files, overrides...)
	w.Sure = w.Needs.add(w.parsed[dir], w.d.layout.Engine) && w.Sure
	return w.parsed[dir]
}
