package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// DifferingFiles explains why the named deployments must wait. For each deployment that they come after and that is not
// among them, it lists the files that differ between release and that deployment's last apply.
// The result is only used in messages, so whatever cannot be read is skipped.
func (ld *Loader) DifferingFiles(ctx context.Context, src *Source, release *source.Snapshot, names []string) map[string]string {
	var earlier []string
	for _, d := range src.Stack.Deployments {
		if slices.Contains(names, d.Name) {
			earlier = append(earlier, d.After...)
		}
	}
	slices.Sort(earlier)
	found := map[string]string{}
	for _, name := range slices.Compact(earlier) {
		rec, err := ld.store.Deployment(name)
		if err != nil || slices.Contains(names, name) || rec.Last.Snapshot == "" || slices.Contains(rec.Promoted, release.ID()) {
			continue
		}
		last, err := ld.Stored(rec.Last.Snapshot)
		if err != nil {
			continue
		}
		before, _, err := ld.Release(ctx, last)
		if err == nil {
			found[name] = changedFiles(src.Tree, before.Files, release.Files, slices.Contains(rec.Promoted, before.ID()))
		}
	}
	return found
}

// maxFilesListed is how many files a message names.
const maxFilesListed = 5

// changedFiles lists the files that were edited, removed or added. A snapshot that came from a record may lack files,
// so a file counts as added only if before is known to be complete.
func changedFiles(tree *source.Tree, before, now []source.File, complete bool) string {
	gone := map[string]source.File{}
	for _, f := range before {
		gone[f.Path] = f
	}
	var names []string
	for _, f := range now {
		was, existed := gone[f.Path]
		edited := existed && (was.Version() != f.Version() || was.Executable != f.Executable)
		if edited || !existed && complete {
			names = append(names, tree.Name(f.Path))
		}
		delete(gone, f.Path)
	}
	for p := range gone {
		names = append(names, tree.Name(p))
	}
	slices.Sort(names)
	if more := len(names) - maxFilesListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxFilesListed], ", "), more)
	}
	return strings.Join(names, ", ")
}
