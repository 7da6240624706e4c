package workdir

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/fspath"
)

var previewReference = regexp.MustCompile(`module\.` + previewCall + `([\w-]+)(?:\.value|\.var\.[\w-]+)?|var\.` + previewKnown + `([\w-]+)(?:\[\d+\])?`)

var stateReference = regexp.MustCompile(`module\.` + stateCall + `([\w-]+)`)

var outputsReference = regexp.MustCompile(`module\.` + outputsCall + `([\w-]+)`)

// Locate moves an engine's diagnostic, whose file is absolute or relative to Module, to the user's own file and line.
func (d *Dir) Locate(found diag.Diagnostic) diag.Diagnostic {
	if d.layout == nil {
		return found
	}
	return locator{d.tree, d.layout}.locate(found)
}

// locator translates a position in the tree, which may be in a generated file, to one in the user's own files.
type locator struct {
	tree   treeCopy
	layout *layout
}

func (l locator) locate(found diag.Diagnostic) diag.Diagnostic {
	found.Summary, found.Detail = l.locateText(found.Summary), l.locateText(found.Detail)
	p := l.pathOf(found.File)
	key, downloaded := l.downloadedFile(p)
	switch {
	case found.File == "":
		found.Pos = l.layout.Unit.Pos
	case downloaded != "":
		found.Detail = strings.TrimSpace(found.Detail + "\n\nThis is in module " + strconv.Quote(key) + ", at " +
			diag.Pos{File: downloaded, Line: found.Line}.String() + ".")
		found.Pos = l.layout.callPos(key)
	case isLocal(p):
		found.Pos = l.layout.origin(p, found.Line)
	}
	// For a bad value, one engine points at where it was set and the other at the variable's block.
	if engine.IsInvalidValue(found) {
		for name, in := range l.layout.Unit.Inputs {
			if l.layout.Unit.Module.Variables[name].Pos == found.Pos {
				return found.At(firstPos(in.Origin.Pos, found.Pos))
			}
		}
	}
	return found
}

// pathOf returns the path of a file that the engine names. It is not local if the file is outside the tree.
func (l locator) pathOf(file string) string {
	if filepath.Base(file) == engine.ValuesName {
		return engine.ValuesName
	}
	if !filepath.IsAbs(file) {
		return path.Join(l.layout.module, filepath.ToSlash(file))
	}
	p := fspath.Relative(l.tree.abs("."), file)
	if tree, err := filepath.EvalSymlinks(l.tree.abs(".")); err == nil && !isLocal(p) {
		return fspath.Relative(tree, file)
	}
	return p
}

// downloadedFile splits the path of a file in a module that init downloaded. It returns "" for any other.
func (l locator) downloadedFile(p string) (key, file string) {
	if rest, ok := strings.CutPrefix(p, path.Join(l.layout.module, modulesCache)+"/"); ok {
		key, file, _ = strings.Cut(rest, "/")
	}
	return key, file
}

func (l locator) locateText(text string) string {
	text = engine.ReplaceCitations(text, func(file string, line int) string {
		p := l.pathOf(file)
		_, present := l.layout.items[p]
		_, isGenerated := l.layout.origins[p]
		if !isGenerated && (!present || line == 0 && l.layout.copies[p] == "") {
			return ""
		}
		return cmp.Or(l.layout.origin(p, line).String(), "the unit's settings")
	})
	text = strings.ReplaceAll(text, l.tree.abs(l.layout.stackDir())+string(filepath.Separator), "")
	text = stateReference.ReplaceAllString(text, "data."+remoteState+".$1")
	text = outputsReference.ReplaceAllString(text, "data."+tfeOutputs+".$1")
	return previewReference.ReplaceAllString(text, "var.$1$2")
}

// origin returns the place in the user's files that a line of the tree stands for.
func (l *layout) origin(p string, line int) diag.Pos {
	p = cmp.Or(l.copies[p], p)
	origins, isGenerated := l.origins[p]
	if assembled := l.Unit.Tree; assembled != nil && len(origins) == 0 && l.over[p] != "" {
		return assembled.Origin(diag.Pos{File: l.name(p), Line: line})
	}
	switch {
	case isGenerated && line > 0 && line <= len(origins):
		return firstPos(origins[line-1], l.Unit.Pos)
	case isGenerated, isEngineFile(p) && l.over[p] == "":
		return l.Unit.Pos
	case path.Dir(p) == l.module: // by the name that the stack knows, which may lead through a link
		return diag.Pos{File: path.Join(l.Unit.Module.Dir, path.Base(p)), Line: line}
	}
	return diag.Pos{File: l.name(p), Line: line}
}

// callPos returns the module block that leads to the module with this key, such as "network.subnets".
func (l *layout) callPos(key string) diag.Pos {
	for _, call := range l.Unit.Module.Calls {
		if key == call.Name || strings.HasPrefix(key, call.Name+".") {
			return firstPos(call.Pos, l.Unit.Pos)
		}
	}
	return l.Unit.Pos
}

func (l locator) placeOf(dir string, f *config, r hcl.Range, found diag.Diagnostic) diag.Diagnostic {
	return l.locate(found.At(diag.Pos{File: path.Join(dir, f.name), Line: r.Start.Line}))
}
