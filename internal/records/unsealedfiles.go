package records

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// dropWritten leaves out of an unsealed record the written files that may be private: those that git ignores or that
// only their owner may read, and all of them if they may have been made from a private file or an ephemeral value.
// One whose content is in the state, as a local_file's is, can stay. The others keep their names,
// so that the store which has them goes on keeping them.
func (rc *Client) dropWritten(rec *store.UnitRecord, src *load.Source) error {
	if len(rec.Files) == 0 {
		return nil
	}
	current, err := rc.store.CurrentState(rec.Unit)
	var state []byte
	if err == nil && !current.Stub {
		state, err = rc.store.Blob(current.Content)
	}
	if err != nil {
		return err
	}
	private := rc.privacyOf(src)
	ephemeral := slices.ContainsFunc(slices.Collect(maps.Values(src.Stack.Variables)), func(v stack.Variable) bool { return v.Ephemeral })
	ignored, unsure := rc.ignoredAmong(rec.Files, src.Tree)
	all := ephemeral || len(private.ignored)+len(private.ephemeral) > 0 || unsure != nil
	mayTravel := func(f written.File) bool {
		if source.InGitDir(f.Path) && path.Base(f.Path) == "config" { // a clone's URL may hold a token
			return false
		}
		if f.Hash == "" || f.Carried && current.Stub || !all && !ignored[f.Path] && f.Mode()&0o044 != 0 {
			return true
		}
		content, missing := rc.store.Blob(f.Hash)
		return missing == nil && holdsContent(state, content)
	}
	rec.Files = slices.Clone(rec.Files)
	for i, f := range rec.Files {
		if !mayTravel(f) {
			rec.Files[i] = f.Withheld()
		} else if private.covers(f.Path) {
			rec.Files[i].Over = "" // the content behind that hash would travel with it
		}
	}
	return nil
}

// noteDelivered adds the files that applies have put into the user's tree. Nothing is made from one that no code reads.
func (v *privacy) noteDelivered(src *load.Source) {
	delivered := src.Tree.Snapshot.Delivered
	if len(delivered) == 0 {
		return
	}
	v.delivered, v.added = map[string]bool{}, map[string]bool{}
	reads := src.Tree.StackReads(src.Stack.Watch, nil)
	for _, d := range delivered {
		v.delivered[d.Path], v.added[d.Path] = true, d.Base == nil
		if reads.Reads(d.Path) {
			v.ignored[d.Path] = true
		} else {
			delete(v.ignored, d.Path)
		}
	}
}

func holdsContent(state, content []byte) bool {
	quoted, _ := json.Marshal(string(content))
	return bytes.Contains(state, quoted) || bytes.Contains(state, []byte(`"`+base64.StdEncoding.EncodeToString(content)+`"`))
}

// ignoredAmong returns the paths of the written files that the user's checkout has git ignore.
func (rc *Client) ignoredAmong(files []written.File, tree *source.Tree) (map[string]bool, error) {
	ignored := map[string]bool{}
	if !rc.opts.Checkout {
		return ignored, nil
	}
	var names []string
	for _, f := range files {
		names = append(names, tree.Name(f.Path))
	}
	names, err := git.Ignores(context.Background(), rc.opts.Dir, names)
	for _, name := range names {
		ignored[tree.Rooted(name)] = true
	}
	return ignored, err
}
