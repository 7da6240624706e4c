package workdir

import (
	"bytes"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A release's tag counts as a pin, as a commit does. A branch of any name, or a tag such as v1, is meant to move.
var (
	exactVersion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*=?\s*v?\d+\.\d+\.\d+[-+\w.]*\s*$`) })
	releaseName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+\.\d+\.\d+(?:-[\w.]+)?$`) })
	commitName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{7,64}$`) })
)

// fullCommitName is the length of a SHA-1 in hex digits.
const fullCommitName = 40

// isPinned reports whether a module's source always gives the same code. If that cannot be determined, it reports false.
func (d *Dir) isPinned(address string, installed []listed) bool {
	pkg := packageOf(address)
	_, query, _ := strings.Cut(pkg, "?")
	args, _ := url.ParseQuery(query) // a malformed query pins nothing
	ref, rev := args.Get("ref"), args.Get("rev")
	switch {
	case ref != "":
		// Only the first call of a package gets the clone. The others get its files.
		return slices.ContainsFunc(installed, func(m listed) bool {
			return packageOf(m.Source) == pkg && d.tree.clonePins(path.Join(d.manifest.Module, modulesCache, m.Key, ".git"), ref)
		})
	case rev != "":
		return len(rev) == fullCommitName && commitName().MatchString(rev)
	}
	return args.Has("checksum") || args.Has("digest") || strings.HasPrefix(pkg, "oci://") && releaseName().MatchString(args.Get("tag"))
}

// packageOf returns a source without the folder that follows "//".
func packageOf(address string) string {
	address, query, _ := strings.Cut(address, "?")
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, rest = "", address
	}
	rest, _, _ = strings.Cut(rest, "//")
	return scheme + "://" + rest + "?" + query
}

func (t treeCopy) clonePins(gitDir, ref string) (pinned bool) {
	err := t.withRoot(func(tree *os.Root) error {
		clone, err := fs.Sub(tree.FS(), gitDir)
		pinned = err == nil && refPins(clone, ref)
		return err
	})
	return err == nil && pinned
}

// refPins reports whether a clone took ref as a commit or a release's tag, and knows no branch of that name.
// It reads git's files, since git must not run on the settings of a download.
func refPins(clone fs.FS, ref string) bool {
	head, err := fs.ReadFile(clone, "HEAD")
	if err != nil {
		return false
	}
	packed, err := fs.ReadFile(clone, "packed-refs")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	has := func(name string) bool {
		info, err := fs.Stat(clone, name)
		return err == nil && !info.IsDir() || bytes.Contains(packed, []byte(" "+name+"\n"))
	}
	commit := string(bytes.TrimSpace(head))
	switch {
	case !commitName().MatchString(commit) || has("refs/heads/"+ref) || has("refs/remotes/origin/"+ref):
		return false
	case has("refs/tags/"+ref) || has("refs/tags/"+strings.TrimPrefix(strings.TrimPrefix(ref, "refs/"), "tags/")):
		return releaseName().MatchString(ref)
	default:
		return commitName().MatchString(ref) && strings.HasPrefix(commit, ref)
	}
}
