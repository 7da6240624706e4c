package load

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/source"
)

// addTypes adds the folders of type definitions that this command names, or else those of the last run.
// Types say which values are secret, so forgetting --types must not reveal them.
func (ld *Loader) addTypes(snap *source.Snapshot, blobs source.Blobs) error {
	usesTypes := format.UsesTypes(snap)
	folders, own := ld.opts.Types, filepath.Join(ld.opts.Dir, "types")
	// A commit comes with no flags, so a server looks in the stack's folder too.
	info, err := os.Lstat(own)
	if err == nil && info.IsDir() && usesTypes && ld.opts.Confine && !slices.Contains(folders, own) {
		if err := ld.checkLinksIn(own); err != nil {
			return err
		}
		folders = append(slices.Clone(folders), own)
	}
	if len(folders) > 0 {
		return format.AddTypes(snap, blobs, ld.opts.Dir, folders)
	}
	if !usesTypes {
		return nil
	}
	last, _ := ld.LastSource() // with none, there are no types to keep
	if last == nil {
		return nil
	}
	format.CopyTypes(snap, last.Tree.Snapshot)
	return nil
}
