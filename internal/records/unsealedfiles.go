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

// withholdWrittenFiles removes from an unencrypted record the content of those files, written by an apply, that may be
// private. A file may be private if git ignores it or only its owner may read it. All of them may be if they could have
// been made from a private file or an ephemeral value.
//
// A file whose content is in the state anyway, as with local_file, stays. The others keep their names, so that the
// store which has their content does not delete it.
func (rc *Client) withholdWrittenFiles(rec *store.UnitRecord, src *load.Source) error {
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
	ignored, gitErr := rc.ignoredAmong(rec.Files, src.Tree)
	all := ephemeral || len(private.ignored)+len(private.ephemeral) > 0 || gitErr != nil
	mayShare := func(f written.File) bool {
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
		if !mayShare(f) {
			rec.Files[i] = f.Withheld()
		} else if private.covers(f.Path) {
			rec.Files[i].Over = "" // a record includes the content of every hash that it holds
		}
	}
	return nil
}

// holdsContent reports whether a state has a file's content as a string, plain or in base64.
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
