package source

import (
	"slices"
	"strings"
)

// Delivered marks a path where the snapshot has a file, or lacks one, only because Terrace copied the result of an
// apply into the user's working tree. Package delivery does that copying.
type Delivered struct {
	Path string   `json:"path"` // from the snapshot's root
	By   []string `json:"by"`   // the units that wrote it
	// Base is the user's own file that the delivery replaced or deleted; nil if there was none.
	Base *File `json:"base,omitempty"`
	// Edited means that the user has changed the file since it was delivered.
	Edited bool `json:"edited,omitempty"`
}

// Undelivered returns a copy of the snapshot with some deliveries undone: those for which undo is true, or all if undo
// is nil. Files that the user has edited since are left as they are. The content of a restored file may no longer be in
// the store.
func (s *Snapshot) Undelivered(undo func(Delivered) bool) *Snapshot {
	if len(s.Delivered) == 0 {
		return s
	}
	before := *s
	before.Delivered = nil
	undone := map[string]bool{}
	var bases []File
	for _, d := range s.Delivered {
		if d.Edited || undo != nil && !undo(d) {
			before.Delivered = append(before.Delivered, d)
			continue
		}
		undone[d.Path] = true
		if d.Base != nil {
			bases = append(bases, *d.Base)
		}
	}
	before.Files = append(slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return undone[f.Path] }), bases...)
	slices.SortFunc(before.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return &before
}

// WithoutAdded returns a copy of the snapshot without the files that deliveries added, as opposed to those that
// replaced a file of the user's. It also returns the removed deliveries.
func (s *Snapshot) WithoutAdded() (*Snapshot, []Delivered) {
	added := slices.DeleteFunc(slices.Clone(s.Delivered), func(d Delivered) bool { return d.Base != nil })
	dropped := map[string]bool{}
	for _, d := range added {
		dropped[d.Path] = true
	}
	next := *s.WithoutIgnored(func(f IgnoredFile) bool { return dropped[f.Path] })
	next.Files = slices.DeleteFunc(next.Files, func(f File) bool { return dropped[f.Path] })
	next.Delivered = nil
	return &next, added
}

// At returns the file or link at a path from the snapshot's root. Unlike Tree.File, it does not follow links.
func (s *Snapshot) At(p string) (File, bool) {
	i, found := slices.BinarySearchFunc(s.Files, p, func(f File, p string) int { return strings.Compare(f.Path, p) })
	if !found {
		return File{}, false
	}
	return s.Files[i], true
}
