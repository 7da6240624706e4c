package source

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/parallel"
)

const maxScannedSize = 2 << 20

// place is a folder whose files name paths, and the folder that the engine runs in when it reads them.
type place struct{ dir, workDir string }

// reach selects what configuration files name, and what those name in turn.
type reach struct {
	*selection
	top       string // the repository, or else the stack's folder
	syntax    *parsed
	modules   map[place]bool
	templates map[place]bool
	scanned   map[string]bool
	// These are by folder.
	listings map[string][]string
	found    map[string][]mention
}

func followReferences(sel *selection, values []string, syntax *parsed) {
	r := reach{
		selection: sel, top: sel.root, syntax: syntax, modules: map[place]bool{}, templates: map[place]bool{},
		scanned: map[string]bool{}, listings: map[string][]string{}, found: map[string][]mention{},
	}
	home := place{sel.stackDir, sel.stackDir}
	sel.addTree(sel.stackDir, nearby)
	r.module(home)
	r.inherit()
	r.scan(home, r.scannable(filepath.Join(sel.stackDir, "env_vars")))
	for _, value := range values {
		for _, word := range strings.Split(value, `"`) { // a list or a map has its paths in quotes
			if strings.HasPrefix(word, "../") || strings.HasPrefix(word, "./") {
				r.take(sel.stackDir, word)
			}
			r.spell(home, word)
		}
	}
}

// isScanned reports whether a file of this name may name other files.
func isScanned(name string) bool {
	base := filepath.Base(name)
	plain := strings.TrimSuffix(base, ".json")
	return IsConfig(base) || base == "massdriver.yaml" ||
		slices.Contains([]string{".hcl", ".tfvars", ".tfcomponent", ".tfstack", ".tfdeploy"}, filepath.Ext(plain))
}

func (r reach) scannable(dir string) []string {
	files, known := r.listings[dir]
	if known || !isDir(dir) {
		return files
	}
	for _, e := range r.readDir(dir) {
		if !e.IsDir() && isScanned(e.Name()) {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	r.listings[dir] = files
	return files
}

func (r reach) isModule(dir string) bool {
	return slices.ContainsFunc(r.scannable(dir), MakesStack)
}

// module selects a module's folder. Of one around the stack, as when an example calls "..", it takes no subfolders.
func (r reach) module(at place) {
	key := place{realPath(at.dir), realPath(at.workDir)}
	if r.modules[key] || !r.admits(key.dir) {
		return
	}
	r.modules[key], r.loaded[key.dir] = true, true
	if key.dir == key.workDir {
		r.roots[key.dir] = true
	}
	r.add(at.dir, nearby)
	if within(key.dir, r.stackDir) {
		r.globbed[namesIn{key.dir, "*"}] = true
		for _, e := range r.readDir(key.dir) {
			if p := filepath.Join(key.dir, e.Name()); !isDir(p) {
				r.addFile(p, nearby)
			}
		}
	}
	r.readModules([]string{at.dir})
	r.followAll(at, r.found[at.dir])
	r.defaultStep(at.dir)
}

// defaultStep selects the module of a bundle that lists no steps.
func (r reach) defaultStep(dir string) {
	isStep := func(m mention) bool {
		return m.file == "massdriver.yaml" && m.key == "path" && r.isModule(join(dir, m.pattern))
	}
	if slices.Contains(r.scannable(dir), filepath.Join(dir, "massdriver.yaml")) && !slices.ContainsFunc(r.found[dir], isStep) {
		r.follow(place{dir, dir}, mention{file: "massdriver.yaml", key: "path", pattern: "src"})
	}
}

func (r reach) scan(at place, files []string) { r.followAll(at, r.mentionsIn(r.allowed(files))) }

func (r reach) allowed(files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !r.admits(realPath(file)) })
}

// readModules fills in what some folders mention, all at once, since a stack may have hundreds.
func (r reach) readModules(dirs []string) {
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { _, known := r.found[dir]; return known })
	files := make([][]string, len(dirs))
	for i, dir := range dirs {
		files[i] = r.allowed(r.scannable(dir))
	}
	for i, found := range parallel.Map(files, r.mentionsIn) {
		r.found[dirs[i]] = found
	}
}

func (r reach) mentionsIn(files []string) []mention {
	var found mentions
	for _, file := range files {
		name := relative(r.stackDir, file)
		if syntax := found.read(name, scannedText(file)); syntax != nil {
			r.syntax.keep(name, syntax)
		}
	}
	return found.list()
}

// scannedText returns nothing for a file that cannot be read. Whoever needs the file reports that.
func scannedText(file string) []byte {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxScannedSize {
		return nil
	}
	raw, _ := os.ReadFile(file)
	text, _ := DecodeText(raw)
	return text
}

