package gitcopy

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/source"
)

// Options adjust what Capture stores.
type Options struct {
	// Cache is a folder that remembers which parts of a history are stored already. It may be "".
	Cache string
	// Checkout is set for a server's cached clone, whose own HEAD and branches do not describe the run.
	Checkout *Checkout
}

// Checkout is the commit that a server runs. In the copy, git answers as it would in a new clone of that commit.
type Checkout struct {
	Commit string
	Branch string // "" for a pull request
}

// Capture stores the git data of each working tree in a snapshot that was just taken of the stack in dir.
func Capture(ctx context.Context, dir string, snap *source.Snapshot, blobs source.Blobs, o Options) ([]source.GitData, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, nil //nolint:nilerr // the snapshot was taken as if there were no repository
	}
	root := snap.TakenAt(dir)
	held, folders := map[string]bool{}, map[string]bool{}
	for _, f := range snap.Files {
		held[f.Path] = true
		for p := path.Dir(f.Path); !folders[p]; p = path.Dir(p) {
			folders[p] = true
		}
	}
	var all []source.GitData
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		c := capture{repository: repository{top: filepath.Join(root, folder)}, blobs: blobs, cache: o.Cache}
		if _, err := os.Lstat(filepath.Join(c.top, ".git")); err != nil {
			continue
		}
		if folder == "." {
			c.checkout = o.Checkout
		}
		data, err := c.all(ctx, func(name string) bool { return held[path.Join(folder, name)] })
		if errors.Is(err, errNoRepository) {
			continue
		}
		if err != nil {
			return nil, err
		}
		data.Dir = folder
		all = append(all, data)
	}
	return all, nil
}

var errNoRepository = errors.New("git does not take this folder for the top of a working tree")

// capture reads one working tree.
type capture struct {
	repository
	state
	blobs    source.Blobs
	cache    string
	checkout *Checkout
	shared   string // the git folder that all its working trees share
}

func (c *capture) all(ctx context.Context, held func(name string) bool) (data source.GitData, err error) {
	c.env = []string{"GIT_GRAFT_FILE=" + os.DevNull, "GIT_CEILING_DIRECTORIES=" + filepath.Dir(c.top)}
	if err := c.readHead(ctx); err != nil {
		return data, err
	}
	if err := errors.Join(c.readSettings(ctx), c.readRefs(ctx)); err != nil {
		return data, err
	}
	var edited []string
	if c.checkout == nil {
		c.readExcludes(ctx)
		edited, err = c.readChanges(ctx, held)
		if err != nil {
			return data, err
		}
	}
	data.Index, err = c.storeIndex(ctx)
	if err != nil {
		return data, err
	}
	data.History, err = c.storeHistory(ctx)
	if err != nil {
		return data, err
	}
	data.Edited, err = c.storeContents(ctx, edited)
	if err != nil {
		return data, err
	}
	data.State, err = c.store(c.blobs)
	return data, err
}

func (c *capture) readHead(ctx context.Context) error {
	out, err := c.git(ctx, "", "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return errors.Join(errNoRepository, ctx.Err())
	}
	format, shared, _ := strings.Cut(strings.TrimSuffix(out, "\n"), "\n")
	c.SHA256, c.shared = format == "sha256", shared
	shallow, _ := os.ReadFile(filepath.Join(shared, "shallow")) // most clones have none
	c.Shallow = strings.Fields(string(shallow))

	head := "HEAD"
	switch {
	case c.checkout == nil:
		branch, _ := c.git(ctx, "", "symbolic-ref", "--quiet", "HEAD") // it fails if HEAD is detached
		c.Branch = strings.TrimSpace(branch)
	case c.checkout.Branch != "":
		head, c.Branch = c.checkout.Commit, "refs/heads/"+c.checkout.Branch
	default:
		head = c.checkout.Commit
	}
	out, err = c.git(ctx, "", "log", "-1", "--ignore-missing", "--no-show-signature", "--format=%H %h", head, "--")
	commit, short, hasCommit := strings.Cut(strings.TrimSpace(out), " ")
	if hasCommit {
		// The length of a short hash depends on the number of objects, and the copy has fewer. So fix the length.
		c.Commit, c.Settings = commit, []setting{{"core.abbrev", strconv.Itoa(len(short))}}
	}
	return err
}

// safeSettings matches the settings that are copied. They affect git's output, but run no program and contain no
// credential.
const safeSettings = `^(remote\..+\.(url|pushurl|fetch)|branch\..+\.(remote|merge)|submodule\..+\.(url|active)|url\..+\.insteadof|user\.(name|email)|` +
	`core\.(autocrlf|eol|filemode|ignorecase|quotepath|symlinks)|log\.(date|mailmap)|status\.showuntrackedfiles)$`

