package workdir

import (
	"io/fs"
	"slices"

	"github.com/terrace/terrace/internal/fspath"
)

// Borrow records, by absolute path, the symbolic links to the user's own files that were added to the tree since Build,
// and the folders made for them. No step wrote those, so Written skips them. The next Build removes them.
func (d *Dir) Borrow(places []string) error {
	if len(places) == 0 {
		return nil
	}
	for _, place := range places {
		d.manifest.Borrowed = append(d.manifest.Borrowed, fspath.Relative(d.tree.abs("."), place))
	}
	slices.Sort(d.manifest.Borrowed)
	return save(d.metadata, manifestName, d.manifest)
}

// isBorrowed is false once a step has put a file in a link's place.
func (d *Dir) isBorrowed(p string, info fs.FileInfo) bool {
	_, noted := slices.BinarySearch(d.manifest.Borrowed, p)
	return noted && !info.Mode().IsRegular()
}
