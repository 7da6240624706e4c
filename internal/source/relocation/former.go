// Package relocation searches the git history for places where a stack, or its state, used to be.
package relocation

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/githistory"
)

// FormerFolder is a folder whose stack has left it, and may have become this one. Another stack may be there by now.
type FormerFolder struct {
	Dir    string // from the top of the repository
	Commit string // the last that has its files
	// Sure means that it left in the same change as the stack's folder came, and no other is as much like it.
	Sure bool
}

// Folders count as alike from this share of common lines, as files do for git.
const alikeFrom = 0.5

// Past is the history of a working tree, opened to find out where its stack has been.
type Past struct {
	*git.WorkTree
	history *githistory.History
}

// Open opens the history up to HEAD. It is nil if there is no commit.
func Open(ctx context.Context, w *git.WorkTree) (*Past, error) {
	head, err := git.Head(ctx, w.Top)
	if head.ID == "" {
		return nil, err
	}
	history, err := githistory.OpenAt(ctx, w.Top, head.ID)
	if err != nil {
		return nil, err
	}
	return &Past{w, history}, nil
}

// Close ends the git process.
func (p *Past) Close() { p.history.Close() }

// before names the commit that a change was made on.
func (p *Past) before(commit string) string {
	if commit == "" {
		return p.history.Head
	}
	return commit + "^"
}

// FormerFolders lists where the stack may have been moved from. Git's own guess at renames is not used,
// since it pairs single files, and one environment's files are often just like another's.
func (p *Past) FormerFolders(ctx context.Context) ([]FormerFolder, error) {
	edits, err := p.edits(ctx, p.history.Head, "ADM", filenames.MarkerGlobs())
	if err != nil {
		return nil, err
	}
	m := moves{came: map[string]string{}, left: map[string]string{}, touched: map[string][]string{}}
	emptied := map[Version]bool{} // for each deletion that has been looked at
	for _, e := range edits {
		at := Version{e.commit, path.Dir(e.path)}
		if e.before == "" {
			m.came[at.Dir] = e.commit
		} else if !slices.Contains(m.touched[e.commit], at.Dir) {
			m.touched[e.commit] = append(m.touched[e.commit], at.Dir)
		}
		_, known := m.left[at.Dir]
		if _, seen := emptied[at]; known || seen || e.after != "" || at.Dir == p.Dir {
			continue
		}
		emptied[at], err = p.isEmptied(at)
		if err != nil {
			return nil, err
		}
		if emptied[at] {
			m.left[at.Dir] = e.commit
		}
	}
	// Each folder found may have come from yet another.
	found := []FormerFolder{{Dir: p.Dir, Sure: true}}
	for i := 0; i < len(found); i++ {
		earlier, err := p.predecessors(found[i], m)
		if err != nil {
			return nil, err
		}
		for _, f := range earlier {
			if !slices.ContainsFunc(found, func(have FormerFolder) bool { return have.Dir == f.Dir }) {
				found = append(found, f)
			}
		}
	}
	return found[1:], nil
}

// moves is what a history says of its stacks' folders. The commit "" stands for the working tree.
type moves struct {
	came    map[string]string   // by folder, the commit that gave it its first file
	left    map[string]string   // by folder, the newest commit that took its last
	touched map[string][]string // by commit, the folders in which it changed or deleted a file
}

func (p *Past) isEmptied(v Version) (bool, error) {
	if v.Commit == "" {
		return !source.HoldsStack(p.Abs(v.Dir)), nil
	}
	files, err := p.history.Files(v.Commit, []string{v.Dir})
	return !slices.ContainsFunc(files, func(f source.File) bool { return path.Dir(f.Path) == v.Dir && source.MakesStack(f.Path) }), err
}

