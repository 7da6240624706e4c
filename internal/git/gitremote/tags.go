package gitremote

import (
	"context"
	"strings"
)

// Tags returns the commit that each tag names now, by the tag's name. It fetches nothing.
func (r Repo) Tags(ctx context.Context) (map[string]string, error) {
	c, err := r.client()
	if err != nil {
		return nil, err
	}
	defer c.close()
	out, err := c.run(ctx, queryTimeout, c.scratch, "ls-remote", "--tags", "--", r.URL)
	if err != nil {
		return nil, err
	}
	tags := map[string]string{}
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name, isTag := strings.CutPrefix(ref, "refs/tags/")
		name, peeled := strings.CutSuffix(name, "^{}") // the commit of an annotated tag
		if isTag && (peeled || tags[name] == "") {
			tags[name] = id
		}
	}
	return tags, nil
}

// ValidTagPrefix reports whether the name of a tag may have this text before a version.
func ValidTagPrefix(prefix string) bool { return wellFormedRef(prefix + "1.0.0") }
