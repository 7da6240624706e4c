package lfs

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git/lfspointer"
)

// Download is a remote module's package as the engine has downloaded it.
type Download struct {
	Dir     string   // absolute
	Name    string   // for the user, such as module.vpc
	Modules []string // the absolute folders in it that are run
}

// Fill replaces the pointers in downloaded packages with their contents. If an object cannot be fetched, that is an
// error for a pointer in the folder of a module that is run. Any other such pointer is deleted.
func (l Resolver) Fill(ctx context.Context, downloads []Download) error {
	byTop := map[string][]pointerFile{}
	for _, d := range downloads {
		if err := d.findPointers(byTop); err != nil {
			return err
		}
	}
	// When a package is called twice, the engine copies it without its dot files, so the copy has no .git to fetch
	// from. Its pointers get the content of the matching file in the original.
	filledAt := map[lfspointer.Pointer]string{}
	for _, top := range slices.Backward(slices.Sorted(maps.Keys(byTop))) { // "" comes last
		var files []pointerFile
		for _, f := range byTop[top] {
			content, err := os.ReadFile(filledAt[f.Pointer])
			if top != "" || err != nil {
				files = append(files, f)
			} else if err := os.WriteFile(f.file, content, 0o644); err != nil {
				return err
			}
		}
		for _, f := range files {
			filledAt[f.Pointer] = f.file
		}
		if err := l.fillWorkTree(ctx, top, files); err != nil {
			return err
		}
	}
	return nil
}

func (l Resolver) fillWorkTree(ctx context.Context, top string, files []pointerFile) error {
	files, err := trackedByLFS(ctx, top, files)
	if err != nil {
		return err
	}
	filled := map[string]bool{}
	err = l.get(ctx, lfsSource{top: top, foreign: l.Untrusted}, files, func(f pointerFile, content []byte) error {
		filled[f.file] = true
		return os.WriteFile(f.file, content, 0o644) // the file keeps its mode
	})
	for _, f := range files {
		if err == nil && !filled[f.file] {
			err = os.Remove(f.file)
		}
	}
	return err
}

// findPointers adds a package's pointers to byTop, under the top of their working tree. It does not follow links.
func (d Download) findPointers(byTop map[string][]pointerFile) error {
	return filepath.WalkDir(d.Dir, func(file string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir() && e.Name() == ".git":
			return fs.SkipDir
		case !e.Type().IsRegular():
			return nil
		}
		info, err := e.Info()
		if err != nil || !lfspointer.FitsSize(info.Size()) {
			return err
		}
		content, err := os.ReadFile(file)
		if found, ok := lfspointer.Parse(content); ok {
			needed := slices.ContainsFunc(d.Modules, func(dir string) bool { return fspath.Within(dir, file) })
			top := workTreeAbove(file, d.Dir)
			byTop[top] = append(byTop[top], pointerFile{found, file, d.Name + "/" + fspath.Relative(d.Dir, file), needed})
		}
		return err
	})
}
