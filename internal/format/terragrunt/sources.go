package terragrunt

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// Sources are the modules that a repository's Terragrunt files name. Nothing is evaluated: a computed source, or a URL that
// may be this repository's, matches every folder that fits its literal parts.
type Sources []reference

type reference struct {
	folders *regexp.Regexp // by their paths from the snapshot's root
	pos     diag.Pos
	// stackDir is set if a stack file names it, so that it is the template of a unit. It is that file's folder, which the
	// reference never matches: a stack often has the path of its source in another repository.
	stackDir string
	// vague means that it is written as one path, whose start is computed.
	vague bool
}

// FindSources reads the units of a tree and the files that they may include, except those for which skip is true.
func FindSources(tree *source.Tree, skip func(name string) bool) Sources {
	if !slices.ContainsFunc(tree.Snapshot.Files, func(f source.File) bool { return MakesUnit(f.Path) }) {
		return nil
	}
	var files []string
	for _, f := range tree.Snapshot.Files {
		if path.Ext(strings.TrimSuffix(f.Path, ".json")) == ".hcl" && !strings.HasPrefix(path.Base(f.Path), ".") && !skip(tree.Name(f.Path)) {
			files = append(files, tree.Name(f.Path))
		}
	}
	if !slices.ContainsFunc(files, MakesUnit) {
		return nil
	}
	var sources Sources
	for _, file := range files {
		attrs, locals := sourceAttributes(tree, file)
		for _, attr := range attrs {
			r := reference{pos: diag.Pos{File: file, Line: attr.Range.Start.Line}}
			if path.Base(file) == filenames.TerragruntStack {
				r.stackDir = tree.Resolve(path.Dir(file))
			}
			sketches := (&sketcher{locals: locals}).sketch(attr.Expr)
			for _, text := range sketches {
				r.folders, r.vague = foldersOf(tree, file, text), len(sketches) == 1 && strings.HasPrefix(text, anything)
				if r.folders != nil {
					sources = append(sources, r)
				}
			}
		}
	}
	return sources
}

// Naming returns the first place that names a folder, given by its path from the snapshot's root.
func (s Sources) Naming(folder string) (diag.Pos, bool) {
	i := slices.IndexFunc(s, func(r reference) bool { return folder != r.stackDir && r.folders.MatchString(folder) })
	if i < 0 {
		return diag.Pos{}, false
	}
	return s[i].pos, true
}

// Templates returns the sources that stack files name. It evaluates the vague ones where it can, since "${local.catalog}/db"
// would otherwise match every unit called db.
func (s Sources) Templates(tree *source.Tree) (templates Sources) {
	byFile := map[string]map[int]string{}
	for _, r := range s {
		if r.stackDir == "" {
			continue
		}
		if r.vague && byFile[r.pos.File] == nil {
			byFile[r.pos.File] = evaluatedSources(tree, r.pos.File)
		}
		if text, known := byFile[r.pos.File][r.pos.Line]; known && r.vague {
			r.folders = foldersOf(tree, r.pos.File, text)
		}
		if r.folders != nil {
			templates = append(templates, r)
		}
	}
	return templates
}

// evaluatedSources returns, by line, the sources of a stack file that are remote or lead to a folder. Each is a sketch.
func evaluatedSources(tree *source.Tree, file string) map[int]string {
	own := tree.From(path.Dir(file))
	s, byLine := bareSession(own), map[int]string{}
	in := s.inquire(&layout{dir: ".", tree: own}, member{dir: ".", file: path.Base(file)})
	in.run(nil)
	for _, b := range slices.Concat(in.result.Config.All("unit"), in.result.Config.All("stack")) {
		written, at := b.Text("source"), b.At("source")
		from, err := s.find(own, written, "", ".")
		switch {
		case written == "" || err != nil || at.File != in.request.File:
		case remoteAddress.MatchString(written):
			byLine[at.Line] = written
		case own.IsDir(from.module()):
			byLine[at.Line] = topDir + "/" + own.Resolve(from.module())
		}
	}
	return byLine
}

// SourceError refuses the folder of a module that units take as their source.
func SourceError(at diag.Pos) diag.Diagnostic {
	return diag.Errorf("Terragrunt uses this folder as a source",
		"Its state and inputs belong to the units, so a plan here would create everything again. Run Terrace in a unit's folder.\n"+
			`If the folder is also deployed by itself, add to its terrace.hcl: stacks { include = ["."] }`).At(at)
}

var sourceBlocks = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"}, {Type: "locals"}, {Type: "unit", LabelNames: []string{"name"}}, {Type: "stack", LabelNames: []string{"name"}},
}}

// sourceAttributes returns a file's terraform.source, and the locals whose names suggest that another file builds its source
// from them. It also returns all the locals.
func sourceAttributes(tree *source.Tree, name string) (found []*hcl.Attribute, locals hcl.Attributes) {
	file, _ := module.ParseFile(tree, name)
	if file == nil {
		return nil, nil
	}
	locals = hcl.Attributes{}
	content, _, _ := file.Body.PartialContent(sourceBlocks)
	for _, b := range content.Blocks {
		attrs, _ := b.Body.JustAttributes() // hooks and other blocks are of no interest
		if b.Type == "locals" {
			maps.Copy(locals, attrs)
		}
		for key, attr := range attrs {
			if key == "source" || b.Type == "locals" && strings.Contains(key, "source") && !strings.Contains(key, "resource") {
				found = append(found, attr)
			}
		}
	}
	slices.SortFunc(found, func(a, b *hcl.Attribute) int { return a.Range.Start.Byte - b.Range.Start.Byte })
	return found, locals
}

// A URL names a repository before the double slash, and a folder of it after.
var remoteRoot = regexp.MustCompile(`^(?:[a-z0-9]+::)?(?:[a-z]+://|[\w.-]+@|[\w-]+\.[\w.-]+/).*?(?://|$)`)

// foldersOf turns the sketch of a source into a pattern for folders. It returns nil if the sketch identifies no folder.
func foldersOf(tree *source.Tree, file, text string) *regexp.Regexp {
	text, _, _ = strings.Cut(strings.ReplaceAll(text, `\`, "/"), "?")
	pattern := func(start, folder string) *regexp.Regexp {
		compiled, _ := regexp.Compile(start + strings.ReplaceAll(regexp.QuoteMeta(folder), anything, ".*") + "$") // nil for bytes that are no text
		return compiled
	}
	if strings.HasPrefix(text, "tfr:") { // a registry
		return nil
	}
	if below, ok := strings.CutPrefix(text, topDir); ok {
		return pattern("^", path.Clean("./"+below))
	}
	if root := remoteRoot.FindString(text); root != "" {
		if text == root {
			return nil
		}
		return pattern("^", path.Clean("./"+text[len(root):]))
	}
	if exact := path.Join(path.Dir(file), text); MakesUnit(file) && !strings.Contains(text, anything) && tree.IsDir(exact) {
		return pattern("^", tree.Resolve(exact))
	}
	// The start of the path is unknown. That is also so in an included file, whose paths are relative to each unit.
	tail := path.Clean("/" + strings.TrimLeft(text, anything))[1:]
	if strings.Trim(tail, anything+"/") == "" {
		return nil
	}
	return pattern("(^|/)", tail)
}
