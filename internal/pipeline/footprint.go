package pipeline

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// footprint is the part of a snapshot that some folders may read.
type footprint struct {
	files map[string]source.File // by name, links followed
	// open means that a path is computed, absolute, or climbs to a whole parent, so that there may be more.
	open bool
	// readsVariableFiles means that some configuration names one, besides the engine loading it.
	readsVariableFiles bool
}

var (
	climbingPath = regexp.MustCompile(`\.\.(?:/\.\.)*(?:/[^"'\s$*]*|["$])`)
	fileCall     = regexp.MustCompile(`\b(?:file(?:base64)?(?:md5|sha\d+|set|exists)?|templatefile)\s*\(\s*("\$\{path\.(?:module|root)\}|path\.(?:module|root)\b|"[^/~$"])?`)
	pathCall     = regexp.MustCompile(`\b(?:dirname|pathexpand)\s*\(|=\s*"(?:/(?:home|tmp|etc|var|opt|mnt|srv|root|Users)|~)/`)
)

// footprintOf follows whatever the configuration below some folders reaches with "../": modules, templates and data.
func footprintOf(tree *source.Tree, roots ...string) (footprint, error) {
	fp := footprint{files: map[string]source.File{}}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		names := []string{queue[0]}
		if tree.IsDir(queue[0]) {
			names = tree.Walk(queue[0])
		}
		for _, name := range names {
			f, exists := tree.File(name)
			if _, seen := fp.files[name]; !exists || seen {
				continue
			}
			fp.files[name] = f
			if !source.IsConfig(name) && !slices.Contains([]string{".hcl", ".yaml", ".json", ".tftpl", ".tpl"}, path.Ext(name)) {
				continue
			}
			raw, err := tree.ReadText(name)
			if err != nil {
				return fp, err
			}
			text := string(raw)
			for _, reached := range climbingPath.FindAllString(text, -1) {
				if reached = strings.TrimRight(reached, `"$`); strings.Trim(reached, "./") == "" {
					fp.open = true
					continue
				}
				// A path is relative to its file or to the root module. What follows it may be computed.
				for _, from := range append([]string{path.Dir(name), path.Dir(tree.Name(f.Path))}, roots...) {
					queue = append(queue, withPrefix(tree, path.Join(from, reached))...)
				}
			}
			if source.IsConfig(name) {
				computed := slices.ContainsFunc(fileCall.FindAllStringSubmatch(text, -1), func(m []string) bool { return m[1] == "" })
				fp.open = fp.open || computed || pathCall.MatchString(text)
				fp.readsVariableFiles = fp.readsVariableFiles || strings.Contains(text, ".tfvars")
			}
		}
	}
	return fp, nil
}

// withPrefix returns a name if it exists, and otherwise the names in its folder that start as it does.
func withPrefix(tree *source.Tree, name string) []string {
	if _, exists := tree.File(name); exists || tree.IsDir(name) {
		return []string{name}
	}
	var names []string
	for _, e := range tree.ReadDir(path.Dir(name)) {
		if strings.HasPrefix(e.Name, path.Base(name)) {
			names = append(names, path.Join(path.Dir(name), e.Name))
		}
	}
	return names
}
