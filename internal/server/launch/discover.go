package launch

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Layout is the stacks that one commit has at or below a repository's folder. Its folders are named from the top of the git repository.
type Layout struct {
	Commit  string
	Stacks  []format.Found
	LeftOut []format.LeftOut
	// Problem says why the stacks are not known. The lists are then empty.
	Problem diag.List
}

// discover finds the stacks in a checkout, as --recursive does. The error is one that is not the commit's fault.
func (l *Launcher) discover(ctx context.Context, c catalog.Connection, members []catalog.Member, top, commit string) (Layout, error) {
	failed := func(err error) (Layout, error) {
		if ctx.Err() != nil || !ForUser(err) {
			return Layout{}, cmp.Or(ctx.Err(), err)
		}
		return Layout{Commit: commit, Problem: diag.From(err)}, nil
	}
	dir, err := stackDir(top, c.Path)
	if err != nil {
		return failed(err)
	}
	tree, ignored, err := source.Survey(ctx, dir, source.Options{Confine: true})
	if err != nil {
		return failed(err)
	}
	tree = module.For(tree, l.config.Engine)
	stacks, left, problems := format.Discover(tree, ignored)
	files, err := source.Project(ctx, dir, source.Options{Confine: true, Environ: l.config.Env})
	if err != nil {
		return failed(err)
	}
	stacks, filtered, refused := format.WithoutFiltered(files, stacks)
	problems = append(problems, refused...)
	stacks, excluded := format.WithoutExcluded(stacks, stack.CommandApply, func(dir string) *stack.Stack {
		if !format.IsTerragrunt(files.From(dir)) {
			return nil
		}
		if src, err := load.Read(files.From(dir)); err == nil {
			return src.Stack
		}
		return nil
	})
	left = slices.Concat(left, filtered, excluded)
	// A terrace.hcl with errors may have lost its stacks block, which decides both what is a stack and what is not.
	checkSettings := func(dir string) {
		_, diags := config.Read(tree.From(dir))
		problems = append(problems, within(dir, diags)...)
	}
	for i, s := range stacks {
		checkSettings(s.Dir)
		stacks[i].Dir = path.Join(c.Path, s.Dir)
	}
	for i, folder := range left {
		left[i].Dir = path.Join(c.Path, folder.Dir)
		if slices.ContainsFunc(members, func(m catalog.Member) bool { return m.Path == left[i].Dir && m.Vanished == nil }) {
			checkSettings(folder.Dir)
		}
	}
	if problems.HasErrors() {
		return failed(within(c.Path, problems.Only(diag.Error)).Unique())
	}
	return Layout{Commit: commit, Stacks: stacks, LeftOut: left}, nil
}

// within returns diagnostics of a folder with their files named from outside it.
func within(dir string, diags diag.List) diag.List {
	diags = slices.Clone(diags)
	for i, d := range diags {
		if d.File != "" {
			diags[i].File = path.Join(dir, d.File)
		}
	}
	return diags
}

// stackIn returns the stack in a folder, and whether there is one.
func (lay Layout) stackIn(folder string) (format.Found, bool) {
	i := slices.IndexFunc(lay.Stacks, func(s format.Found) bool { return s.Dir == folder })
	if i < 0 {
		return format.Found{}, false
	}
	return lay.Stacks[i], true
}

// whyLeftOut returns the reason that a list gives for a folder, or "".
func whyLeftOut(list []format.LeftOut, folder string) string {
	for _, l := range list {
		if l.Dir == folder {
			return l.Reason
		}
	}
	return ""
}

// whyGone says why the commit does not have a member, or returns "" if it has.
// A person may connect a folder that discovery leaves out, so such a stack is gone only once its files are.
func (lay Layout) whyGone(m catalog.Member, top string) string {
	if _, found := lay.stackIn(m.Path); found {
		return ""
	}
	if (!m.Folder.Automatic || len(lay.Problem) > 0) && hasStack(top, m.Path) {
		return ""
	}
	if reason := whyLeftOut(lay.LeftOut, m.Path); reason != "" {
		return "the folder " + m.Path + " is left out: " + reason
	}
	return "the folder " + m.Path + " is gone"
}

// hasStack reports whether a folder of a checkout has the files of a stack.
func hasStack(top, folder string) bool {
	dir, err := stackDir(top, folder)
	return err == nil && format.Check(dir) == nil
}
