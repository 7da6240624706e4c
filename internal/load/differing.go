package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// DifferingFiles names the files that keep some deployments waiting for those outside the run.
// It only explains, so it passes over what it cannot read.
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

// namedDifferences is how many files a message names.
const namedDifferences = 5

// changedFiles lists the files that are not as before. A record may hold only part of a snapshot, and then a file that it lacks need not be new.
func changedFiles(tree *source.Tree, before, now []source.File, whole bool) string {
	gone := map[string]source.File{}
	for _, f := range before {
		gone[f.Path] = f
	}
	var names []string
	for _, f := range now {
		was, held := gone[f.Path]
		if held && (was.Version() != f.Version() || was.Executable != f.Executable) || !held && whole {
			names = append(names, tree.Name(f.Path))
		}
		delete(gone, f.Path)
	}
	for p := range gone {
		names = append(names, tree.Name(p))
	}
	slices.Sort(names)
	if more := len(names) - namedDifferences; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedDifferences], ", "), more)
	}
	return strings.Join(names, ", ")
}
