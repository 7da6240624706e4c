package rootmodule

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const (
	remoteStateType = "terraform_remote_state"
	localBackend    = "local"
	// maxInstances bounds the instances of one block that are evaluated. Beyond it, the instance key counts as unknown.
	maxInstances = 1000
	// maxVisits bounds the module instances of one deployment that are searched.
	maxVisits = 10_000
)

// remoteStates lists the states that the deployment reads, in its root module and in the local modules that it calls.
// The errors in what it evaluates are left for the plan to report.
func (d *deployment) remoteStates(scope stack.Scope) []stack.RemoteState {
	s := newStateSearch(d.tree, d.root)
	if !s.readsState(".") {
		return nil
	}
	inputs, _ := d.inputs(scope)
	return d.searchStates(s, inputs, scope)
}

func (d *deployment) searchStates(s *stateSearch, inputs map[string]stack.Input, scope stack.Scope) []stack.RemoteState {
	s.env, _ = d.Env(stack.Scope{Secrets: scope.Secrets})
	s.search(d.early(inputs, scope), nil)
	s.searchInCopy(d.early(inputs, scope))
	return withConditions(s.found)
}

// RemoteStatesOf lists the states that a unit of another format reads from a backend. env is its deployment's environment.
func RemoteStatesOf(tree *source.Tree, u *stack.Unit, env map[string]string, scope stack.Scope) []stack.RemoteState {
	root, _ := module.ReadSyntax(tree, u.Module.Dir) // reading the stack has reported its errors
	s := newStateSearch(tree, root)
	if !s.readsState(root.Module.Dir) {
		return nil
	}
	s.env = env
	s.search(&early{
		root: root, functions: funcs.Context(tree, scope), inputs: u.Inputs, workspace: cmp.Or(u.Workspace, defaultName),
		locals: map[string]cty.Value{}, budget: funcs.NewBudget(),
	}, nil)
	return slices.DeleteFunc(withConditions(s.found), func(read stack.RemoteState) bool {
		_, local := addr.LocalStatePath(read.Location)
		return local
	})
}

// stateSearch walks a tree of local modules for terraform_remote_state and tfe_outputs blocks.
type stateSearch struct {
	tree    *source.Tree
	env     map[string]string
	top     *early                    // evaluates in the root module
	modules map[string]*module.Syntax // by folder
	reads   map[string]bool           // by folder, the answers of readsState
	visits  int
	found   []foundRead
}

func newStateSearch(tree *source.Tree, root *module.Syntax) *stateSearch {
	return &stateSearch{tree: tree, modules: map[string]*module.Syntax{root.Module.Dir: root}, reads: map[string]bool{}}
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

// readsState reports whether a module, or one that it calls, has such a block. Nothing else is evaluated.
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
	if len(callers) == 0 {
		s.top = e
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
	if data[0].Labels[0] == outputsType {
		s.addOutputs(data, e)
		return
	}
	kind, workspace, settings := data.text(e, "backend", ""), data.text(e, "workspace", defaultName), data.settings(e)
	if kind == remoteBackend && settings != nil {
		settings = withWorkspaces(settings, data.workspacesOf(e, settings))
	}
	read := foundRead{stack.RemoteState{Pos: diag.PosOf(data[0].DefRange), Dir: e.root.Module.Dir, Name: data[0].Labels[1]}, argumentsOf(kind, workspace, settings)}
	switch {
	case kind == unknownPart:
		read.Location = unknownPart
	case kind == localBackend:
		read.Location = locateFile(s.tree, workspace, settings)
	case kind == remoteBackend:
		read.Location = locateWorkspace(workspace, settings)
	case keepsState(kind):
		read.Location = locateRead(kind, workspace, settings, s.env, e)
	}
	s.note(read)
}

func (s *stateSearch) note(read foundRead) {
	if !slices.ContainsFunc(s.found, read.equal) {
		s.found = append(s.found, read)
	}
}

// locateFile names the file that the local backend reads. It returns "" for one that is not known to be in the repository.
func locateFile(tree *source.Tree, workspace string, settings map[string]cty.Value) string {
	arguments := argumentsOf(localBackend, workspace, settings)
	file := cmp.Or(arguments[setting("path")], stateFile)
	if workspace != defaultName {
		file = path.Join(cmp.Or(arguments[setting("workspace_dir")], workspacesDir), workspace, stateFile)
	}
	if settings == nil || strings.Contains(file, unknownPart) {
		return ""
	}
	return locateInCopy(tree, strings.ReplaceAll(file, `\`, "/"))
}

// LocateFile returns the location of the state file with an absolute path, or with a name in the tree.
// It returns "" for a name that leads out of the repository.
func LocateFile(tree *source.Tree, name string) string {
	if path.IsAbs(name) {
		return addr.HostScheme + name
	}
	rooted := tree.Resolve(name)
	if rooted == "" {
		return ""
	}
	return addr.LocalState(rooted)
}

// LocateRead names the state that a terraform_remote_state of the tree's stack has read, from its stored arguments.
// It returns "" if no stack can own that.
func LocateRead(tree *source.Tree, read change.RemoteRead) string {
	var config ctyjson.SimpleJSONValue
	var settings map[string]cty.Value
	if config.UnmarshalJSON(read.Config) == nil && isMapping(config.Value) {
		settings = config.AsValueMap()
	}
	if read.Backend == localBackend {
		return locateFile(tree, cmp.Or(read.Workspace, defaultName), settings)
	}
	if read.Backend == remoteBackend {
		return locateWorkspace(cmp.Or(read.Workspace, defaultName), withWorkspaces(settings, knownMembers(settings[workspacesKey])))
	}
	if !keepsState(read.Backend) {
		return ""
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

func isRemoteState(b module.Block) bool {
	return b.Type == "data" && (b.Labels[0] == remoteStateType || b.Labels[0] == outputsType)
}

func isMapping(v cty.Value) bool {
	return !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}
