package workdir

import (
	"bytes"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/fspath"
)

// largestScript is the size above which a file is not searched for a name.
const largestScript = 1 << 20

// isMentioned reports whether the module's own files, or the stack's scripts, mention a file's name.
func (l *layout) isMentioned(name string) (bool, error) {
	stack := l.stackDir()
	for _, f := range l.Tree.Snapshot.Files {
		p := path.Join(l.root, f.Path)
		isScript := f.Executable || slices.Contains([]string{".sh", ".py", ".js", ".ps1"}, path.Ext(p))
		isProse := path.Ext(p) == ".md" || path.Base(p) == ".gitignore"
		if f.Link != "" || f.Size > largestScript || isProse || !fspath.WithinSlash(l.module, p) && (!isScript || !fspath.WithinSlash(stack, p)) {
			continue
		}
		content, err := l.Tree.Blobs.Blob(f.Hash)
		if err != nil || bytes.Contains(content, []byte(name)) {
			return err == nil, err
		}
	}
	return false, nil
}

// addOffered writes each of the layout's offered files that a child module mentions.
func (b builder) addOffered(files []*config) error {
	for p, it := range b.layout.offered {
		_, written := b.index.Entries[p]
		if written || !slices.ContainsFunc(files, func(f *config) bool { return bytes.Contains(f.text, []byte(path.Base(p))) }) {
			continue
		}
		e, err := b.write(p, it)
		if err != nil {
			return err
		}
		b.index.Entries[p], b.index.changed = e, true
	}
	return nil
}
