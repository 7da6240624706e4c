package relocation

import (
	"context"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// edit is a change to one file. commit is "" if the change is not committed. before is "" for an added file, and after
// is "" for a deleted one.
type edit struct {
	commit, path  string
	before, after source.Hash
}

// edits lists the changes to files that match some patterns, newest first. kinds is for git's --diff-filter.
func (p *Past) edits(ctx context.Context, head, kinds string, patterns []string) ([]edit, error) {
	options := []string{"--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-color", "--diff-filter=" + kinds, head, "--"}
	for _, pattern := range patterns {
		options = append(options, ":(glob)"+pattern)
	}
	pending, err := git.List(ctx, p.Top, slices.Concat([]string{"--no-literal-pathspecs", "diff-index"}, options)...)
	if err != nil {
		return nil, err
	}
	log := []string{"--no-literal-pathspecs", "-c", "log.follow=false", "log", "--root", "--full-history", "--date-order", "--format=%H"}
	committed, err := git.List(ctx, p.Top, slices.Concat(log, options)...)
	return parseEdits(slices.Concat(pending, committed)), err
}

func parseEdits(fields []string) (edits []edit) {
	blob := func(id string) source.Hash {
		if strings.Trim(id, "0") == "" {
			return ""
		}
		return source.Hash(id)
	}
	commit := ""
	for len(fields) > 0 {
		// A change is ":MODE MODE BLOB BLOB STATUS", and then its path.
		words := strings.Fields(fields[0])
		if len(words) != 5 || len(fields) < 2 {
			commit, fields = strings.TrimSpace(fields[0]), fields[1:]
			continue
		}
		edits = append(edits, edit{commit, fields[1], blob(words[2]), blob(words[3])})
		fields = fields[2:]
	}
	return edits
}
