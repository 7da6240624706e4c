package workdir

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Ejected is a unit as a plain root module, ready to be written.
type Ejected struct {
	Module        string   // the folder to run the engine in, below the one that it is written to
	Supply        []string // the variables whose values are ephemeral, and so left out
	BackendConfig []string // files for -backend-config, from Module

	layout *layout
	root   string // the part of the tree that is written
}

// Eject lays a unit out for the bare engine, with its state as a local file. Its inputs must be known.
func Eject(s Spec, state []byte) (*Ejected, error) {
	e := &Ejected{}
	l, err := layOut(s, e)
	if err != nil {
		return nil, err
	}
	e.layout = l
	var backendFiles []string
	if s.Unit.Backend != nil {
		for _, name := range s.Unit.Backend.ConfigFiles {
			backendFiles = append(backendFiles, l.resolve(name))
			e.BackendConfig = append(e.BackendConfig, fspath.Relative(l.module, l.resolve(name)))
		}
	}
	// These may hold the values of other units, and ephemeral ones.
	maps.DeleteFunc(l.items, func(p string, it item) bool {
		return it.role == fromSource && (holdsValues(p) || stackFile.MatchString(p)) && !slices.Contains(backendFiles, p)
	})
	e.root = l.ejectRoot(backendFiles)
	e.Module = fspath.Relative(e.root, l.module)
	if err := l.swapEverywhere(e.root); err != nil {
		return nil, err
	}
	if len(l.lock) > 0 {
		lock, err := PinFor(l.Engine, lockName, l.lock)
		if err != nil {
			return nil, err
		}
		l.put(path.Join(l.module, lockName), generatedFile(lock))
	}
	if len(state) > 0 {
		l.put(path.Join(l.module, "terraform.tfstate"), item{role: generated, content: state, private: true})
	}
	return e, nil
}

var stackFile = regexp.MustCompile(`(?:/terrace\.hcl|\.tf(?:deploy|component|stack)\.(?:hcl|json))$`)

// ejectRoot returns the folder that holds everything the module may read. That is the module's own folder, unless
// something refers to a path above it.
func (l *layout) ejectRoot(needed []string) string {
	reads := l.Tree.UnitReads(nil, l.Unit.ForFiledeps(l.Tree))
	for _, place := range slices.Concat(reads.Sought, reads.Writes) {
		needed = append(needed, path.Join(l.root, place.Dir))
	}
	leaves := reads.Unbounded || slices.ContainsFunc(needed, func(p string) bool { return !fspath.WithinSlash(l.module, p) })
	root := l.root
	for p, it := range l.items {
		for !fspath.WithinSlash(root, p) {
			root = path.Dir(root)
		}
		switch {
		case leaves:
		case !fspath.WithinSlash(l.module, p):
			leaves = it.role != fromSource
		case it.link != "":
			leaves = !fspath.WithinSlash(l.module, path.Join(path.Dir(p), it.link))
		}
	}
	if leaves {
		return root
	}
	return l.module
}

// swapEverywhere sets the workspace in every module below root, since no init says which of them are called.
func (l *layout) swapEverywhere(root string) error {
	for p, it := range l.items {
		if l.workspace() == "" || it.role != fromSource || it.link != "" || !source.IsConfig(p) || !fspath.WithinSlash(root, p) {
			continue
		}
		content, err := it.bytes(l.Tree.Blobs)
		if err != nil {
			return fmt.Errorf("%s: %w", l.name(p), err)
		}
		if f := parseConfig(path.Base(p), content); f != nil {
			l.items[p] = generatedFile(f.edited(f.swap(l.workspaceSwaps())))
		}
	}
	return nil
}

// Write makes the files in dir, which must not hold any of them yet.
func (e *Ejected) Write(dir string) error {
	for p, it := range e.layout.items {
		if !fspath.WithinSlash(e.root, p) {
			continue
		}
		file := filepath.Join(dir, filepath.FromSlash(fspath.Relative(e.root, p)))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := e.write(file, it); err != nil {
			return err
		}
	}
	return nil
}

func (e *Ejected) write(file string, it item) error {
	if it.link != "" {
		return os.Symlink(filepath.FromSlash(it.link), file)
	}
	content, err := it.bytes(e.layout.Tree.Blobs)
	if err != nil {
		return err
	}
	if it.private {
		it.perm = 0o600
	}
	return create(file, content, it.perm)
}

// ejectedExpression returns HCL for a provider's setting in an ejected module: the value itself, or a new variable if
// the value is secret.
func (g *generator) ejectedExpression(name string, v cty.Value, origin diag.Pos, variables *text) string {
	plain, marks := v.UnmarkDeep()
	if len(marks) == 0 {
		return string(hclwrite.TokensForValue(plain).Bytes())
	}
	taken := func(name string) bool {
		return g.declares("variable", name) || slices.Contains(g.ejected.Supply, name) ||
			slices.ContainsFunc(g.values, func(v value) bool { return v.name == name })
	}
	name = strings.ReplaceAll(name, "-", "_") // shells cannot set TF_VAR_ names with a hyphen
	for base, n := name, 2; taken(name); n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	variables.linef(origin, "\nvariable %s {\n  sensitive = true", quote(name))
	if hasMark(v, stack.Ephemeral) {
		g.ejected.Supply = append(g.ejected.Supply, name)
		variables.linef(origin, "  ephemeral = true")
		if !plain.Type().IsPrimitiveType() && plain.Type() != cty.DynamicPseudoType {
			variables.linef(origin, "  type = any") // so that TF_VAR_ is read as HCL
		}
	} else {
		g.values = append(g.values, value{name: name, value: plain, origin: origin})
	}
	variables.linef(origin, "}")
	return "var." + name
}

// ejectProvider finishes a provider's block, and declares the variables that it needs.
func (g *generator) ejectProvider(p stack.Provider, _ int) error {
	variables, prefix := &text{}, strings.TrimSuffix(p.Name+"_"+p.Alias, "_")
	err := g.writeBody(p.Config, p.Pos, "  ", func(name string, v cty.Value) (string, error) {
		return g.ejectedExpression(prefix+"_"+name, v, p.Pos, variables), nil
	})
	g.additions.linef(p.Pos, "}\n%s", variables.content.String())
	return err
}
