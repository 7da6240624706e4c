package tfstacks

import (
	"cmp"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/parallel"
	"github.com/terrace/terrace/internal/stack"
)

// componentModule is a module, with what every unit that runs it has in common.
type componentModule struct {
	*stack.Module
	lockFile  string
	uses      usage
	stateFile string    // where the engine alone would keep the default workspace's state, relative to the module
	stateDir  string    // the same for the other workspaces
	pending   cty.Value // its outputs before they are known

	bundle *bundle.Bundle // set if the source is one; Module then has only its inputs and artifacts
}

func (l *loader) module(dir string) *componentModule {
	return memo[string, *componentModule](l.modules).get(dir, func() *componentModule {
		parsed, ready := l.ahead[dir]
		delete(l.ahead, dir)
		if !ready {
			parsed = l.parse(dir)
		}
		syntax := parsed.syntax
		l.add(parsed.diags)
		l.read = append(l.read, syntax.Module)
		// A component may have no instances, so it is left to the engine to refuse these.
		for _, problem := range module.CheckCalls(l.tree, syntax.Module, l.called).Only(diag.Error) {
			problem.Severity = diag.Warning
			l.diags = append(l.diags, problem)
		}
		m := &componentModule{Module: syntax.Module, stateFile: "terraform.tfstate", stateDir: "terraform.tfstate.d"}
		m.uses = usage{defaults: map[string]bool{}, seen: map[string]bool{}}
		m.uses.scan(l.tree, syntax)
		m.pending = m.outputs(func(string) cty.Value { return cty.DynamicVal })
		for _, name := range []string{path.Join(dir, lockFile), lockFile} {
			if _, ok := l.tree.File(name); ok {
				m.lockFile = name
			}
		}
		if m.Backend == "local" {
			content, _, _ := syntax.Backend.PartialContent(schema("path workspace_dir"))
			m.stateFile = cmp.Or(constantText(content.Attributes["path"]), m.stateFile)
			m.stateDir = cmp.Or(constantText(content.Attributes["workspace_dir"]), m.stateDir)
		}
		return m
	})
}

type parsedModule struct {
	syntax *module.Syntax
	diags  diag.List
}

func (l *loader) parse(dir string) (p parsedModule) {
	p.syntax, p.diags = module.ReadSyntax(l.tree, dir)
	return p
}

// parseAhead parses the local modules of some blocks in parallel. A module's errors are reported when it is used.
func (l *loader) parseAhead(dir string, blocks []*hcl.Block) {
	var dirs []string
	for _, b := range blocks {
		if b.Type != "component" {
			continue
		}
		content, _, _ := b.Body.PartialContent(schema("source"))
		if from := constantText(content.Attributes["source"]); isLocal(from) && l.modules[path.Join(dir, from)] == nil {
			dirs = append(dirs, path.Join(dir, from))
		}
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	for i, parsed := range parallel.Map(dirs, l.parse) {
		l.ahead[dirs[i]] = parsed
	}
}

func constantText(attr *hcl.Attribute) string {
	if attr == nil {
		return ""
	}
	text, _ := constantKey(attr.Expr)
	return text
}

// outputs builds the object that component.NAME stands for. An ephemeral output cannot be read; see refuseEphemeral.
func (m *componentModule) outputs(value func(name string) cty.Value) cty.Value {
	attrs := make(map[string]cty.Value, len(m.Outputs))
	for name, o := range m.Outputs {
		if !o.Ephemeral {
			attrs[name] = marked(stack.Variable{Sensitive: o.Sensitive}, value(name))
		}
	}
	return cty.ObjectVal(attrs)
}

// standsAlone reports whether the module was written to run as a root module.
func (m *componentModule) standsAlone() bool { return len(m.ProviderBlocks) > 0 || m.Backend != "" }

func (m *componentModule) hasRemoteState() bool { return m.Backend != "" && m.Backend != "local" }

func (m *componentModule) strays(workspace string) []string {
	names := []string{m.stateFile}
	if workspace != "default" {
		names = append(names, path.Join(m.stateDir, workspace, "terraform.tfstate"))
	}
	for i, name := range names {
		if !path.IsAbs(name) {
			names[i] = path.Join(m.Dir, name)
		}
	}
	return names
}

func (l *loader) warnAboutBackend(b *block) {
	if b.module.hasRemoteState() && b.removal == "" {
		l.warnf(b.module.BackendPos, "A component's backend is not used",
			"Terrace keeps the state of %s itself, and will not plan it from empty state while its module has this %q block. "+
				"Save the old state with the engine's \"state pull\" and import it with \"terrace state push FILE -d DEPLOYMENT -c %s\". If there is none, delete the block.",
			b, b.module.Backend, componentAddr(b.address()))
	}
}
