package checkov

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	tfmodule "github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// module is one folder of configuration.
type module struct {
	folder string // in Checkov's copy
	files  []*file
	blocks map[string]*block // by address, with override files folded in
}

// modules is a module and every local module that it calls.
type modules struct {
	root       *module
	all        []*module
	unreadable diag.List // calls whose module cannot be read
	byDir      map[string]*module
}

// maxDepth ends a chain of calls that symbolic links have made endless.
const maxDepth = 32

func readModules(tree *source.Tree, dir string) (*modules, error) {
	if !tree.IsDir(dir) {
		return nil, diag.Errorf("Module not found", "There is no folder %q to scan. Correct the path.", dir)
	}
	ms := &modules{byDir: map[string]*module{}}
	var err error
	ms.root, err = ms.read(tree, []string{path.Clean(dir)})
	return ms, err
}

// read reads the last folder in a chain of calls.
func (ms *modules) read(tree *source.Tree, chain []string) (*module, error) {
	dir := chain[len(chain)-1]
	if m, ok := ms.byDir[dir]; ok {
		return m, nil
	}
	m := &module{folder: fmt.Sprintf("m%d", len(ms.all)), blocks: map[string]*block{}}
	ms.byDir[dir], ms.all = m, append(ms.all, m)
	for _, name := range tfmodule.Files(tree, dir) {
		text, err := tree.ReadText(name)
		if err != nil {
			return nil, err
		}
		f, err := parseFile(name, text)
		if err != nil {
			return nil, err
		}
		m.add(f)
	}
	for _, address := range slices.Sorted(maps.Keys(m.blocks)) {
		call := m.blocks[address]
		from, local := tfmodule.RelativeSource(call.source)
		if !local {
			continue
		}
		target := path.Join(dir, from)
		switch {
		case !tree.IsDir(target):
			ms.unreadable = append(ms.unreadable, diag.Errorf("Module not found",
				"%s calls %q, which is not a folder of this repository. Correct its source.", address, call.source).At(call.pos))
		case slices.Contains(chain, target) || len(chain) > maxDepth:
			ms.unreadable = append(ms.unreadable, diag.Errorf("Module calls itself",
				"%s leads back to a module that calls it. Correct its source.", address).At(call.pos))
		default:
			var err error
			call.callee, err = ms.read(tree, append(slices.Clip(chain), target))
			if err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

func (m *module) add(f *file) {
	m.files = append(m.files, f)
	for _, b := range f.blocks {
		first, ok := m.blocks[b.address]
		if !ok {
			m.blocks[b.address] = b
			continue
		}
		maps.Copy(first.skips, b.skips)
		if b.source != "" {
			first.source = b.source
		}
	}
}

// trail returns the module calls that lead to an address, and then the address's own block. It stops at a module that is not
// local.
func (ms *modules) trail(address string) []*block {
	var names []string
	for _, s := range addr.Steps(address) {
		names = append(names, s.Name)
	}
	var trail []*block
	for m := ms.root; m != nil && len(names) > 0; {
		n := len(names)
		if names[0] == "module" {
			n = min(n, 2)
		}
		b := m.blocks[strings.Join(names[:n], ".")]
		if b == nil {
			break
		}
		trail, m, names = append(trail, b), b.callee, names[n:]
	}
	return trail
}

// walk visits each module once for every call of it, with the start of its addresses.
func (m *module) walk(prefix string, visit func(prefix string, m *module)) {
	visit(prefix, m)
	for _, b := range m.blocks {
		if b.callee != nil {
			b.callee.walk(prefix+b.address+".", visit)
		}
	}
}

// planAddress corrects the one name in a plan scan that is not an address: a provider's, such as aws.default.
func (ms *modules) planAddress(resource string) string {
	provider := "provider." + strings.TrimSuffix(resource, ".default")
	if ms.root.blocks[provider] != nil && ms.root.blocks[resource] == nil {
		return provider
	}
	return resource
}

// placeCrashes puts each crashed check on the blocks of that name: Checkov does not say in which module it was.
func (ms *modules) placeCrashes(crashes []record) []result {
	var results []result
	for _, r := range crashes {
		before := len(results)
		ms.root.walk("", func(prefix string, m *module) {
			for _, address := range []string{r.Resource, "data." + r.Resource} {
				if m.blocks[address] != nil {
					results = append(results, result{record: r, address: prefix + address})
				}
			}
		})
		if len(results) == before {
			results = append(results, result{record: r, address: r.Resource})
		}
	}
	return results
}
