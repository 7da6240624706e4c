package hcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// stamped puts a line with a checksum before a file's text. By that, a later import tells its own file from one that a person has edited.
func stamped(text []byte) []byte {
	return fmt.Appendf(nil, "# Written by terrace hcp import, which updates it until you edit it (%.12s).\n\n%s", source.HashOf(text), text)
}

var deploymentLine = regexp.MustCompile(`(?m)^deployment ".*$`)

// mayReplace reports whether a file is as an import wrote it, and has no deployment that the new text lacks.
func mayReplace(old, text []byte) bool {
	_, body, _ := bytes.Cut(old, []byte("\n\n"))
	dropped := func(line []byte) bool { return !bytes.Contains(text, line) }
	return bytes.Equal(stamped(body), old) && !slices.ContainsFunc(deploymentLine.FindAll(old, -1), dropped)
}

// checkout is a git working tree of the user's.
type checkout struct {
	dir, branch string
	remotes     []string
}

// findCheckouts looks in some folders, and two levels below them.
func findCheckouts(ctx context.Context, dirs []string) (all []checkout, _ error) {
	for _, dir := range dirs {
		var found []string
		for _, pattern := range []string{".git", "*/.git", "*/*/.git"} {
			matches, _ := fs.Glob(os.DirFS(dir), pattern) // it fails only for a bad pattern
			found = append(found, matches...)
		}
		if len(found) == 0 {
			return nil, diag.Errorf("No git checkout in "+dir, "Give --checkout the top folder of a checkout, or a folder that holds several.")
		}
		for _, name := range found {
			top := filepath.Dir(filepath.Join(dir, name))
			all = append(all, checkout{top, git.BranchAt(ctx, top), slices.Collect(maps.Values(git.Remotes(ctx, top)))})
		}
	}
	return all, nil
}

// takes reports whether a stack's files belong in a checkout. It may be on any branch, such as one for a pull request,
// unless the repository's stacks follow several.
func (im *importer) takes(c checkout, k *target) bool {
	if k.repo == "" || !slices.ContainsFunc(c.remotes, func(remote string) bool { return forge.SameRepo(remote, k.repo) }) {
		return false
	}
	return c.branch == k.branch || !slices.ContainsFunc(im.working(), func(other *target) bool {
		return repoKey(other.repo) == repoKey(k.repo) && other.branch != k.branch
	})
}

// cliFolder, below Options.Dir, has a folder for each CLI-driven stack.
const cliFolder = "cli-driven"

// ownFolder returns the folder below Options.Dir that stands for the top of a stack's repository.
func ownFolder(k *target) string {
	if k.repo == "" {
		return filepath.Join(cliFolder, k.name)
	}
	address := repoKey(k.repo)
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	var names []string
	for name := range strings.SplitSeq(address, "/") {
		names = append(names, url.QueryEscape(strings.Trim(name, ".")))
	}
	return filepath.Join(filepath.Join(names...), url.QueryEscape(cmp.Or(k.branch, "HEAD")))
}

// writeFiles writes each stack's files into the import's own folder, and into the checkouts of its repository.
func (im *importer) writeFiles(checkouts []checkout) {
	done := map[string]bool{}
	for _, k := range im.working() {
		k.files = im.render(k)
		tops := []string{filepath.Join(im.Dir, ownFolder(k))}
		for _, c := range checkouts {
			if im.takes(c, k) {
				tops = append(tops, c.dir)
			}
		}
		for i, top := range tops {
			for _, name := range slices.Sorted(maps.Keys(k.files)) {
				f := File{Path: filepath.Join(top, name), Stack: k.name, InCheckout: i > 0}
				if done[f.Path] {
					continue
				}
				var err error
				f.Status, err = im.writeFile(top, filepath.FromSlash(name), k.files[name])
				if err != nil {
					im.result.Errors = append(im.result.Errors, diag.Errorf("Cannot write "+f.Path, "%v.", err))
					continue
				}
				im.result.Files, done[f.Path] = append(im.result.Files, f), true
			}
		}
	}
}

// writeFile writes a file below a folder, unless that would lose what someone else has written.
func (im *importer) writeFile(top, name string, text []byte) (FileStatus, error) {
	old, err := os.ReadFile(filepath.Join(top, name))
	old = bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")) // as git may have checked it out
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case bytes.Equal(old, text):
		return FileUnchanged, nil
	case !mayReplace(old, text):
		return FileKept, nil
	}
	if im.DryRun {
		return FileWritten, nil
	}
	if err := os.MkdirAll(top, 0o755); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(top) // so that no link in a checkout leads elsewhere
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	// Half a file would look edited to the next import.
	partial := name + ".terrace-partial"
	if err := root.WriteFile(partial, text, 0o644); err != nil {
		return "", err
	}
	return FileWritten, root.Rename(partial, name)
}
