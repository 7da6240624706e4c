package gitcopy

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// keptCommits are the numbers of commits that Trim tries to keep, in turn. git log -1 needs at least two.
var keptCommits = []int{2000, 200, 2}

// Trim reduces a history that is larger than limit bytes to its newest commits. A git command that needs an older one
// then fails.
func Trim(ctx context.Context, data source.GitData, blobs source.Blobs, limit int64) (source.GitData, error) {
	var size int64
	for _, pack := range data.History {
		size += pack.Size
	}
	if size <= limit {
		return data, nil
	}
	s, err := loadState(blobs, data.State)
	if err != nil || s.Commit == "" || len(s.Cut) > 0 {
		return data, err
	}
	scratch, err := os.MkdirTemp("", "terrace-git-")
	if err != nil {
		return data, err
	}
	defer os.RemoveAll(scratch)
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return data, err
	}
	defer root.Close()
	w := &writer{state: s, root: root, top: ".", data: data, blobs: blobs}
	w.writeRepository()
	if w.err != nil {
		return data, w.err
	}
	r, trial := repository{top: scratch}, &source.Memory{}
	var pack source.GitPack
	for _, count := range keptCommits {
		var objects string
		objects, s.Cut, err = r.newest(ctx, s, count)
		if err != nil {
			return data, err
		}
		pack, err = r.storePack(ctx, objects, trial)
		if err != nil {
			return data, err
		}
		if pack.Size <= limit {
			break
		}
	}
	for _, h := range []source.Hash{pack.Pack, pack.Index} {
		content, _ := trial.Blob(h) // it was just put
		if _, err := blobs.PutBlob(content); err != nil {
			return data, err
		}
	}
	data.History = []source.GitPack{pack}
	data.State, err = s.store(blobs)
	return data, err
}

// newest lists the objects of the newest count commits, plus the tags and commits that refs point at. cut are the
// parents that this leaves out.
func (r repository) newest(ctx context.Context, s state, count int) (objects string, cut []string, err error) {
	recent, err := r.git(ctx, "", "rev-list", "--max-count="+strconv.Itoa(count), s.Commit, "--")
	if err != nil {
		return "", nil, err
	}
	parents, err := r.git(ctx, "", "rev-parse", s.Commit+"^@")
	if err != nil {
		return "", nil, err
	}
	whole, err := r.git(ctx, recent+parents, "rev-list", "--no-walk", "--objects", "--filter="+withoutContents, "--missing=allow-any", "--stdin")
	if err != nil {
		return "", nil, err
	}
	var named []string
	for _, ref := range s.Refs {
		named = append(named, ref.ID)
	}
	kept, err := r.git(ctx, recent+parents+lines(named), "rev-list", "--no-walk", "--parents", "--objects", "--no-object-names", "--filter="+onlyCommits, "--stdin")
	held := map[string]bool{}
	var ids []string
	for line := range strings.Lines(kept) {
		fields := strings.Fields(line)
		held[fields[0]] = true
		ids, cut = append(ids, fields[0]), append(cut, fields[1:]...)
	}
	slices.Sort(cut)
	return whole + lines(ids), slices.DeleteFunc(slices.Compact(cut), func(id string) bool { return held[id] }), err
}
