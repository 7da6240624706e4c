package jinja

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/nikolalohinski/gonja/v2/loaders"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

const maxTemplateSize = 4 << 20

// loader finds templates beside the first one, and then in the stack's folder.
//
// The library's errors have a line but no file. So each file gets line numbers of its own,
// by way of a leading comment with as many lines as all the files before it.
type loader struct {
	tree    *source.Tree
	dir     string
	texts   map[string]string
	starts  []diag.Pos // each file, with the number of lines before it
	lines   int
	refusal error
}

func (l *loader) Inherit(string) (loaders.Loader, error) { return l, nil }

func (l *loader) Resolve(name string) (string, error) {
	_, err := l.find(name)
	return name, err
}

func (l *loader) find(name string) (string, error) {
	outside := path.IsAbs(name)
	for _, candidate := range []string{path.Join(l.dir, name), path.Clean(name)} {
		outside = outside || !l.inside(candidate)
		if outside {
			l.refusal = fmt.Errorf("%q is outside the stack's folder, where a template cannot read", name)
			return "", l.refusal
		}
		if _, found := l.tree.File(candidate); found {
			return candidate, nil
		}
		if strings.HasPrefix(path.Clean(name), "../") {
			break // it makes sense only from the template's folder
		}
	}
	return "", fmt.Errorf("there is no template %q in the stack's folder", name)
}

// inside reports whether a name stays in the stack's folder, also after following links.
func (l *loader) inside(name string) bool {
	home, target := l.tree.Resolve("."), l.tree.Resolve(name)
	return fs.ValidPath(name) && target != "" && (home == "." || strings.HasPrefix(target+"/", home+"/"))
}

func (l *loader) Read(name string) (io.Reader, error) {
	name, err := l.find(name)
	if err != nil {
		return nil, err
	}
	if _, known := l.texts[name]; !known {
		if f, _ := l.tree.File(name); f.Size > maxTemplateSize {
			return nil, fmt.Errorf("%s is larger than %d MiB", name, maxTemplateSize>>20)
		}
		raw, err := l.tree.ReadValidText(name)
		if err != nil {
			return nil, err
		}
		text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
		l.texts[name] = "{# " + strings.Repeat("\n", l.lines) + " #}" + text
		l.starts = append(l.starts, diag.Pos{File: name, Line: l.lines})
		l.lines += strings.Count(text, "\n") + 1
	}
	return strings.NewReader(l.texts[name]), nil
}

// place turns one of the library's line numbers into the user's.
func (l *loader) place(line int) (pos diag.Pos) {
	for _, start := range l.starts {
		if line > start.Line {
			pos = diag.Pos{File: start.File, Line: line - start.Line}
		}
	}
	return pos
}
