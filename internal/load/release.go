package load

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

// inputKinds are read by the engine or by Terrace without any file naming them.
var inputKinds = []string{".tf", ".tofu", ".tfvars", ".tfbackend", ".hcl", ".yaml", ".yml", ".cue", ".rego"}

// Release returns the files that identify a snapshot for promotion. It leaves out only untracked files that cannot alter a plan:
// those that the stack writes itself, Terrace's accounts of a run and, if it is bounded, what scripts drop beside the code, such as a log.
// If those count, it says why.
func (ld *Loader) Release(ctx context.Context, src *Source) (_ *source.Snapshot, unbounded string, err error) {
	tree := src.Tree
	snap, err := ld.promotable(ctx, src)
	if err != nil {
		return nil, "", err
	}
	loose, err := ld.untrackedFiles(ctx, tree)
	if err != nil || len(loose)+len(tree.Snapshot.Unused) == 0 {
		return &snap, "", err
	}
	options, err := ld.ReadOptions()
	if err != nil {
		return nil, "", err
	}
	reads := tree.StackReads(src.Stack.Watch, options.Values)
	read, written := FilesRead(tree, reads), map[string]bool{}
	for _, f := range reads.Files {
		written[f.Name] = f.Written
	}
	var own []string
	for _, m := range reads.Modules {
		own = append(own, m.Dir)
	}
	overlooked := map[string]bool{}
	for _, name := range slices.Concat(loose, tree.Snapshot.Unused) {
		overlooked[name] = written[name] || !reads.Opaque() && slices.ContainsFunc(reads.Writes, func(p filedeps.Place) bool { return p.Has(name) })
	}
	for _, name := range loose {
		// With watch, a program may still read all of the stack's own folders.
		mayBeRead := reads.Unbounded || reads.Opaque() &&
			slices.ContainsFunc(own, func(dir string) bool { return filedeps.Place{Dir: dir}.Has(name) })
		overlooked[name] = overlooked[name] || !mayBeRead || isRunRecord(tree, name)
	}
	snap.Files = slices.DeleteFunc(slices.Clone(snap.Files), func(f source.File) bool { return overlooked[f.Path] && !read[f.Path] })
	if reads.Unbounded {
		unbounded = reads.Reason.String()
	}
	return &snap, unbounded, nil
}

// isRunRecord reports whether a file is a run as --json or --out gives it. It tells of a plan, so no plan is made from it.
func isRunRecord(tree *source.Tree, p string) bool {
	if dir := path.Dir(p); dir != "." && dir != tree.Snapshot.Dir {
		return false
	}
	content, err := tree.ReadFile(tree.Name(p))
	if err != nil {
		return false
	}
	var report struct {
		Version string     `json:"format_version"`
		ID      string     `json:"id"`
		Status  run.Status `json:"status"`
	}
	return recordfile.IsRunFile(content) || json.Unmarshal(content, &report) == nil && report.Version != "" && report.ID != "" && report.Status != ""
}

func IsInput(name string) bool {
	base := path.Base(name)
	return slices.Contains(inputKinds, path.Ext(base)) || base[0] == '.' || filenames.IsInput(base) ||
		path.Ext(base) == ".json" && path.Ext(base[:len(base)-len(".json")]) != ""
}

// untrackedFiles lists the untracked files in the stack's folder and the root that nothing loads by itself,
// and the ignored ones that nothing names.
func (ld *Loader) untrackedFiles(ctx context.Context, tree *source.Tree) (loose []string, err error) {
	for _, f := range tree.Snapshot.Files {
		if dir := path.Dir(f.Path); (dir == "." || dir == tree.Snapshot.Dir) && f.Link == "" && !IsInput(f.Path) {
			loose = append(loose, f.Path)
		}
	}
	for _, f := range tree.Snapshot.Ignored {
		if !f.Named {
			loose = append(loose, f.Path)
		}
	}
	if len(loose) == 0 {
		return nil, nil
	}
	checkout, err := git.WorkTreeOf(ctx, ld.opts.Dir)
	if checkout == nil {
		return loose, err
	}
	tracked, err := checkout.TrackedIn(ctx, ".", checkout.Dir)
	return slices.DeleteFunc(loose, func(name string) bool { return slices.Contains(tracked, path.Join(checkout.Dir, tree.Name(name))) }), err
}

// promotable returns a snapshot without what this stack has delivered, and what others have and it does not read.
func (ld *Loader) promotable(ctx context.Context, src *Source) (source.Snapshot, error) {
	snap := *src.Tree.Snapshot.Undelivered(nil)
	if !ld.opts.Checkout {
		return snap, nil
	}
	options, err := ld.ReadOptions()
	if err != nil {
		return snap, err
	}
	reads := sync.OnceValue(func() *filedeps.Answer { return src.Tree.StackReads(src.Stack.Watch, options.Values) })
	snap.Files, err = ld.checkout.LedgerFile().WithoutNeighbours(ctx, &snap, func(name string) bool { return reads().Reads(name) })
	return snap, err
}
