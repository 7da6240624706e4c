package format

import (
	"cmp"
	"path"

	"github.com/terrace/terrace/internal/source"
)

// linkers maps the path of a file to a folder, other than its own, that has a symbolic link to it.
type linkers map[string]string

func linkersOf(tree *source.Tree) linkers {
	found := linkers{}
	for _, f := range tree.Snapshot.Files {
		if f.Link == "" {
			continue
		}
		name := tree.Name(f.Path)
		if target := tree.Resolve(name); path.Dir(target) != path.Dir(f.Path) && found[target] == "" {
			found[target] = path.Dir(name)
		}
	}
	return found
}

// sharing returns a folder that links to the files in dir, if dir is a fragment; otherwise "". A fragment is a folder that only
// holds files for others to link to. Any file of its own, such as a variable file or a lock file, shows that it is deployed itself.
func (l linkers) sharing(tree *source.Tree, dir string) (linker string) {
	if isSetUp(tree.From(dir)) {
		return ""
	}
	for _, e := range tree.ReadDir(dir) {
		if e.IsDir {
			continue
		}
		from := l[path.Join(tree.Resolve(dir), e.Name)]
		if from == "" {
			return ""
		}
		linker = cmp.Or(linker, from)
	}
	return linker
}
