package source

import (
	"context"
	"strings"
)

// Earlier returns the last few committed versions of a file, newest first. Outside git there are none.
func Earlier(ctx context.Context, dir, name string) []string {
	commits, err := git(ctx, dir, "log", "-n", "10", "--format=%H", "--", name)
	if err != nil {
		return nil
	}
	var versions []string
	for commit := range strings.FieldsSeq(commits) {
		if text, err := git(ctx, dir, "cat-file", "blob", commit+":./"+name); err == nil {
			versions = append(versions, text)
		}
	}
	return versions
}
