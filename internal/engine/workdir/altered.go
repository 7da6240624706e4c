package workdir

import (
	"maps"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/fspath"
)

// Alteration is a file that the bare engine would not find as it is in the copy.
type Alteration struct {
	Name string // from the snapshot's root
	How  string // "adds", "edits" or "leaves out"
}

// Alterations lists, sorted, the files that Terrace has added, edited or left out in the copy. Call it after
// Initialized.
func (d *Dir) Alterations() (all []Alteration) {
	how := map[string]string{}
	for p, e := range d.index.Entries {
		switch {
		case e.Role != generated:
		case e.Over == "":
			how[p] = "adds"
		case e.Over != e.Written:
			how[p] = "edits"
		}
	}
	for p := range d.index.Omitted {
		how[p] = "leaves out"
	}
	for _, p := range slices.Sorted(maps.Keys(how)) {
		// The lock file is as the engine's init would leave it.
		if name := fspath.Relative(d.manifest.Root, p); isLocal(name) && path.Base(p) != lockName {
			all = append(all, Alteration{name, how[p]})
		}
	}
	return all
}
