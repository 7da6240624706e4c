package rootmodule

import (
	"cmp"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const (
	remoteStateType = "terraform_remote_state"
	// maxInstances bounds the instances of one block that are evaluated. Beyond it, the instance key counts as unknown.
	maxInstances = 1000
	// maxVisits bounds the module instances of one deployment that are searched.
	maxVisits = 10_000
)

// remoteStates lists the states that the deployment reads, in its root module and in the local modules that it calls.
// The errors in what it evaluates are left for the plan to report.
func (d *deployment) remoteStates(scope stack.Scope) []stack.RemoteState {
	s := &stateSearch{tree: d.tree, modules: map[string]*module.Syntax{".": d.root}, reads: map[string]bool{}}
	if !s.readsState(".") {
		return nil
	}
	inputs, _ := d.inputs(scope)
	s.env, _ = d.Env(stack.Scope{Secrets: scope.Secrets})
	s.search(d.early(inputs, scope), nil)
	return s.found
}

// stateSearch walks a tree of local modules for terraform_remote_state blocks.
type stateSearch struct {
	tree    *source.Tree
	env     map[string]string
	modules map[string]*module.Syntax // by folder
	reads   map[string]bool           // by folder, the answers of readsState
	visits  int
	found   []stack.RemoteState
}

func (s *stateSearch) syntax(dir string) *module.Syntax {
	if s.modules[dir] == nil {
		s.modules[dir], _ = module.ReadSyntax(s.tree, dir)
	}
	return s.modules[dir]
}

// folderOf returns the folder of a local module that is called from parent, or "" for a remote one.
func (s *stateSearch) folderOf(parent, source string) string {
	from, local := module.LocalSource(source)
	if !local {
		return ""
	}
	return s.tree.Name(s.tree.Resolve(path.Join(parent, from)))
}

// readsState reports whether a module, or one that it calls, has a terraform_remote_state. Nothing else is evaluated.
func (s *stateSearch) readsState(dir string) bool {
	if answer, asked := s.reads[dir]; asked || dir == "" {
		return answer
	}
	s.reads[dir] = false // for a module that calls itself
	m := s.syntax(dir)
	s.reads[dir] = len(declared(m, isRemoteState)) > 0 ||
		slices.ContainsFunc(m.Module.Calls, func(c stack.Call) bool { return s.readsState(s.folderOf(dir, c.Source)) })
	return s.reads[dir]
}

// search adds the reads of one module instance. Callers are the folders of the modules above it.
func (s *stateSearch) search(e *early, callers []string) {
	dir := e.root.Module.Dir
	s.visits++
	if slices.Contains(callers, dir) || s.visits > maxVisits {
		return
	}
	for _, data := range declared(e.root, isRemoteState) {
		for _, instance := range data.instances(e) {
			s.add(data, instance)
		}
	}
	for _, call := range declared(e.root, func(b module.Block) bool { return b.Type == "module" }) {
		i := slices.IndexFunc(e.root.Module.Calls, func(c stack.Call) bool { return c.Name == call[0].Labels[0] })
		child := s.folderOf(dir, e.root.Module.Calls[i].Source)
		if !s.readsState(child) {
			continue
		}
		for _, instance := range call.instances(e) {
			s.search(call.enter(instance, s.syntax(child)), append(slices.Clip(callers), dir))
		}
	}
}

func (s *stateSearch) add(data block, e *early) {
	kind := data.text(e, "backend", "")
	if !keepsState(kind) {
		return // a local file or a hosted service, which no stack's backend can be
	}
	read := stack.RemoteState{Pos: diag.PosOf(data[0].DefRange), Location: unknownPart}
	if kind != unknownPart {
		read.Location = locateRead(kind, data.text(e, "workspace", defaultName), data.settings(e), s.env, e)
	}
	if !slices.Contains(s.found, read) {
		s.found = append(s.found, read)
	}
}

// LocateRead names the state that a terraform_remote_state has read, from its stored arguments. It returns "" if no stack's backend can be that.
func LocateRead(read change.RemoteRead) string {
	var config ctyjson.SimpleJSONValue
	if !keepsState(read.Backend) {
		return ""
	}
	var settings map[string]cty.Value
	if config.UnmarshalJSON(read.Config) == nil && isMapping(config.Value) {
		settings = config.AsValueMap()
	}
	return locateRead(read.Backend, cmp.Or(read.Workspace, defaultName), settings, nil, nil)
}

// locateRead needs an evaluator only if a setting is not known.
func locateRead(kind, workspace string, settings map[string]cty.Value, env map[string]string, e *early) string {
	b := &backend{kind: kind, workspace: workspace, args: map[string]argument{}, env: env, early: e}
	for name, setting := range settings {
		b.args[name] = argument{hcl.StaticExpr(setting, hcl.Range{}), true}
	}
	return b.location()
}

func isRemoteState(b module.Block) bool { return b.Type == "data" && b.Labels[0] == remoteStateType }

func isMapping(v cty.Value) bool {
	return !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}
