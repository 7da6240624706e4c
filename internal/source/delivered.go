package source

import (
	"slices"
	"strings"
)

// Delivered is a path at which a snapshot has, or lacks, a file because an apply changed the user's tree.
type Delivered struct {
	Path string   `json:"path"` // from the snapshot's root
	By   []string `json:"by"`   // the units that wrote it
	// Base is the user's file that it replaced or deleted; nil if there was none.
	Base *File `json:"base,omitempty"`
	// Edited means that the user has changed it since.
	Edited bool `json:"edited,omitempty"`
}

// Undelivered returns a copy of the snapshot as it was before the deliveries for which undo is true; nil stands for all.
// What the user has edited stays. The content of a file that comes back may no longer be stored.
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

// WithoutAdded returns a copy of the snapshot that lacks the delivered files which replaced none of the user's, and those.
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

// At returns the file or link at exactly a path from the root. It follows no link.
func (s *Snapshot) At(p string) (File, bool) {
	i, found := slices.BinarySearchFunc(s.Files, p, func(f File, p string) int { return strings.Compare(f.Path, p) })
	if !found {
		return File{}, false
	}
	return s.Files[i], true
}
