package install

import (
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/stack"
)

// finder serves one call, and asks each program for its version at most once.
type finder struct {
	Options
	versions map[string]string // by path; "" for a program that does not run
	problems []string
}

func newFinder(o Options) *finder {
	return &finder{Options: o.withDefaults(), versions: map[string]string{}}
}

func (f *finder) installed(ctx context.Context, name stack.EngineName) iter.Seq[Binary] {
	return f.working(ctx, name, append(f.onPath(name), f.cached(name)...))
}

// working yields the programs that report a version. It is lazy, since the first one usually does.
func (f *finder) working(ctx context.Context, name stack.EngineName, paths []string) iter.Seq[Binary] {
	return func(yield func(Binary) bool) {
		for _, path := range paths {
			v, asked := f.versions[path]
			if !asked {
				var err error
				v, err = f.versionOf(ctx, name, path)
				if err != nil && ctx.Err() == nil {
					f.problems = append(f.problems, fmt.Sprintf("%s was skipped: %v", path, err))
					f.Notify(f.problems[len(f.problems)-1])
				}
				f.versions[path] = v
			}
			if v != "" && !yield(Binary{Name: name, Version: v, Path: path}) {
				return
			}
		}
	}
}

func (f *finder) onPath(name stack.EngineName) []string {
	var (
		paths []string
		seen  []os.FileInfo
	)
	for _, dir := range filepath.SplitList(f.getenv("PATH")) {
		if !filepath.IsAbs(dir) { // it would let a repository supply the engine
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, string(name)))
		if err != nil {
			continue
		}
		info, err := os.Stat(path)
		if err == nil && !slices.ContainsFunc(seen, func(s os.FileInfo) bool { return os.SameFile(s, info) }) {
			paths, seen = append(paths, path), append(seen, info)
		}
	}
	return paths
}

// cached returns the downloaded programs, newest first.
func (f *finder) cached(name stack.EngineName) []string {
	if f.Cache == "" {
		return nil
	}
	entries, _ := os.ReadDir(f.cacheDir(name))
	var versions []*version.Version
	for _, entry := range entries {
		if v, err := version.NewSemver(entry.Name()); err == nil && entry.IsDir() {
			versions = append(versions, v)
		}
	}
	slices.SortFunc(versions, func(a, b *version.Version) int { return b.Compare(a) })
	paths := make([]string, len(versions))
	for i, v := range versions {
		paths[i] = filepath.Join(f.cacheDir(name), v.Original(), programFile(name))
	}
	return paths
}

// cacheDir is the folder with one subfolder per version. It names the platform, since containers share caches with hosts.
func (f *finder) cacheDir(name stack.EngineName) string {
	return filepath.Join(f.Cache, "engines", runtime.GOOS+"_"+runtime.GOARCH, string(name))
}

func programFile(name stack.EngineName) string {
	if runtime.GOOS == "windows" {
		return string(name) + ".exe"
	}
	return string(name)
}
