// Package gitcopy makes git work in a private copy of a snapshot. Capture stores what git knows of the snapshot's commit,
// and Write makes a repository of that, which has no tie to the user's. Where something is left out, git fails.
package gitcopy

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// state is the stored form of all that is in no object. Fields are only added.
type state struct {
	SHA256 bool   `json:"sha256,omitempty"` // the repository's hash is not SHA-1
	Commit string `json:"commit,omitempty"` // "" before the first
	Branch string `json:"branch,omitempty"` // a full ref; "" if HEAD is detached
	Refs   []ref  `json:"refs,omitempty"`
	// Shallow are the commits at which the user's own clone ends.
	Shallow []string `json:"shallow,omitempty"`
	// Cut are commits that Trim has left out, although it has kept a child.
	Cut      []string  `json:"cut,omitempty"`
	Settings []setting `json:"settings,omitempty"`
	// Excludes has the ignore patterns that are in no .gitignore.
	Excludes string `json:"excludes,omitempty"`

	// These are paths from the top, of files that are not as the index has them.
	Edited    []string `json:"edited,omitempty"`
	Intended  []string `json:"intended,omitempty"` // by git add --intent-to-add
	Untracked []string `json:"untracked,omitempty"`
}

type ref struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Target string `json:"target,omitempty"` // of a symbolic ref
}

type setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func loadState(blobs source.Blobs, h source.Hash) (s state, err error) {
	content, err := blobs.Blob(h)
	if err == nil {
		err = json.Unmarshal(content, &s)
	}
	return s, err
}

func (s state) store(blobs source.Blobs) (source.Hash, error) {
	content, err := json.Marshal(s)
	if err != nil {
		return "", err
	}
	return blobs.PutBlob(content)
}

// repository runs git in a working tree.
type repository struct {
	top string
	env []string
}

// git sees commits as they were made, whatever replaces them in this clone.
func (r repository) git(ctx context.Context, input string, args ...string) (string, error) {
	options := []string{"--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=false"}
	cmd := git.Command(ctx, r.top, append(options, args...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = append(cmd.Env, r.env...), strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil && stderr.Len() > 0 {
		return "", diag.Errorf("Git cannot read the repository", "A module may ask git about its commit, so Terrace reads the history. "+
			"See what git fsck says.\ngit %s: %s", args[0], bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// records splits what git prints with -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
}

func lines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}