func (c *capture) readSettings(ctx context.Context) error {
	out, _ := c.git(ctx, "", "config", "--local", "--includes", "-z", "--get-regexp", safeSettings) // it fails if none matches
	branch := "branch." + strings.TrimPrefix(c.Branch, "refs/heads/") + "."
	for _, record := range records(out) {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		if base, isRewrite := strings.CutSuffix(key, ".insteadof"); isRewrite {
			key = "url." + gitremote.PublicURL(strings.TrimPrefix(base, "url.")) + ".insteadOf"
		}
		if !strings.HasPrefix(key, "branch.") || strings.HasPrefix(key, branch) {
			c.Settings = append(c.Settings, setting{key, gitremote.PublicURL(value)})
		}
	}
	if c.checkout != nil {
		c.Settings = append(c.Settings, setting{"remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"})
	}
	if c.checkout != nil && c.Branch != "" {
		c.Settings = append(c.Settings, setting{branch + "remote", "origin"}, setting{branch + "merge", c.Branch})
	}
	return ctx.Err()
}

// readRefs records every tag, the current branch and its upstream, each remote's default branch, and the other branches
// that point at the commit. The remaining refs may be private, and would change the stored data with every fetch.
func (c *capture) readRefs(ctx context.Context) error {
	out, err := c.git(ctx, "", "for-each-ref", "--format=%(refname) %(objectname) %(symref) %(upstream) %(objecttype) %(*objecttype)",
		"refs/heads", "refs/remotes", "refs/tags")
	var all []ref
	wanted := map[string]bool{}
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		r, upstream, kinds := ref{fields[0], fields[1], fields[2]}, fields[3], fields[4:]
		all = append(all, r)
		switch {
		case slices.Contains(kinds, "blob") || slices.Contains(kinds, "tree"):
		case r.Name == c.Branch:
			wanted[r.Name], wanted[upstream] = true, true
		case strings.HasPrefix(r.Name, "refs/tags/") || r.ID == c.Commit || r.Target != "":
			wanted[r.Name], wanted[r.Target] = true, true
		}
	}
	c.Refs = slices.DeleteFunc(all, func(r ref) bool { return !wanted[r.Name] || r.Name == c.Branch })
	if c.Branch != "" && c.Commit != "" {
		c.Refs = append(c.Refs, ref{Name: c.Branch, ID: c.Commit})
	}
	if c.Branch != "" && c.checkout != nil {
		c.Refs = append(c.Refs, ref{Name: "refs/remotes/origin/" + c.checkout.Branch, ID: c.Commit})
	}
	return err
}

// readExcludes records the user's global ignore patterns, then those in .git/info/exclude, which take precedence.
func (c *capture) readExcludes(ctx context.Context) {
	out, _ := c.git(ctx, "", "config", "--type=path", "--get", "core.excludesFile") // it fails if that is not set
	own := strings.TrimSpace(out)
	switch home, config := os.Getenv("HOME"), os.Getenv("XDG_CONFIG_HOME"); {
	case own != "" && !filepath.IsAbs(own):
		own = filepath.Join(c.top, own)
	case own == "" && config != "":
		own = filepath.Join(config, "git", "ignore")
	case own == "":
		own = filepath.Join(home, ".config", "git", "ignore")
	}
	for _, file := range []string{own, filepath.Join(c.shared, "info", "exclude")} {
		patterns, _ := os.ReadFile(file) // neither need exist
		c.Excludes += string(patterns) + "\n"
	}
}

// readChanges notes what is not committed. It returns the objects that git needs to show those changes.
func (c *capture) readChanges(ctx context.Context, held func(name string) bool) (objects []string, err error) {
	out, err := c.git(ctx, "", "status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
	for _, record := range records(out) {
		switch record[0] {
		case '?':
			// A repository inside this one is listed as a folder.
			if name := record[2:]; held(name) || strings.HasSuffix(name, "/") {
				c.Untracked = append(c.Untracked, name)
			}
		case '1': // 1 XY submodule mode mode mode committed staged path
			fields := strings.SplitN(record, " ", 9)
			if fields[1] == ".A" {
				c.Intended = append(c.Intended, fields[8])
			}
			if fields[1][1] != '.' {
				c.Edited = append(c.Edited, fields[8])
			}
			if fields[2][0] == 'N' {
				objects = append(objects, fields[6:8]...)
			}
		}
	}
	slices.Sort(objects)
	return slices.DeleteFunc(slices.Compact(objects), func(id string) bool { return strings.Trim(id, "0") == "" }), err
}

// storeIndex stores the tracked files, as git ls-files --stage -z prints them.
func (c *capture) storeIndex(ctx context.Context) (source.Hash, error) {
	if c.checkout == nil {
		out, err := c.git(ctx, "", "ls-files", "--stage", "-z")
		if err != nil {
			return "", err
		}
		return c.blobs.PutBlob([]byte(out))
	}
	// The clone's own index may be that of a pull request's merge.
	out, err := c.git(ctx, "", "ls-tree", "-r", "-z", c.Commit)
	if err != nil {
		return "", err
	}
	var index strings.Builder
	for _, record := range records(out) {
		about, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(about) // mode, type, ID
		index.WriteString(fields[0] + " " + fields[2] + " 0\t" + name + "\x00")
	}
	return c.blobs.PutBlob([]byte(index.String()))
}
