package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/fspath"
)

// Gap says why the commit behind something is not known.
type Gap string

// The reasons. Each has a run.AuthorNote, which is what users see.
const (
	NoGit       Gap = "not in a git repository"
	Uncommitted Gap = "not committed"
	Shallow     Gap = "older than this shallow clone"
)

// Revision is a commit, or the reason that it is not known.
type Revision struct {
	ID, Author, Subject string
	Date                time.Time // the author's
	Gap                 Gap
}

// Blamed says which commit wrote each line of a file.
type Blamed struct {
	hunks []hunk // the newest commit's first
	gap   Gap    // for the whole file
}

type hunk struct {
	first, last int
	revision    *Revision
}

// Blame finds the commit behind each line of a file on disk. It follows renames and ignores changes to whitespace.
func Blame(ctx context.Context, file string) (Blamed, error) {
	dir, name := filepath.Split(fspath.Real(file))
	out, err := Run(ctx, dir, "blame", "--incremental", "-w", "--no-textconv", "--no-root", "--encoding=UTF-8", "--", name)
	switch {
	case err == nil:
	case outsideGit(err):
		return Blamed{gap: NoGit}, nil
	case strings.Contains(err.Error(), "no such path"), strings.Contains(err.Error(), "no such ref"):
		return Blamed{gap: Uncommitted}, nil
	default:
		return Blamed{}, err
	}
	blamed, roots := parseBlame(out)
	if len(roots) == 0 {
		return blamed, nil
	}
	shallow, err := ShallowCommits(ctx, dir)
	for _, r := range roots {
		if slices.Contains(shallow, r.ID) {
			*r = Revision{Gap: Shallow}
		}
	}
	return blamed, err
}

func outsideGit(err error) bool {
	return errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "not a git repository")
}

// parseBlame reads the output of git blame --incremental. roots are the commits that have no parent.
func parseBlame(out string) (b Blamed, roots []*Revision) {
	seen := map[string]*Revision{}
	var at *Revision
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch numbers := strings.Fields(value); {
		case at == nil && len(numbers) == 3:
			if seen[key] == nil {
				seen[key] = &Revision{ID: key}
			}
			at = seen[key]
			first, _ := strconv.Atoi(numbers[1])
			count, _ := strconv.Atoi(numbers[2])
			b.hunks = append(b.hunks, hunk{first, first + count - 1, at})
		case at == nil:
		case key == "author":
			at.Author = value
		case key == "author-time":
			at.Date = UnixTime(value)
		case key == "summary":
			at.Subject = value
		case key == "boundary":
			roots = append(roots, at)
		case key == "filename":
			at = nil
		}
	}
	for id, r := range seen {
		if strings.Trim(id, "0") == "" {
			*r = Revision{Gap: Uncommitted}
		}
	}
	return b, roots
}

// UnixTime parses a time that git printed as seconds since 1970.
func UnixTime(text string) time.Time {
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return time.Unix(seconds, 0).UTC()
}

// Newest returns the newest commit among some lines.
func (b Blamed) Newest(first, last int) Revision {
	for _, h := range b.hunks {
		if h.first <= last && first <= h.last {
			return *h.revision
		}
	}
	if b.gap == "" {
		return Revision{Gap: Uncommitted}
	}
	return Revision{Gap: b.gap}
}

// ShallowCommits lists the commits whose parents a shallow clone lacks.
func ShallowCommits(ctx context.Context, dir string) ([]string, error) {
	out, err := Run(ctx, dir, "rev-parse", "--git-path", "shallow")
	if err != nil {
		return nil, err
	}
	file := strings.TrimSpace(out)
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// Tracked reports whether git tracks a file on disk.
func Tracked(ctx context.Context, file string) (bool, error) {
	dir, name := filepath.Split(fspath.Real(file))
	out, err := Run(ctx, dir, "ls-files", "--cached", "--", name)
	if err != nil && outsideGit(err) {
		return false, nil
	}
	return out != "", err
}
