// Package gitcopy makes git commands work in a private copy of a snapshot.
//
// Capture stores what git knows about the snapshot's commit. Write builds a repository from that, which has no link to
// the user's own. If a command needs data that was left out, git fails instead of giving a wrong answer.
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

// state is everything about a repository that is not a git object. It is a stored format: only add to it.
type state struct {
	SHA256 bool   `json:"sha256,omitempty"` // the repository's hash is not SHA-1
	Commit string `json:"commit,omitempty"` // "" before the first
	Branch string `json:"branch,omitempty"` // a full ref; "" if HEAD is detached
	Refs   []ref  `json:"refs,omitempty"`
	// Shallow are the commits at which the user's own clone ends.
	Shallow []string `json:"shallow,omitempty"`
	// Cut are the commits that Trim left out although it kept one of their children.
	Cut      []string  `json:"cut,omitempty"`
	Settings []setting `json:"settings,omitempty"`
	// Excludes has the ignore patterns that come from outside .gitignore files.
	Excludes string `json:"excludes,omitempty"`

	// These are the files that differ from the index, by path from the top.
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

// git runs a command with the given standard input. It ignores replace refs, so it sees commits as they were made.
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
			"Run git fsck to check the repository.\ngit %s: %s", args[0], bytes.TrimSpace(stderr.Bytes()))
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
