package filedeps

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
)

// IsConfig reports whether one of the engines reads a file of this name as part of a module.
func IsConfig(name string) bool { return filenames.RootModule.IsMarker(name) }

// fileKind is a kind of file that is loaded with the others of its kind in a folder.
type fileKind int

const (
	moduleFiles fileKind = iota
	componentFiles
	deploymentFiles
)

func (k fileKind) has(name string) bool {
	switch {
	case k == moduleFiles:
		return IsConfig(name)
	case strings.HasPrefix(name, "."):
		return false
	case k == componentFiles:
		return filenames.StacksComponents.Match(name)
	}
	return filenames.StacksDeployments.Match(name)
}

type folderKind struct {
	dir  string
	kind fileKind
}

// config has the blocks of a folder's files. A block in an override file is kept in addition to the one that it
// overrides.
type config struct {
	files    int
	unparsed string                        // a file that could not be read or parsed completely
	names    []string                      // the addresses of blocks and locals, in source order
	blocks   map[string][]*hclsyntax.Block // by address
	locals   map[string][]hclsyntax.Expression
}

func (a *analysis) load(dir string, kind fileKind) *config {
	key := folderKind{dir, kind}
	if a.loaded[key] == nil {
		a.loaded[key] = a.parseFolder(key)
	}
	c := a.loaded[key]
	if c.unparsed != "" {
		a.markUnbounded(diag.Pos{File: a.displayName(c.unparsed)}, "it has a file that contains errors, or is too large to analyse")
	}
	return c
}

// parseFolder parses a folder's files of one kind. Unlike most methods of analysis, it is safe for concurrent use.
func (a *analysis) parseFolder(folder folderKind) *config {
	c := &config{blocks: map[string][]*hclsyntax.Block{}, locals: map[string][]hclsyntax.Expression{}}
	for _, name := range a.filesIn(folder.dir, folder.kind) {
		c.files++
		body, whole := a.parseFile(name)
		if !whole {
			c.unparsed = name
		}
		for _, b := range body.Blocks {
			c.add(b)
		}
	}
	return c
}

func (a *analysis) filesIn(dir string, kind fileKind) (names []string) {
	for _, entry := range a.FS.ReadDir(dir) {
		if name := path.Join(dir, entry); kind.has(entry) && a.FS.Kind(name) == Regular {
			names = append(names, name)
		}
	}
	for name := range a.generated {
		if path.Dir(name) == dir && kind.has(name) {
			names = append(names, name)
		}
	}
	names = sortedSet(names)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return kind == moduleFiles && !Loads(a.Engine, name, names) })
}

// Loads reports whether an engine reads one of a module's files, given all their names.
// Terraform skips .tofu and .tofu.json files. On OpenTofu, x.tofu hides x.tf, and x.tofu.json hides x.tf.json.
func Loads(engine, name string, names []string) bool {
	native := strings.TrimSuffix(name, ".json")
	stem, isTofu := strings.CutSuffix(native, ".tofu")
	switch engine {
	case "terraform":
		return !isTofu
	case "tofu":
		return isTofu || !slices.Contains(names, strings.TrimSuffix(stem, ".tf")+".tofu"+name[len(native):])
	}
	return true
}

func (a *analysis) parseFile(name string) (body *hclsyntax.Body, whole bool) {
	text, err := a.readText(name)
	if err != nil {
		return &hclsyntax.Body{}, false
	}
	return a.Syntax.parse(a.displayName(name), text)
}

func (c *config) add(b *hclsyntax.Block) {
	address := strings.Join(append([]string{b.Type}, b.Labels...), ".")
	switch b.Type {
	case "locals":
		for _, attr := range attributesOf(b.Body) {
			c.names = append(c.names, "local."+attr.Name)
			c.locals[attr.Name] = append(c.locals[attr.Name], attr.Expr)
		}
		return
	case "resource":
		address = strings.Join(b.Labels, ".")
	case "check":
		for _, inner := range b.Body.Blocks {
			if inner.Type == "data" {
				c.add(inner)
			}
		}
	case "variable", "output", "module", "component", "stack", "data", "ephemeral", "store":
	default: // nothing refers to it
		address = fmt.Sprint(address, " ", len(c.names))
	}
	if c.blocks[address] == nil {
		c.names = append(c.names, address)
	}
	c.blocks[address] = append(c.blocks[address], b)
}

// expressions returns an argument of each of the blocks at an address.
func (c *config) expressions(address, argument string) (exprs []hclsyntax.Expression) {
	for _, b := range c.blocks[address] {
		exprs = append(exprs, expressionOf(b.Body, argument))
	}
	return slices.DeleteFunc(exprs, func(expr hclsyntax.Expression) bool { return expr == nil })
}
