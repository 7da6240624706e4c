package lfs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/git/lfspointer"
	"github.com/terrace/terrace/internal/source"
)

// lfsSource is the working tree that some pointers are in.
type lfsSource struct {
	top string // "" if they are in none
	// foreign means that the .git folder came with an untrusted download. Its settings could run programs, so git must
	// not run there.
	foreign bool
}

// get calls use with the content of each file that is stored locally or can be fetched. It fails if a needed one is
// missing.
func (l Resolver) get(ctx context.Context, from lfsSource, files []pointerFile, use func(pointerFile, []byte) error) error {
	var fetchable []pointerFile
	for _, f := range files {
		switch {
		case from.top != "" && !f.Extended && f.Size <= source.MaxFileSize:
			fetchable = append(fetchable, f)
		case !f.needed:
		case from.top == "":
			return missingObject(f, "It is not in a git repository, so there is no remote to fetch it from. Use a git clone instead of an archive.")
		case f.Extended:
			return missingObject(f, "It needs an LFS extension, which Terrace does not run. Run git lfs pull first, or commit the file without the extension.")
		default:
			return source.TooLarge(f.name, f.Size)
		}
	}
	if len(fetchable) == 0 {
		return nil
	}
	scratch, err := os.MkdirTemp("", "terrace-lfs-")
	if err != nil {
		return git.WriteError(err)
	}
	defer os.RemoveAll(scratch)
	storage := filepath.Join(scratch, "storage")
	if !from.foreign {
		storage, err = lfsStorage(ctx, from.top)
		if err != nil {
			return err
		}
	}
	absent, err := useStored(storage, fetchable, use)
	if err != nil || len(absent) == 0 {
		return err
	}
	for _, f := range absent {
		_ = os.Remove(f.FileIn(storage)) // remove a damaged object, or git-lfs would not fetch it again
	}
	fetched, failure := l.fetch(ctx, from, scratch, absent)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	absent, err = useStored(cmp.Or(fetched, storage), absent, func(f pointerFile, content []byte) error {
		if file := f.FileIn(storage); !from.foreign && !fspath.Exists(file) && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
			_ = os.WriteFile(file, content, 0o600) // only a cache: the object is verified when it is read
		}
		return use(f, content)
	})
	i := slices.IndexFunc(absent, func(f pointerFile) bool { return f.needed })
	if err != nil || i < 0 {
		return err
	}
	return missingObject(absent[i], "%s", l.explain(failure))
}

// useStored calls use for the objects that a storage folder has, and returns the other files.
func useStored(storage string, files []pointerFile, use func(pointerFile, []byte) error) (absent []pointerFile, err error) {
	for _, f := range files {
		content, ok := f.ReadFrom(storage)
		if !ok {
			absent = append(absent, f)
		} else if err := use(f, content); err != nil {
			return nil, err
		}
	}
	return absent, nil
}

// lfsStorage returns the folder in which git-lfs keeps a working tree's objects.
func lfsStorage(ctx context.Context, top string) (string, error) {
	shared, err := git.Run(ctx, top, "rev-parse", "--path-format=absolute", "--git-common-dir")
	dir := cmp.Or(gitSetting(ctx, top, "lfs.storage"), "lfs")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(strings.TrimSuffix(shared, "\n"), dir)
	}
	return dir, err
}

func gitSetting(ctx context.Context, dir string, args ...string) string {
	out, _ := git.Run(ctx, dir, append([]string{"config", "--get"}, args...)...) // it fails if there is none
	return strings.TrimSpace(out)
}

var (
	errNoLFS    = errors.New("git-lfs is not installed")
	errNoOrigin = errors.New("no origin")
)

func (l Resolver) explain(failure error) string {
	switch {
	case errors.Is(failure, errNoLFS) && l.Untrusted:
		return "Ask the server's operator to install git-lfs, and put it on the PATH."
	case errors.Is(failure, errNoLFS):
		return "Install git-lfs, and put it on the PATH."
	case errors.Is(failure, errNoOrigin):
		return "Its repository has no remote that Terrace is allowed to fetch from. Run git lfs pull in a clone that has one."
	}
	detail := "The fetched object has the wrong size or hash."
	if failure != nil {
		detail = strings.TrimSpace(diag.From(failure)[0].Detail)
	}
	detail += "\nCheck that the object was pushed (git lfs push --all origin), and that this machine may read it."
	if l.Untrusted {
		detail += " A server fetches only from the repository's own host, and ignores .lfsconfig."
	}
	return detail
}

// fetch makes git-lfs download some objects. It returns the storage folder that they went into, even if some failed.
func (l Resolver) fetch(ctx context.Context, from lfsSource, scratch string, files []pointerFile) (storage string, err error) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return "", errNoLFS
	}
	open := l.asUser
	if l.Untrusted {
		open = l.asServer
	}
	client, err := open(ctx, from, scratch)
	if err != nil {
		return "", err
	}
	defer client.Close()
	storage, err = lfsStorage(ctx, client.Dir())
	if err != nil {
		return "", err
	}
	var pointers []lfspointer.Pointer
	for _, f := range files {
		pointers = append(pointers, f.Pointer)
	}
	return storage, client.Fetch(ctx, pointers)
}

// asUser returns a client for the user's own repository. It chooses the remote as git-lfs does.
func (Resolver) asUser(ctx context.Context, from lfsSource, scratch string) (*gitremote.LFSClient, error) {
	remotes := git.Remotes(ctx, from.top)
	remote := cmp.Or(gitSetting(ctx, from.top, "branch."+git.BranchAt(ctx, from.top)+".remote"), gitSetting(ctx, from.top, "remote.lfsdefault"))
	if remotes[remote] == "" {
		remote = "origin"
	}
	if len(remotes) == 1 {
		for only := range remotes {
			remote = only
		}
	}
	if remotes[remote] == "" || strings.HasPrefix(remote, "-") {
		return nil, errNoOrigin
	}
	return gitremote.UserLFSClient(ctx, from.top, remote, remotes[remote], scratch)
}

// asServer returns a client that takes nothing from the untrusted repository except the URL of its origin.
func (l Resolver) asServer(ctx context.Context, from lfsSource, scratch string) (*gitremote.LFSClient, error) {
	file, err := git.Run(ctx, scratch, "rev-parse", "--resolve-git-dir", filepath.Join(from.top, ".git"))
	origin := gitSetting(ctx, scratch, "--file", filepath.Join(strings.TrimSuffix(file, "\n"), "config"), "remote.origin.url")
	if err != nil || gitremote.CheckURL(gitremote.PublicURL(origin)) != nil || from.foreign && l.AllowsOrigin != nil && !l.AllowsOrigin(origin) {
		return nil, errNoOrigin
	}
	return gitremote.IsolatedLFSClient(ctx, origin, l.Credentials, scratch)
}
