// Package lfs replaces Git LFS pointers with the files that they stand for.
package lfs

import (
	"context"
	"fmt"
	"maps"
	"os"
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

// Resolver gets the contents of files that are Git LFS pointers. The zero value uses the user's own git-lfs settings.
type Resolver struct {
	// Untrusted is set on a server, where repositories belong to other people. Objects are then fetched only from the
	// repository's origin, whatever .lfsconfig says.
	Untrusted   bool
	Credentials []gitremote.Credential
	// AllowsOrigin, if set, reports whether objects for an untrusted module download may be fetched from this URL.
	AllowsOrigin func(url string) bool
}

// pointerFile is a pointer in a working tree.
type pointerFile struct {
	lfspointer.Pointer
	file   string // absolute
	name   string // for the user
	needed bool   // the stack may read it
}

// missingObject returns the error for a pointer whose content cannot be fetched.
func missingObject(f pointerFile, format string, args ...any) error {
	return diag.Errorf("Cannot get a file from Git LFS", "%s is only a pointer to object %s, and the stack may read it. %s",
		f.name, f.Object[:12], fmt.Sprintf(format, args...)).At(diag.Pos{File: f.name})
}

// Resolve takes a snapshot that was just made of the stack in dir, and returns a copy in which each pointer that the
// stack may read is replaced by its content. Other pointers are left out, so that nothing can mistake one for the real
// file. It changes no file in the working tree.
func (l Resolver) Resolve(ctx context.Context, dir string, snap *source.Snapshot, blobs source.Blobs, mayRead func(path string) bool) (*source.Snapshot, error) {
	names := source.NewTree(&source.Snapshot{Dir: snap.Dir}, nil)
	byTop, paths := map[string][]pointerFile{}, map[string]string{}
	for _, file := range snap.Files {
		if !file.Pointer {
			continue
		}
		text, err := blobs.Blob(file.Hash)
		if err != nil {
			return nil, err
		}
		f := pointerFile{file: fspath.Real(filepath.Join(snap.TakenAt(dir), file.Path)), name: names.Name(file.Path), needed: mayRead(file.Path)}
		f.Pointer, _ = lfspointer.Parse(text)
		top := workTreeAbove(f.file, "")
		byTop[top], paths[f.name] = append(byTop[top], f), file.Path
	}
	contents := map[string]lfspointer.Pointer{} // by path; the zero pointer for a file to leave out
	for _, top := range slices.Sorted(maps.Keys(byTop)) {
		files, err := trackedByLFS(ctx, top, byTop[top])
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			contents[paths[f.name]] = lfspointer.Pointer{}
		}
		files = slices.DeleteFunc(files, func(f pointerFile) bool { return !f.needed })
		err = l.get(ctx, lfsSource{top: top}, files, func(f pointerFile, content []byte) error {
			contents[paths[f.name]] = f.Pointer
			_, err := blobs.PutBlob(content)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	next := *snap
	next.Files = nil
	for _, f := range snap.Files {
		f.Pointer = false
		if p, isPointer := contents[f.Path]; isPointer {
			f.Hash, f.Size = source.Hash(p.Object), p.Size
		}
		if f.Version() != "" {
			next.Files = append(next.Files, f)
		}
	}
	return &next, nil
}

// workTreeAbove returns the top of the innermost working tree around a file, looking no higher than limit; "" if there is none.
func workTreeAbove(file, limit string) string {
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		if fspath.Exists(filepath.Join(dir, ".git")) {
			return dir
		}
		if dir == limit || filepath.Dir(dir) == dir {
			return ""
		}
	}
}

// trackedByLFS keeps the files that .gitattributes assigns to LFS. The others only look like pointers, such as test
// data, and git would not replace them either. Outside a working tree there are no attributes, so all files are kept.
func trackedByLFS(ctx context.Context, top string, files []pointerFile) ([]pointerFile, error) {
	if top == "" {
		return files, nil
	}
	// Read the attributes through an empty repository, because a server's own clone overrides the filter attribute.
	empty, err := os.MkdirTemp("", "terrace-git-")
	if err != nil {
		return nil, git.WriteError(err)
	}
	defer os.RemoveAll(empty)
	if _, err := git.Run(ctx, empty, "init", "--quiet", "--bare", "--template="); err != nil {
		return files, ctx.Err() // with no git to ask, all count
	}
	var names strings.Builder
	for _, f := range files {
		names.WriteString(fspath.Relative(top, f.file) + "\x00")
	}
	out, err := git.RunWithInput(ctx, top, strings.NewReader(names.String()), "--git-dir="+empty, "--work-tree=.", "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return nil, err
	}
	tracked := map[string]bool{}
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) { // path, attribute, value
		tracked[answer[0]] = len(answer) == 3 && answer[2] == "lfs"
	}
	return slices.DeleteFunc(files, func(f pointerFile) bool { return !tracked[fspath.Relative(top, f.file)] }), nil
}
