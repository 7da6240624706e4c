package git

import (
	"context"
	"errors"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
)

// manyNames is the number of names from which it is safer to list the whole index than to pass them as arguments.
const manyNames = 100

// Staged returns the entry in git's index for each of the names, which are relative to dir. Untracked names have none.
func Staged(ctx context.Context, dir string, names []string) (map[string]string, error) {
	staged := map[string]string{}
	if len(names) == 0 {
		return staged, nil
	}
	top, err := Top(ctx, dir)
	if top == "" {
		return staged, err
	}
	paths := pathsOf(top, dir, names)
	if len(paths) == 0 {
		return staged, nil
	}
	args := []string{"ls-files", "-z", "--stage", "--"}
	if len(paths) < manyNames {
		args = slices.AppendSeq(args, maps.Keys(paths))
	}
	lines, err := List(ctx, top, args...)
	for _, line := range lines {
		blob, p, _ := strings.Cut(line, "\t")
		if name, asked := paths[p]; asked {
			staged[name] = blob
		}
	}
	return staged, err
}

// Ignores returns the names that git would ignore, whether or not they exist. The names are relative to dir.
func Ignores(ctx context.Context, dir string, names []string) (ignored []string, err error) {
	top, err := Top(ctx, dir)
	if top == "" {
		return nil, err
	}
	paths := pathsOf(top, dir, names)
	input := strings.NewReader(strings.Join(slices.Collect(maps.Keys(paths)), "\x00"))
	out, err := RunWithInput(ctx, top, input, "--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.ExitCode() == 1 { // it ignores none of them
		return nil, nil
	}
	for p := range strings.SplitSeq(strings.TrimSuffix(out, "\x00"), "\x00") {
		ignored = append(ignored, paths[p])
	}
	return ignored, err
}

// pathsOf takes names relative to dir, and maps each one's path from top back to the name. It drops names that are
// outside the repository.
func pathsOf(top, dir string, names []string) map[string]string {
	paths := make(map[string]string, len(names))
	for _, name := range names {
		if p := path.Join(fspath.Relative(top, dir), name); filepath.IsLocal(p) {
			paths[p] = name
		}
	}
	return paths
}
