package funcs

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/terrace/terrace/internal/source"
)

// files implements the file functions. To them, the snapshot is the whole file system, and its root is "/". tree is a
// function so that a child process fetches the snapshot only when it is needed.
type files struct{ tree func() *source.Tree }

func (f files) functions() table {
	t := table{
		"file":       textFunc(f.text, "path"),
		"filebase64": f.encoder(base64.StdEncoding.EncodeToString),
		"abspath":    textFunc(f.absolute, "path"),
		"fileexists": define(cty.Bool, f.exists, param("path", cty.String)),
		"fileset":    define(cty.Set(cty.String), f.glob, param("path", cty.String), param("pattern", cty.String)),
	}
	for name, digest := range digests {
		t["file"+name] = f.encoder(digest)
	}
	return t
}

// name turns a path into a name in the tree.
func (f files) name(p string) (string, error) {
	switch {
	case f.tree() == nil:
		return "", errors.New("files cannot be read here; read the file in a local value and use that")
	case strings.HasPrefix(p, "~"):
		return "", errNoHome
	case path.IsAbs(p):
		return f.tree().Name(path.Join(".", path.Clean(p))), nil
	}
	return path.Clean(p), nil
}

func (f files) absolute(p string) (string, error) {
	name, err := f.name(p)
	if err != nil {
		return "", err
	}
	return path.Join("/", f.tree().Rooted(name)), nil
}

func (f files) read(p string) ([]byte, error) {
	name, err := f.name(p)
	if err != nil {
		return nil, err
	}
	content, err := f.tree().ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %q; paths start from the stack's folder and cannot leave its repository", p)
	}
	return content, err
}

// text keeps a byte order mark and line ends, as the engines do: the content is data.
func (f files) text(p string) (string, error) {
	content, err := f.read(p)
	if err == nil && !utf8.Valid(content) {
		err = fmt.Errorf("%q is not UTF-8 text; use filebase64 to read it", p)
	}
	return string(content), err
}

func (f files) encoder(encode func([]byte) string) function.Function {
	return textFunc(func(p string) (string, error) {
		content, err := f.read(p)
		return encode(content), err
	}, "path")
}

func (f files) exists(args []cty.Value) (cty.Value, error) {
	name, err := f.name(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	if f.tree().IsDir(name) {
		return cty.NilVal, function.NewArgErrorf(0, "%q is a folder, not a file", args[0].AsString())
	}
	_, ok := f.tree().File(name)
	return cty.BoolVal(ok), nil
}

func (f files) glob(args []cty.Value) (cty.Value, error) {
	dir, err := f.name(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	base, pattern := doublestar.SplitPattern(path.Join(".", args[1].AsString()))
	if !doublestar.ValidatePattern(pattern) {
		return cty.NilVal, function.NewArgError(1, doublestar.ErrBadPattern)
	}
	root := path.Join(dir, base)
	var found []cty.Value
	for _, name := range f.tree().Walk(root) {
		if rest := strings.TrimPrefix(name, root+"/"); doublestar.MatchUnvalidated(pattern, rest) {
			found = append(found, cty.StringVal(path.Join(base, rest)))
		}
	}
	if found == nil {
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(found), nil
}
