package workdir

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
)

// Tree returns the absolute folder that holds the copy of the snapshot, and none of Terrace's metadata.
func (d *Dir) Tree() string { return d.tree.abs(".") }

// Uninstall removes all that the engine keeps for itself in the module's folder.
func (d *Dir) Uninstall() error { return d.tree.remove(path.Join(d.manifest.Module, dataDir)) }

// ReadLeft returns a file that the engine left in the module's folder. Anything but a plain file in the tree counts as missing.
func (d *Dir) ReadLeft(name string) (content []byte, err error) {
	p := path.Join(d.manifest.Module, name)
	err = d.tree.withRoot(func(tree *os.Root) error {
		if info, err := tree.Lstat(p); err != nil || !info.Mode().IsRegular() {
			return fs.ErrNotExist
		}
		content, err = tree.ReadFile(p)
		return err
	})
	return content, err
}

// RemoveLeft removes a file that ReadLeft returned.
func (d *Dir) RemoveLeft(name string) error { return d.tree.remove(path.Join(d.manifest.Module, name)) }

// Mention is a module's source or folder, with the position in the user's files that it comes from.
type Mention struct {
	Text string
	Pos  diag.Pos
}

// Outside returns the folders of the installed modules that lie outside the tree.
func (d *Dir) Outside() ([]Mention, error) {
	children, err := d.children()
	var outside []Mention
	for _, c := range children {
		if c.path == "" {
			outside = append(outside, Mention{c.dir, d.layout.callPos(c.key)})
		}
	}
	return outside, err
}

// Sources returns the plain sources of all module calls, as far as the modules are installed.
func (d *Dir) Sources() (sources []Mention) {
	parsed := d.Survey().parsed
	for _, dir := range slices.Sorted(maps.Keys(parsed)) {
		for _, f := range parsed[dir] {
			for _, b := range f.blocksOf("module") {
				if text, _ := literal(b.Argument("source")); text != "" {
					sources = append(sources, Mention{text, locator{d.tree, d.layout}.placeOf(dir, f, b.DefRange, diag.Diagnostic{}).Pos})
				}
			}
		}
	}
	return sources
}

// AtProvider places a diagnostic where a module asks for a provider. It reports false if none does.
func (d *Dir) AtProvider(address string, found diag.Diagnostic) (diag.Diagnostic, bool) {
	parsed := d.Survey().parsed
	for _, dir := range slices.Sorted(maps.Keys(parsed)) {
		required, _ := requirements(parsed[dir])
		is := func(name string) bool {
			if source := required[name].source; source != "" {
				name = source
			}
			needs := Needs{}
			needs.want(name, d.layout.Engine)
			_, ok := needs[address]
			return ok
		}
		for _, names := range []func(*config) []localName{declaredNames, usedNames} {
			for _, f := range parsed[dir] {
				for _, n := range names(f) {
					if is(n.name) {
						return locator{d.tree, d.layout}.placeOf(dir, f, n.at, found), true
					}
				}
			}
		}
	}
	return found, false
}

// localName is a module's own name for a provider.
type localName struct {
	name string
	at   hcl.Range
}

func declaredNames(f *config) (names []localName) {
	for _, settings := range module.Blocks(f.body, "terraform") {
		for _, b := range module.Blocks(settings.Body, "required_providers") {
			attrs, _ := b.Body.JustAttributes()
			for _, name := range slices.Sorted(maps.Keys(attrs)) {
				names = append(names, localName{name, attrs[name].Range})
			}
		}
	}
	return names
}

func usedNames(f *config) (names []localName) {
	for _, b := range slices.Concat(module.Blocks(f.body, "provider"), module.Blocks(f.body, providerUsers...)) {
		name := rootName(b.Argument("provider"))
		if name == "" {
			name, _, _ = strings.Cut(b.Labels[0], "_")
		}
		names = append(names, localName{name, b.DefRange})
	}
	return names
}
