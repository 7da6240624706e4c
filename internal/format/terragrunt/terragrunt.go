// Package terragrunt reads a Terragrunt unit as a stack of one component, and a stack file as a stack with a component for
// each unit that it generates.
//
// Package lang evaluates the files. This package does what Terragrunt does before it starts the engine: it puts the module
// together, as an overlay of the snapshot, and works out its inputs, backend and hooks.
package terragrunt

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/format/outline"
	"github.com/terrace/terrace/internal/format/rootmodule"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// MakesUnit reports whether a file of this name makes its folder a Terragrunt unit or stack.
func MakesUnit(name string) bool { return filenames.Terragrunt.IsMarker(name) }

// FileIn returns the file that makes a folder a unit or stack, or "". As in Terragrunt, JSON comes first.
func FileIn(tree *source.Tree, dir string) string {
	for _, name := range []string{filenames.TerragruntUnit + ".json", filenames.TerragruntUnit, filenames.TerragruntStack} {
		if _, found := tree.File(path.Join(dir, name)); found {
			return path.Join(dir, name)
		}
	}
	return ""
}

// IsOnlyJSON reports whether a unit is written only in JSON. Terragrunt runs such a unit only in its own folder.
func IsOnlyJSON(tree *source.Tree, dir string) bool {
	_, native := tree.File(path.Join(dir, filenames.TerragruntUnit))
	return !native && path.Ext(FileIn(tree, dir)) == ".json"
}

// Detect reports whether the tree's folder is Terragrunt's. A stored snapshot with no Machine was run as a root module.
func Detect(tree *source.Tree) bool {
	return FileIn(tree, ".") != "" && (tree.Snapshot.Machine != nil || !module.Has(tree, "."))
}

// Outline lists the local modules that the unit's own Terraform files call. FindSources finds the modules that units name.
func Outline(tree *source.Tree) outline.Folder { return rootmodule.Outline(tree) }

// IsGenerated reports whether Terragrunt has written a folder, for a stack file that keeps its units out of .terragrunt-stack.
func IsGenerated(tree *source.Tree, dir string) bool {
	text, _ := tree.ReadText(path.Join(dir, filenames.TerragruntValues))
	_, copied := tree.File(path.Join(dir, filenames.TerragruntManifest))
	return (copied || bytes.HasPrefix(text, []byte(valuesHeader))) && stackFileAbove(tree, dir) != ""
}

// reader holds what all the evaluations of one stack share.
type reader struct {
	tree    *source.Tree
	cfg     *config.Config
	machine source.Machine
	results memo.Map[source.Hash, evaluated]
	stack   *stack.Stack
	// surveyed has a single unit as reading the stack has assembled it, by deployment. Checks without a store ask for the same.
	surveyed map[string]*assembly
	// trail is what reading the stack has looked at. It does not change afterwards.
	trail    trail
	assembly filedeps.Assembly
	// engine is the one that a unit has named, and refused has what keeps any deployment from being planned.
	engine  stack.EngineName
	refused diag.List
}

func newReader(tree *source.Tree, cfg *config.Config) *reader {
	return &reader{tree: tree, cfg: cfg, machine: machineOf(tree), stack: cfg.NewStack(config.VersionFileForEngine)}
}

func machineOf(tree *source.Tree) source.Machine {
	if tree.Snapshot.Machine == nil {
		return source.Machine{Project: "."}
	}
	return *tree.Snapshot.Machine
}

// Read reads the unit or stack file in the tree's folder. The stack is never nil, but must not run if there are errors.
func Read(tree *source.Tree, cfg *config.Config) (*stack.Stack, diag.List) {
	r := newReader(tree, cfg)
	s := r.stack
	r.surveyed = map[string]*assembly{}
	s.Computed, s.Variables, s.NamedAt = true, map[string]stack.Variable{}, map[source.Remote]diag.Pos{}
	s.LeavesOut = map[stack.Command][]stack.Folder{}
	names := cfg.Names()
	if len(names) == 0 {
		names = []string{envvars.Default}
	}
	names, diags := cfg.Order(names)
	diags = append(diags, r.checkFolder()...)
	for i, name := range names {
		d := deployment{r, cfg.Deployment(name)}
		diags = append(diags, d.survey(i == 0)...)
		s.Deployments = append(s.Deployments, d.build())
	}
	diags = append(diags, orderComponents(s)...)
	s.Machine, s.Watch, s.LooksOutside = r.pinned(), r.watch(), r.trail.outside
	return s, diags.Unique()
}

func (r *reader) checkFolder() diag.List {
	file := FileIn(r.tree, ".")
	_, hasStackFile := r.tree.File(filenames.TerragruntStack)
	switch {
	case hasStackFile && file != filenames.TerragruntStack:
		return diag.List{diag.Errorf("A folder is both a unit and a stack",
			"It has %s and %s. Move one to a folder of its own.", file, filenames.TerragruntStack).At(diag.Pos{File: file})}
	case slices.Contains(splitPath(r.tree.Snapshot.Dir), filenames.TerragruntUnits) || IsGenerated(r.tree, "."):
		return diag.List{diag.Errorf("A stack file generates this folder",
			"Its files may be out of date. Run Terrace in the folder of %s, and choose the unit with -c NAME.", filenames.TerragruntStack).At(diag.Pos{File: file})}
	}
	return nil
}

// pinned returns the snapshot's Machine with just the environment variables that the configuration has read.
func (r *reader) pinned() *source.Machine {
	m := r.machine
	m.Env, m.Environ = maps.Clone(m.Env), nil
	if r.machine.Environ == nil {
		return &m
	}
	m.Env = map[string]*string{}
	whole := variablesOf(r.machine.Environ)
	for name := range r.trail.env {
		m.Env[name] = nil
		if value, set := whole[name]; set {
			m.Env[name] = &value
		}
	}
	return &m
}

// watch adds what the configuration reads to the stack's watch setting.
func (r *reader) watch() *filedeps.Watch {
	watch := filedeps.Watch{Unset: true}
	if r.stack.Watch != nil {
		watch = *r.stack.Watch
	}
	for _, h := range r.stack.Hooks {
		if h.Computed != nil {
			watch.Programs = append(slices.Clip(watch.Programs), filedeps.Program{
				Reason: filedeps.Reason{Text: "it runs the hook " + h.Name, Pos: h.Pos}, Scripts: func(string) []string { return nil },
			})
		}
	}
	r.assembly.Read, r.assembly.Sought = slices.Sorted(maps.Keys(r.trail.read)), slices.Sorted(maps.Keys(r.trail.sought))
	r.assembly.Remote = len(r.stack.Unfetched) > 0
	watch.Assembly = &r.assembly
	return &watch
}

// component returns the stack's component of that address, after adding it if it is new.
func (r *reader) component(m member) *stack.Component {
	s := r.stack
	i := slices.IndexFunc(s.Components, func(c stack.Component) bool { return c.Addr == m.addr })
	if i < 0 {
		i, s.Components = len(s.Components), append(s.Components, stack.Component{Addr: m.addr, Pos: m.pos})
	}
	return &s.Components[i]
}

// isUnit reports whether the stack is a single unit, and not a stack file.
func (r *reader) isUnit() bool {
	c := r.stack.Components
	return FileIn(r.tree, ".") != filenames.TerragruntStack && len(c) == 1 && c[0].Addr == addr.Main
}

func (r *reader) excludes(unit addr.Component) bool {
	return slices.ContainsFunc(r.stack.Components, func(c stack.Component) bool { return c.Addr == unit && c.Excluded })
}