// predecessors picks the folders that one may have come from.
func (p *Past) predecessors(of FormerFolder, m moves) ([]FormerFolder, error) {
	cameIn := m.came[of.Dir]
	if len(m.left)+len(m.touched[cameIn]) == 0 {
		return nil, nil
	}
	first, err := p.linesOf(cameIn, of.Dir)
	if err != nil {
		return nil, err
	}
	var found []FormerFolder
	scores := map[string]float64{}
	for _, dir := range slices.Sorted(maps.Keys(m.left)) {
		if dir == of.Dir {
			continue
		}
		last, err := p.linesOf(p.before(m.left[dir]), dir)
		if err != nil {
			return nil, err
		}
		score, together := likeness(first, last), m.left[dir] == cameIn
		wentElsewhere := false
		if !together && score >= alikeFrom {
			wentElsewhere, err = p.hasSuccessor(last, m.left[dir], m)
			if err != nil {
				return nil, err
			}
		}
		if together || score >= alikeFrom && !wentElsewhere {
			found = append(found, FormerFolder{Dir: dir, Commit: p.before(m.left[dir])})
		}
		if together && score >= alikeFrom {
			scores[dir] = score
		}
	}
	if best, sure := bestMatch(of.Dir, scores); sure {
		return []FormerFolder{{Dir: best, Commit: p.before(cameIn), Sure: of.Sure}}, nil
	}
	// A folder never stands empty if another stack takes it in the same commit.
	for _, dir := range m.touched[cameIn] {
		before, unread := p.linesOf(p.before(cameIn), dir)
		after, err := p.linesOf(cameIn, dir)
		if err := errors.Join(unread, err); err != nil {
			return nil, err
		}
		if len(after) > 0 && (passed(before, after, first) || passed(headers(before), headers(after), headers(first))) {
			found = append(found, FormerFolder{Dir: dir, Commit: p.before(cameIn)})
		}
	}
	return found, nil
}

// hasSuccessor reports whether a folder with much the same lines came in a commit.
func (p *Past) hasSuccessor(lines map[string]bool, commit string, m moves) (bool, error) {
	for dir, cameIn := range m.came {
		if cameIn != commit {
			continue
		}
		first, err := p.linesOf(commit, dir)
		if err != nil || likeness(first, lines) >= alikeFrom {
			return err == nil, err
		}
	}
	return false, nil
}

// passed reports whether most of a folder's lines have left it, and are most of another's.
func passed(before, after, other map[string]bool) bool {
	return likeness(other, before) >= alikeFrom && likeness(after, before) < alikeFrom
}

// headers returns the lines that name what a stack deploys. Stacks often have all their other lines in common.
func headers(lines map[string]bool) map[string]bool {
	found := map[string]bool{}
	for line := range lines {
		header, _, _ := strings.Cut(line, "{")
		if kind, _, _ := strings.Cut(header, " "); kind == "resource" || kind == "module" || kind == "component" {
			found[header] = true
		}
	}
	return found
}

// bestMatch returns the one folder that is most like dir: by content, and then by how their paths end.
func bestMatch(dir string, scores map[string]float64) (string, bool) {
	best, tied := "", false
	for other, score := range scores {
		ahead := score - scores[best]
		if ahead == 0 {
			ahead = float64(commonEnding(dir, other) - commonEnding(dir, best))
		}
		if ahead > 0 {
			best, tied = other, false
		}
		tied = tied || ahead == 0
	}
	return best, best != "" && !tied
}

func commonEnding(a, b string) (names int) {
	for a != "." && b != "." && path.Base(a) == path.Base(b) {
		a, b = path.Dir(a), path.Dir(b)
		names++
	}
	return names
}

// linesOf returns the lines that define the stack in a folder, at a commit or with none in the working tree.
func (p *Past) linesOf(commit, dir string) (map[string]bool, error) {
	lines := map[string]bool{}
	defines := func(name string) bool {
		return filenames.DefinesStack(name) || source.IsAutoLoaded(name) || name == source.SettingsName
	}
	add := func(text []byte) {
		for line := range bytes.Lines(text) {
			if words := strings.Join(strings.Fields(string(line)), " "); len(words) > len("}),") {
				lines[words] = true
			}
		}
	}
	if commit == "" {
		entries, err := os.ReadDir(p.Abs(dir))
		for _, e := range entries {
			if e.Type().IsRegular() && defines(e.Name()) {
				text, _ := os.ReadFile(p.Abs(path.Join(dir, e.Name()))) // the snapshot reports a file that cannot be read
				add(text)
			}
		}
		return lines, err
	}
	files, err := p.history.Files(commit, []string{dir})
	for _, f := range files {
		if err == nil && f.Hash != "" && defines(path.Base(f.Path)) {
			var text []byte
			text, err = p.history.Blob(f.Hash)
			add(text)
		}
	}
	return lines, err
}

func likeness(a, b map[string]bool) float64 {
	common := 0
	for line := range a {
		if b[line] {
			common++
		}
	}
	return float64(common) / float64(max(len(a), len(b), 1))
}
