package bundle

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// typesSource is the prefix of the source address under which a snapshot holds a folder of types. No module's address has
// it.
const typesSource = "types:"

// TypesRemote returns the address of a folder of types in a snapshot, which stores it like a fetched module. shown is its
// path in errors. rank is its position among the folders; the first one wins.
func TypesRemote(shown string, rank int) source.Remote {
	return source.Remote{Source: typesSource + shown, Version: strconv.Itoa(rank)}
}

// IsTypes reports whether TypesRemote made r.
func IsTypes(r source.Remote) bool { return strings.HasPrefix(r.Source, typesSource) }

// IsDocument reports whether a file's name is that of JSON or YAML.
func IsDocument(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name))
}

// Types resolves references to types in a tree. The bundles of a stack share one. It is not safe for concurrent use.
type Types struct {
	tree    *source.Tree
	folders []source.Fetched
	files   func() []string
	parsed  map[string]parsedFile
}

type parsedFile struct {
	root  *node
	diags diag.List
}

// NewTypes indexes the folders of types that the tree holds.
func NewTypes(tree *source.Tree) *Types {
	t := &Types{tree: tree, parsed: map[string]parsedFile{}}
	t.folders = slices.DeleteFunc(slices.Clone(tree.Snapshot.Fetched), func(f source.Fetched) bool { return !IsTypes(f.Remote) })
	slices.SortFunc(t.folders, func(a, b source.Fetched) int {
		return cmp.Or(len(a.Version)-len(b.Version), strings.Compare(a.Version, b.Version))
	})
	t.files = sync.OnceValue(func() (files []string) {
		for _, folder := range t.folders {
			for _, name := range tree.Walk(tree.Name(folder.Dir)) {
				if IsDocument(name) {
					files = append(files, name)
				}
			}
		}
		return files
	})
	return t
}

// shown returns the name that the user knows a file by.
func (t *Types) shown(name string) string {
	for _, folder := range t.folders {
		if rest, ok := strings.CutPrefix(t.tree.Rooted(name), folder.Dir+"/"); ok {
			return path.Join(strings.TrimPrefix(folder.Source, typesSource), rest)
		}
	}
	return name
}

func (t *Types) read(name string) (*node, diag.List) {
	f, ok := t.parsed[name]
	if !ok {
		f.root, f.diags = readDocument(t.tree, name, t.shown(name))
		t.parsed[name] = f
	}
	return f.root, f.diags
}

// schemaIn returns a file's schema. The newer form of a type keeps it under a key of a massdriver.yaml.
func schemaIn(name string, root *node) *node {
	if path.Base(name) == ManifestName {
		return root.get("schema")
	}
	return root
}

// byName finds the type that calls itself name, or else a file that is named so.
func (t *Types) byName(name string) string {
	var named, declared []string
	for _, file := range t.files() {
		if stem(file) == name {
			named = append(named, file)
		}
	}
	for _, file := range slices.Concat(named, t.files()) {
		root, _ := t.read(file)
		if root.get("$md", "name").text() == name ||
			path.Base(file) == ManifestName && root.get("schema").isObject() && root.get("name").text() == name {
			return file
		}
	}
	for _, file := range named {
		if root, diags := t.read(file); diags != nil || schemaIn(file, root).isObject() {
			declared = append(declared, file)
		}
	}
	return cmp.Or(declared...)
}

func stem(file string) string {
	if path.Base(file) == ManifestName {
		return path.Base(path.Dir(file))
	}
	return strings.TrimSuffix(path.Base(file), path.Ext(file))
}

// byURL finds the file whose path shares the longest suffix with the address. Nothing is downloaded.
func (t *Types) byURL(address string) (best string) {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	want, longest := strings.Split(u.Path, "/"), 0
	for _, file := range t.files() {
		have, n := strings.Split(t.shown(file), "/"), 0
		for n < min(len(have), len(want)) && have[len(have)-1-n] == want[len(want)-1-n] {
			n++
		}
		if n > longest {
			best, longest = file, n
		}
	}
	return best
}

// typeName is the name that a reference gives a type, whichever organization or folder it is in.
func typeName(ref string) string {
	if ref == "" || strings.Contains(ref, "#") {
		return ""
	}
	if isURL(ref) || isPath(ref) {
		return stem(ref)
	}
	name, _, _ := strings.Cut(path.Base(ref), "@")
	return name
}

func isURL(ref string) bool {
	return strings.HasPrefix(ref, "https://") || strings.HasPrefix(ref, "http://")
}

func isPath(ref string) bool {
	return strings.HasPrefix(ref, "./") || strings.HasPrefix(ref, "../") || IsDocument(ref)
}
