package source

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/fspath"
)

// Reach lists the places in a repository where a change could alter a stack's plan. Its paths are absolute.
type Reach struct {
	Top      string // the top of the repository
	StackDir string
	// Everything means that a change anywhere in the repository could. The lists are then incomplete.
	Everything bool
	Files      []string // the files that the stack may read
	Sought     []string // where it looks for a file or a folder, whether or not one is there
	Globs      []Glob   // where it looks for files by a pattern
}

// Glob stands for the entries below a folder that match a pattern.
type Glob struct{ Dir, Pattern string }

// ReachOf finds the reach of the stack in dir, which must be in a repository.
func ReachOf(ctx context.Context, dir string, o Options) (*Reach, error) {
	o.Confine = true
	sel, repo, err := selectionAt(ctx, dir, o)
	if err != nil {
		return nil, err
	}
	if repo == nil {
		return nil, errors.New(dir + " is not in a git repository")
	}
	return sel.reach(repo.top)
}

// ReachInCheckout is ReachOf for the files of an earlier commit that were written to the folder top.
// It does not run git, and it skips broken links. Both paths must be absolute and free of links.
func ReachInCheckout(ctx context.Context, top, stackDir string, o Options) (*Reach, error) {
	o.Confine = true
	o.Unfinished = true
	sel := newSelection(ctx, stackDir, top, o)
	sel.allTracked = true
	return sel.reach(top)
}

func (s *selection) reach(top string) (*Reach, error) {
	answer := s.selectInputs()
	s.picks() // also selects the targets of links
	if s.err != nil {
		return nil, s.err
	}
	return &Reach{
		Top:        top,
		StackDir:   s.stackDir,
		Everything: answer.Unbounded || s.stackDir == top,
		Files:      slices.Collect(maps.Keys(s.files)),
		Sought:     slices.Collect(maps.Keys(s.sought)),
		Globs:      slices.Collect(maps.Keys(s.globbed)),
	}, nil
}

// HasFileIn reports whether the stack may read a file in a folder, or below it.
func (r *Reach) HasFileIn(dir string) bool {
	return slices.ContainsFunc(r.Files, func(p string) bool { return fspath.Within(dir, p) })
}
