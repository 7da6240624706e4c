package workdir

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
)

var previewReference = regexp.MustCompile(`module\.` + previewCall + `([\w-]+)(?:\.value|\.var\.[\w-]+)?|var\.` + previewKnown + `([\w-]+)(?:\[\d+\])?`)

// Locate moves an engine's diagnostic, whose file is absolute or relative to Module, to the user's own file and line.
func (d *Dir) Locate(found diag.Diagnostic) diag.Diagnostic {
	if d.layout == nil {
		return found
	}
	found.Summary, found.Detail = d.locateText(found.Summary), d.locateText(found.Detail)
	p := d.pathOf(found.File)
	switch key, downloaded := d.downloadedFile(p); {
	case found.File == "":
		found.Pos = d.layout.Unit.Pos
	case downloaded != "":
		found.Detail = strings.TrimSpace(found.Detail + "\n\nThis is in module " + strconv.Quote(key) + ", at " +
			diag.Pos{File: downloaded, Line: found.Line}.String() + ".")
		found.Pos = d.layout.callPos(key)
	case isLocal(p):
		found.Pos = d.layout.origin(p, found.Line)
	}
	// For a bad value, one engine points at where it was set and the other at the variable's block.
	if engine.IsInvalidValue(found) {
		for name, in := range d.layout.Unit.Inputs {
			if d.layout.Unit.Module.Variables[name].Pos == found.Pos {
				return found.At(firstPos(in.Origin.Pos, found.Pos))
			}
		}
	}
	return found
}

// pathOf returns the path of a file that the engine names. It is not local if the file is outside the tree.
func (d *Dir) pathOf(file string) string {
	if filepath.Base(file) == engine.ValuesName {
		return engine.ValuesName
	}
	if !filepath.IsAbs(file) {
		return path.Join(d.manifest.Module, filepath.ToSlash(file))
	}
	p := relative(d.abs("."), file)
	if tree, err := filepath.EvalSymlinks(d.abs(".")); err == nil && !isLocal(p) {
		return relative(tree, file)
	}
	return p
}

// downloadedFile splits the path of a file in a module that init downloaded. It returns "" for any other.
func (d *Dir) downloadedFile(p string) (key, file string) {
	if rest, ok := strings.CutPrefix(p, path.Join(d.manifest.Module, modulesCache)+"/"); ok {
		key, file, _ = strings.Cut(rest, "/")
	}
	return key, file
}

func (d *Dir) locateText(text string) string {
	text = engine.ReplaceCitations(text, func(file string, line int) string {
		p := d.pathOf(file)
		_, present := d.layout.items[p]
		_, isGenerated := d.layout.origins[p]
		if !isGenerated && (!present || line == 0 && d.layout.copies[p] == "") {
			return ""
		}
		return cmp.Or(d.layout.origin(p, line).String(), "the unit's settings")
	})
	text = strings.ReplaceAll(text, d.Abs(".")+string(filepath.Separator), "")
	return previewReference.ReplaceAllString(text, "var.$1$2")
}

// origin returns the place in the user's files that a line of the tree stands for.
func (l *layout) origin(p string, line int) diag.Pos {
	p = cmp.Or(l.copies[p], p)
	origins, isGenerated := l.origins[p]
	switch {
	case isGenerated && line > 0 && line <= len(origins):
		return firstPos(origins[line-1], l.Unit.Pos)
	case isGenerated, isEngines(p) && l.over[p] == "":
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
