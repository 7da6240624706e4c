package gitcopy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// A history is split along its first parents into parts with these numbers of commits, the longest and oldest first. A
// new commit then changes only the last, short part, and snapshots share the others.
var partLengths = []int{8192, 512, 32}

// partEnds splits a line of n commits into parts, and returns the position at which each part ends.
func partEnds(n int) (ends []int) {
	at := 0
	for _, length := range partLengths {
		for at+length < n {
			at += length
			ends = append(ends, at)
		}
	}
	if n > 0 {
		ends = append(ends, n)
	}
	return ends
}

// storeHistory stores the commits and trees behind the commit and the refs, but no file's content.
func (c *capture) storeHistory(ctx context.Context) (packs []source.GitPack, err error) {
	var line, before []string
	if c.Commit != "" {
		out, err := c.git(ctx, "", "rev-list", "--first-parent", "--reverse", c.Commit, "--")
		if err != nil {
			return nil, err
		}
		line = strings.Fields(out)
	}
	for _, end := range partEnds(len(line)) {
		part := lines(append(before, line[end-1]))
		pack, err := c.cachedPack(part, func() (source.GitPack, error) { return c.storePart(ctx, part) })
		if err != nil {
			return nil, err
		}
		packs, before = append(packs, pack), []string{"^" + line[end-1]}
	}

	var others []string
	for _, r := range c.Refs {
		if r.ID != c.Commit {
			others = append(others, r.ID)
		}
	}
	if len(others) > 0 {
		objects, err := c.listObjects(ctx, lines(append(others, before...)), withoutContents)
		if err != nil {
			return nil, err
		}
		pack, err := c.cachedPack(objects, func() (source.GitPack, error) { return c.storePack(ctx, objects, c.blobs) })
		if err != nil {
			return nil, err
		}
		packs = append(packs, pack)
	}
	return slices.DeleteFunc(packs, func(p source.GitPack) bool { return p.Pack == "" }), nil
}

// These are filters for git rev-list.
const (
	withoutContents = "blob:none"
	onlyCommits     = "tree:0"
)

// storePart stores one part of the history. If that is too large, it leaves out the trees; a git command that needs one
// then fails.
func (c *capture) storePart(ctx context.Context, revisions string) (pack source.GitPack, err error) {
	for _, filter := range []string{withoutContents, onlyCommits} {
		objects, err := c.listObjects(ctx, revisions, filter)
		if err != nil {
			return pack, err
		}
		pack, err = c.storePack(ctx, objects, c.blobs)
		if !errors.Is(err, errTooLarge) {
			return pack, err
		}
	}
	return pack, errTooLarge
}

// listObjects lists the objects of some revisions. It skips those that a partial clone does not have.
func (r repository) listObjects(ctx context.Context, revisions, filter string) (string, error) {
	return r.git(ctx, revisions, "rev-list", "--objects", "--filter="+filter, "--missing=allow-any", "--stdin")
}

// Changed files' earlier contents are kept up to this size in all.
const maxEditedSize = 16 << 20

// storeContents stores the given blobs, skipping those that the repository does not have or that exceed maxEditedSize.
func (c *capture) storeContents(ctx context.Context, ids []string) (source.GitPack, error) {
	if len(ids) == 0 {
		return source.GitPack{}, nil
	}
	out, err := c.git(ctx, lines(ids), "cat-file", "--batch-check")
	if err != nil {
		return source.GitPack{}, ctx.Err() // a partial clone may refuse to look
	}
	var small []string
	room := int64(maxEditedSize)
	for line := range strings.Lines(out) {
		var id, kind string
		var size int64
		if _, err := fmt.Sscan(line, &id, &kind, &size); err == nil && size <= room {
			small, room = append(small, id), room-size
		}
	}
	return c.cachedPack(lines(small), func() (source.GitPack, error) { return c.storePack(ctx, lines(small), c.blobs) })
}

var errTooLarge = errors.New("a part of the git history is over the size limit for a stored file")

// storePack stores the objects that a list names. An empty list gives the zero GitPack.
func (r repository) storePack(ctx context.Context, objects string, blobs source.Blobs) (source.GitPack, error) {
	if objects == "" {
		return source.GitPack{}, nil
	}
	scratch, err := os.MkdirTemp("", "terrace-git-")
	if err != nil {
		return source.GitPack{}, err
	}
	defer os.RemoveAll(scratch)
	// Git would make its temporary file among the user's objects.
	elsewhere, err := git.ScratchObjects(ctx, r.top, scratch)
	if err != nil {
		return source.GitPack{}, err
	}
	r.env = append(slices.Clip(r.env), elsewhere, "GIT_CONFIG_PARAMETERS='pack.packSizeLimit=0'")
	base := filepath.Join(scratch, "pack")
	name, err := r.git(ctx, objects, "pack-objects", "--quiet", "--threads=1", "--delta-base-offset", "--index-version=2", base)
	if err != nil {
		return source.GitPack{}, err
	}
	base += "-" + strings.TrimSpace(name)
	if info, err := os.Stat(base + ".pack"); err == nil && info.Size() > source.MaxFileSize {
		return source.GitPack{}, errTooLarge
	}
	var pack source.GitPack
	for ending, into := range map[string]*source.Hash{".pack": &pack.Pack, ".idx": &pack.Index} {
		content, err := os.ReadFile(base + ending)
		if err == nil {
			*into, err = blobs.PutBlob(content)
		}
		if err != nil {
			return source.GitPack{}, err
		}
		pack.Size += int64(len(content))
	}
	return pack, nil
}

// cachedPack returns the pack that was made earlier from the same objects of this clone, if it is still stored.
// Otherwise it calls store. Packing is slow, and git does not always produce the same bytes.
func (c *capture) cachedPack(objects string, store func() (source.GitPack, error)) (source.GitPack, error) {
	if c.cache == "" {
		return store()
	}
	cacheFile := filepath.Join(c.cache, string(source.HashOf([]byte(c.shared+"\n"+lines(c.Shallow)+"\n"+objects))))
	var pack source.GitPack
	if text, err := os.ReadFile(cacheFile); err == nil && json.Unmarshal(text, &pack) == nil {
		hasPack, _ := c.blobs.HasBlob(pack.Pack) // an error will show when it is stored again
		hasIndex, _ := c.blobs.HasBlob(pack.Index)
		if hasPack && hasIndex {
			return pack, nil
		}
	}
	pack, err := store()
	if err != nil {
		return pack, err
	}
	text, err := json.Marshal(pack)
	if err == nil && os.MkdirAll(c.cache, 0o700) == nil {
		_ = os.WriteFile(cacheFile, text, 0o600) // a missing or truncated cache file only costs time
	}
	return pack, err
}
