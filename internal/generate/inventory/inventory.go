// Package inventory reads CUE, JSON and YAML data from a snapshot.
// The result keeps the order of keys, and the place of every value.
package inventory

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	"cuelang.org/go/encoding/json"
	"cuelang.org/go/encoding/yaml"
	"cuelang.org/go/mod/modconfig"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// Kind is the shape of a value.
type Kind int

// The kinds.
const (
	Scalar Kind = iota
	List
	Object
)

// Node is a value of an inventory.
type Node struct {
	Kind     Kind
	Key      string  // its name, in an Object
	Value    any     // of a Scalar: nil, or a bool, int, float64 or string
	Children []*Node // of a List or an Object
	Pos      diag.Pos
}

// Get returns an Object's field, or nil.
func (n *Node) Get(key string) *Node {
	if i := slices.IndexFunc(n.Children, func(c *Node) bool { return c.Key == key }); i >= 0 && n.Kind == Object {
		return n.Children[i]
	}
	return nil
}

// Keys returns the names of an Object's fields.
func (n *Node) Keys() []string {
	keys := make([]string, len(n.Children))
	for i, c := range n.Children {
		keys[i] = c.Key
	}
	return keys
}

type reader struct {
	tree *source.Tree
	name string
}

// Read evaluates a file, or a folder that holds a CUE package, into an Object.
// A CUE file with a package clause stands for its whole package, so that no schema is skipped.
func Read(tree *source.Tree, name string) (*Node, diag.List) {
	r := reader{tree, name}
	value, err := r.build()
	if err == nil {
		err = value.Validate(cue.Concrete(true), cue.Final())
	}
	var root *Node
	if err == nil {
		root, err = r.node(value, diag.Pos{File: name})
	}
	if err != nil {
		return nil, r.explain(err)
	}
	if root.Kind != Object {
		return nil, diag.List{diag.Errorf("Invalid inventory", "It must be one document with named values at the top, such as nacl: {...}.").At(diag.Pos{File: name})}
	}
	return root, nil
}

func (r reader) build() (cue.Value, error) {
	rooted := "/" + r.tree.Rooted(r.name)
	if r.tree.IsDir(r.name) {
		return r.load(path.Clean(rooted), ".", "")
	}
	text, err := readText(r.tree, r.name)
	if err != nil {
		return cue.Value{}, diag.Errorf("Cannot read the inventory", "%v. It must be a file inside the repository.", err)
	}
	if err := source.CheckEncoding(r.name, text).Err(); err != nil {
		return cue.Value{}, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return cue.Value{}, diag.Errorf("The inventory is empty", "Restore its content, or remove the generate block.")
	}
	switch strings.ToLower(path.Ext(r.name)) {
	case ".cue":
		file, err := parser.ParseFile(rooted, text, parser.PackageClauseOnly)
		if err != nil {
			return cue.Value{}, err
		}
		if name := file.PackageName(); name != "" && name != "_" {
			return r.load(path.Dir(rooted), ".", name)
		}
		return r.load(path.Dir(rooted), "./"+path.Base(rooted), "")
	case ".json":
		expr, err := json.Extract(rooted, text)
		if err != nil {
			return cue.Value{}, err
		}
		return cuecontext.New().BuildExpr(expr), nil
	case ".yaml", ".yml":
		file, err := yaml.Extract(rooted, text)
		if err != nil {
			return cue.Value{}, err
		}
		keepZeros(file, text)
		return cuecontext.New().BuildFile(file), nil
	}
	return cue.Value{}, diag.Errorf("Unknown inventory format", "Its name must end in .cue, .json, .yaml or .yml, or it must be a folder with a CUE package.")
}

func (r reader) load(dir, arg, pkg string) (cue.Value, error) {
	instance := load.Instances([]string{arg}, &load.Config{
		FS: snapshotFS{r.tree}, Dir: dir, Package: pkg, Env: []string{}, AcceptLegacyModules: true,
		Registry: &modconfig.LazyRegistry{New: func() (modconfig.CachedRegistry, error) {
			return nil, fmt.Errorf("no module is fetched from a registry; copy the package into the repository")
		}},
	})[0]
	if instance.Err != nil {
		return cue.Value{}, instance.Err
	}
	return cuecontext.New().BuildInstance(instance), nil
}

// node converts a concrete value. One that has no place of its own takes that of its parent.
func (r reader) node(v cue.Value, parent diag.Pos) (n *Node, err error) {
	n = &Node{Pos: parent}
	if p := written(v); p.IsValid() {
		n.Pos = r.pos(p)
	}
	var children *cue.Iterator
	v, _ = v.Default()
	switch v.Kind() {
	case cue.StructKind:
		n.Kind = Object
		children, err = v.Fields()
	case cue.ListKind:
		var list cue.Iterator
		list, err = v.List()
		n.Kind, children = List, &list
	case cue.BoolKind:
		n.Value, err = v.Bool()
	case cue.IntKind:
		var i int64
		i, err = v.Int64()
		n.Value = int(i)
	case cue.FloatKind:
		n.Value, err = v.Float64()
	case cue.StringKind:
		n.Value, err = v.String()
	case cue.NullKind:
	default:
		err = fmt.Errorf("templates take no %s", v.IncompleteKind())
	}
	if err != nil {
		return nil, diag.Errorf("Invalid inventory", "%s: %v. Give it as a string.", v.Path(), err).At(n.Pos)
	}
	for children != nil && children.Next() {
		child, err := r.node(children.Value(), n.Pos)
		if err != nil {
			return nil, err
		}
		if n.Kind == Object {
			child.Key = children.Selector().Unquoted()
		}
		n.Children = append(n.Children, child)
	}
	return n, nil
}

// written returns where a value is given, rather than where a schema constrains it.
func written(v cue.Value) token.Pos {
	if v.Kind() == cue.StringKind {
		if op, parts := v.Expr(); op == cue.AndOp {
			if i := slices.IndexFunc(parts, cue.Value.IsConcrete); i >= 0 && parts[i].Pos().IsValid() {
				return parts[i].Pos()
			}
		}
	}
	return v.Pos()
}

func (r reader) pos(p token.Pos) diag.Pos {
	return diag.Pos{File: r.tree.Name(strings.TrimPrefix(p.Filename(), "/")), Line: p.Line()}
}
