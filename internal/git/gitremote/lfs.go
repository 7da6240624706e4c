package gitremote

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/git/lfspointer"
)

// LFSClient has git-lfs download objects into one repository. Close it after use.
type LFSClient struct {
	tree   *clone
	remote string
}

// UserLFSClient works in the user's own repository at top, to use its settings and credentials.
// Git objects that it creates go into the folder scratch, not into that repository.
func UserLFSClient(ctx context.Context, top, remote, url, scratch string) (*LFSClient, error) {
	objects, err := git.ScratchObjects(ctx, top, scratch)
	if err != nil {
		return nil, err
	}
	c := &client{repo: Repo{URL: PublicURL(url), Dir: scratch}, env: []string{objects}}
	return &LFSClient{&clone{c, top}, remote}, nil
}

// IsolatedLFSClient works in a new, empty repository in the folder scratch, so no setting of an untrusted repository applies.
func IsolatedLFSClient(ctx context.Context, origin string, credentials []Credential, scratch string) (*LFSClient, error) {
	c, err := Repo{URL: PublicURL(origin), Dir: scratch, Credentials: credentials}.client()
	if err != nil {
		return nil, err
	}
	// Without the path, a credential for a part of a host would not be found.
	c.settings = []string{"credential.useHttpPath=true"}
	t := &clone{c, filepath.Join(scratch, "repository")}
	err = os.Mkdir(t.dir, 0o700)
	if err == nil {
		err = t.gitAll(ctx, []string{"init", "--quiet"}, []string{"config", "remote.origin.url", origin})
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return &LFSClient{t, "origin"}, nil
}

// Dir returns the top of the repository that the objects are downloaded into.
func (c *LFSClient) Dir() string { return c.tree.dir }

// Close removes the client's key files.
func (c *LFSClient) Close() { c.tree.close() }

// Fetch downloads the objects of some pointers. git-lfs fetches every object that a commit refers to, so Fetch first
// makes a commit that contains only these pointers.
func (c *LFSClient) Fetch(ctx context.Context, files []lfspointer.Pointer) error {
	t := c.tree
	var pointers []string
	for i, f := range files {
		name := filepath.Join(t.repo.Dir, fmt.Sprint("pointer-", i))
		if err := os.WriteFile(name, []byte(f.String()), 0o600); err != nil {
			return git.WriteError(err)
		}
		pointers = append(pointers, name+"\n")
	}
	ids, err := t.withInput(strings.Join(pointers, "")).git(ctx, "hash-object", "-w", "--no-filters", "--stdin-paths")
	if err != nil {
		return err
	}
	var entries strings.Builder
	for i, id := range strings.Fields(ids) {
		fmt.Fprintf(&entries, "100644 blob %s\t%d\n", id, i)
	}
	tree, err := t.withInput(entries.String()).git(ctx, "mktree")
	if err != nil {
		return err
	}
	const nobody = "Terrace <terrace> 0 +0000"
	commit, err := t.withInput("tree "+tree+"\nauthor "+nobody+"\ncommitter "+nobody+"\n\n").git(ctx, "hash-object", "-w", "-t", "commit", "--stdin")
	if err != nil {
		return err
	}
	t.settings = append(t.settings, "lfs.fetchRecentAlways=false")
	_, err = t.git(ctx, "lfs", "fetch", "--include=", "--exclude=", c.remote, commit)
	return err
}