func (r reach) followAll(at place, found []mention) {
	var modules []string
	for _, m := range found {
		if m.key == "source" && strings.HasPrefix(m.pattern, ".") && r.isModule(join(at.dir, m.pattern)) {
			modules = append(modules, join(at.dir, m.pattern))
		}
	}
	r.readModules(modules)
	for _, m := range found {
		r.follow(at, m)
	}
}

// spell notes the files that a word names, should it be the name of one.
func (r reach) spell(at place, word string) {
	for _, dir := range []string{at.dir, at.workDir} {
		if p := filepath.Join(dir, word); r.files[p] != 0 {
			r.spelled[p] = true
		}
	}
}

func (r reach) follow(at place, m mention) {
	if m.key == wordKey {
		r.spell(at, m.pattern)
		return
	}
	take := func(base, pattern string) {
		if r.take(base, pattern); m.key == templateKey {
			r.scanTemplates(at, join(base, pattern))
		}
	}
	if rest, ok := strings.CutPrefix(m.pattern, moduleAnchor); ok {
		take(at.dir, "."+rest)
		return
	}
	if rest, ok := strings.CutPrefix(m.pattern, workAnchor); ok {
		take(at.workDir, "."+rest)
		return
	}
	if strings.HasPrefix(m.pattern, "*") {
		r.open = r.open || slices.Contains(strings.Split(m.pattern, "/"), "..")
		return
	}
	if path.IsAbs(m.pattern) {
		return
	}
	p := join(at.dir, m.pattern)
	switch {
	case m.key == "$ref":
		file, _, _ := strings.Cut(p, "#")
		r.add(file, named)
		if resolved := realPath(file); !r.scanned[resolved] {
			r.scanned[resolved] = true
			r.scan(place{filepath.Dir(file), filepath.Dir(file)}, []string{file})
		}
	case m.key == "source" && IsConfig(m.file) && r.isModule(p):
		r.module(place{p, at.workDir})
	case (m.key == "source" || m.key == "path" && m.file == "massdriver.yaml") && r.isModule(p):
		r.module(place{p, p})
		if m.file == "massdriver.yaml" {
			r.steps[realPath(p)] = true
		}
	default:
		take(at.workDir, m.pattern)
		if at.dir != at.workDir {
			take(at.dir, m.pattern)
		}
	}
}

// take selects what a pattern may stand for.
func (r reach) take(base, pattern string) {
	fixed, open := pattern, ""
	if i := strings.Index(pattern, "*"); i >= 0 {
		cut := strings.LastIndex(pattern[:i], "/") + 1
		fixed, open = pattern[:cut], pattern[cut:]
	}
	p := join(base, fixed)
	around := within(p, r.stackDir) || within(p, base)
	switch parent := filepath.Dir(p); {
	case !around && parent == filepath.Dir(parent) && isDir(p):
		// A folder such as /tmp belongs to the machine.
	case strings.Trim(open, "*/") != "" && (around || !within(r.top, p) && !within(base, p)):
		// Of a folder that may hold anything, only what matches is taken.
		r.glob(p, strings.Split(open, "/"))
	case !around:
		r.add(p, named)
		r.scanValues(base, p)
	case !within(r.stackDir, p) && p != base && within(r.top, p):
		r.open = true
	}
}

// scanTemplates follows what the templates that match a pattern read.
func (r reach) scanTemplates(at place, pattern string) {
	files, _ := filepath.Glob(strings.NewReplacer("[", "[[]", "?", "[?]").Replace(pattern))
	for _, file := range r.allowed(files) {
		if key := (place{file, at.workDir}); !r.templates[key] {
			r.templates[key] = true
			var found mentions
			found.readTemplate(filepath.Base(file), scannedText(file))
			r.followAll(at, found.list())
		}
	}
}

func (r reach) glob(dir string, parts []string) {
	r.globbed[namesIn{dir, strings.Join(parts, "/")}] = true
	for _, e := range r.readDir(dir) {
		p := filepath.Join(dir, e.Name())
		if ok, _ := path.Match(parts[0], e.Name()); !ok {
			continue
		}
		switch {
		case len(parts) > 1 && e.IsDir() && !isInstalled(p):
			r.glob(p, parts[1:])
		case len(parts) == 1 && (!isDir(p) || strings.Trim(parts[0], "*") != ""):
			r.add(p, named)
		}
	}
}

// scanValues reads a named file of variables or data, whose values may be paths.
func (r reach) scanValues(base, p string) {
	if slices.Contains([]string{".tfvars", ".json", ".yaml", ".yml"}, filepath.Ext(p)) && !r.scanned[realPath(p)] {
		r.scanned[realPath(p)] = true
		r.scan(place{base, base}, []string{p})
	}
}

// join climbs out of a linked folder the way that the operating system does.
func join(base, rel string) string {
	if rel = filepath.Clean(rel); strings.HasPrefix(rel, "..") {
		base = realPath(base)
	}
	return filepath.Join(base, rel)
}
