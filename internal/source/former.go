package source

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// FormerFolder is a folder that once held a stack, holds none now, and may have become the stack's own.
type FormerFolder struct {
	Dir    string // from the top of the repository
	Commit string // the last that has its files
	// Sure means that it left in the same change as the stack's folder came, and no other is as much like it.
	Sure bool
}

var stackPatterns = []string{"**/*.tf", "**/*.tofu", "**/*.tf.json", "**/*.tofu.json", "**/*.tfcomponent.*", "**/*.tfstack.*", "**/massdriver.yaml"}

// Folders count as alike from this share of common lines, as files do for git.
const alikeFrom = 0.5

// Past is the history of a working tree, opened to find out where its stack has been.
type Past struct {
	*WorkTree
	history *History
}

// OpenPast opens the history up to HEAD. It is nil if there is no commit.
func (w *WorkTree) OpenPast(ctx context.Context) (*Past, error) {
	head, err := (&repository{w.Top}).head(ctx)
	if head.ID == "" {
		return nil, err
	}
	objects, err := openObjects(ctx, w.Top)
	if err != nil {
		return nil, err
	}
	return &Past{w, &History{Head: head.ID, objects: objects}}, nil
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
	edits, err := p.edits(ctx, p.history.Head, "AD", stackPatterns)
	if err != nil {
		return nil, err
	}
	left, came := map[string]string{}, map[string]string{} // by folder: the newest deletion, and the oldest addition
	for _, e := range edits {
		dir := path.Dir(e.path)
		if e.before == "" {
			came[dir] = e.commit
		} else if _, seen := left[dir]; !seen {
			left[dir] = e.commit
		}
	}
	maps.DeleteFunc(left, func(dir, _ string) bool { return p.HoldsStack(dir) })
	if len(left) == 0 {
		return nil, nil
	}
	// Each folder found may have come from yet another.
	found := []FormerFolder{{Dir: p.Dir, Sure: true}}
	for i := 0; i < len(found); i++ {
		earlier, err := p.predecessors(found[i], came[found[i].Dir], left)
		if err != nil {
			return nil, err
		}
		for _, f := range earlier {
			delete(left, f.Dir)
		}
		found = append(found, earlier...)
	}
	return found[1:], nil
}

// predecessors picks, among the folders that have left, those that one may have come from in a commit.
func (p *Past) predecessors(of FormerFolder, cameIn string, left map[string]string) ([]FormerFolder, error) {
	first, err := p.linesOf(cameIn, of.Dir)
	if err != nil {
		return nil, err
	}
	var found []FormerFolder
	scores := map[string]float64{}
	for _, dir := range slices.Sorted(maps.Keys(left)) {
		last, err := p.linesOf(p.before(left[dir]), dir)
		if err != nil {
			return nil, err
		}
		score, together := likeness(first, last), left[dir] == cameIn
		if together || score >= alikeFrom {
			found = append(found, FormerFolder{Dir: dir, Commit: p.before(left[dir])})
		}
		if together && score >= alikeFrom {
			scores[dir] = score
		}
	}
	if best, sure := bestMatch(of.Dir, scores); sure {
		return []FormerFolder{{Dir: best, Commit: p.before(cameIn), Sure: of.Sure}}, nil
	}
	return found, nil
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
		return MakesStack(name) || IsAutoLoaded(name) || name == SettingsName || strings.Contains(name, ".tfdeploy.")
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
