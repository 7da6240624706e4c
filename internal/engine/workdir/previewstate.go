package workdir

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// A state has no place for a value that is unknown. So in a preview, a terraform_remote_state whose upstream has changes
// pending becomes a call of a generated module, with the same arguments and attributes, and references follow it.

const (
	remoteState = "terraform_remote_state"
	tfeOutputs  = "tfe_outputs"
	stateCall   = "terrace_state_"
	outputsCall = "terrace_outputs_"
)

// stateArguments are the arguments of a terraform_remote_state, and callArguments those that a module call has as well.
var (
	stateArguments = []string{"backend", "config", "workspace", "defaults"}
	callArguments  = []string{"count", "for_each", "depends_on"}
)

// reader is a type of data source that reads another stack.
type reader struct {
	kind string
	// call starts the name of the module call that replaces such a block.
	call      string
	arguments []string
	addModule func(l *layout, dir string, states []stack.PlannedState) error
}

func readerOf(s stack.PlannedState) reader {
	if s.Provider != "" {
		return reader{tfeOutputs, outputsCall, []string{"organization", "workspace"}, (*layout).addOutputsModule}
	}
	return reader{remoteState, stateCall, stateArguments, (*layout).addStateModule}
}

// previewStates replaces the blocks of the unit's planned states, in its root module and in its local modules.
func (g *generator) previewStates() error {
	byModule := map[string]map[string][]stack.PlannedState{} // by folder, and then by the name of the call
	for _, s := range g.Unit.PlannedStates {
		dir, call := g.resolve(s.Dir), readerOf(s).call+s.Name
		if byModule[dir] == nil {
			byModule[dir] = map[string][]stack.PlannedState{}
		}
		byModule[dir][call] = append(byModule[dir][call], s)
	}
	for i, dir := range slices.Sorted(maps.Keys(byModule)) {
		e := g.editor
		if dir != g.module {
			e = newEditor(g.layout, dir, swaps{})
			if err := e.parse(); err != nil {
				return err
			}
		}
		for _, call := range slices.Sorted(maps.Keys(byModule[dir])) {
			states, target := byModule[dir][call], path.Join(previewDir, fmt.Sprintf("%s.%d", call, i))
			r := readerOf(states[0])
			if !e.callInPlaceOf(r, states[0].Name, target) {
				continue
			}
			if err := r.addModule(g.layout, target, states); err != nil {
				return err
			}
		}
		if e != g.editor {
			for _, f := range e.files {
				e.rewrite(f, nil)
			}
		}
	}
	return nil
}

// callInPlaceOf turns a data block, and each override of it, into a call of the module in target.
// It reports false if the module has no such block at its top level. One in a check block stays, since it changes nothing.
func (e *editor) callInPlaceOf(r reader, name, target string) (found bool) {
	for _, f := range e.files {
		for _, b := range f.blocksOf("data") {
			if b.Labels[0] != r.kind || b.Labels[1] != name {
				continue
			}
			found = true
			e.removeBlock(f, b)
			call := e.stateCall(r, f, b, target)
			// The name keeps the file's syntax, whether it overrides, and its place among those that do.
			file := r.call + name + "._" + f.name
			e.emit(path.Join(e.dir, file), call, item{})
			if parsed := parseConfig(file, call.content.Bytes()); parsed != nil {
				e.files = append(e.files, parsed) // its arguments may have references to swap
			}
		}
	}
	if found {
		e.swaps["data."+r.kind+"."+name] = "module." + r.call + name
	}
	return found
}

// stateCall writes a module call with the arguments of a data block, in the syntax of its file.
func (e *editor) stateCall(r reader, f *config, b block, target string) *text {
	at := func(line int) diag.Pos { return e.origin(path.Join(e.dir, f.name), line) }
	name, source, start := r.call+b.Labels[1], fspath.Relative(e.dir, target), at(b.DefRange.Start.Line)
	call, argument, providers, end := &text{}, "%s = %s", "providers = { tfe = %s }", "}"
	if f.json == nil {
		call.linef(start, "module %s {\nsource = %s", quote(name), quote(source))
	} else {
		call.linef(start, `{"module": {%s: {"source": %s`, jsonString(name), jsonString(source))
		argument, providers, end = ", %q: %s", `, "providers": {"tfe": %s}`, "}}}"
	}
	for _, name := range slices.Concat(r.arguments, callArguments) {
		if expr := b.Argument(name); expr != nil {
			call.linef(at(expr.Range().Start.Line), argument, name, expr.Range().SliceBytes(f.text))
		}
	}
	if expr := b.Argument("provider"); expr != nil && r.kind != remoteState {
		call.linef(at(expr.Range().Start.Line), providers, expr.Range().SliceBytes(f.text))
	}
	call.linef(start, "%s", end)
	return call
}

// addStateModule writes the module that stands for one block. Each instance gets the first of the planned states
// whose conditions it meets, and otherwise reads its real state.
func (l *layout) addStateModule(dir string, states []stack.PlannedState) error {
	var (
		code          text
		fits, results []string
	)
	at := states[0].Pos
	for _, name := range stateArguments {
		code.linef(at, "variable %[1]q { default = null }\noutput %[1]q { value = var.%[1]s }", name)
	}
	for i, s := range states {
		result, err := l.addPlannedState(&code, dir, fmt.Sprint("planned_", i), s)
		if err != nil {
			return err
		}
		fits, results = append(fits, l.addConditions(dir, fmt.Sprint("conditions_", i), s)), append(results, result)
	}
	code.linef(at, "locals { choice = index([%s, true], true) }", strings.Join(fits, ", "))
	code.linef(at, "data %q \"real\" {\ncount = local.choice == %d ? 1 : 0", remoteState, len(states))
	for _, name := range stateArguments {
		code.linef(at, "%[1]s = var.%[1]s", name)
	}
	code.linef(at, "}")
	code.linef(at, "output \"outputs\" { value = [%s, one(data.%s.real[*].outputs)][local.choice] }", strings.Join(results, ", "), remoteState)
	l.emit(path.Join(dir, "main.tf"), &code, item{})
	return nil
}

// addPlannedState returns an expression for a planned state's outputs. The engine reads the known ones from a
// state file, so that their types, their sensitivity and the block's defaults work as they do for a real state.
func (l *layout) addPlannedState(code *text, dir, name string, s stack.PlannedState) (string, error) {
	if !s.Outputs.IsKnown() {
		return unknown, nil
	}
	known := s.Outputs.AsValueMap()
	parts := &carrier{from: readJSON(name + "_parts"), sensitive: true}
	var unknowns []string
	for _, output := range slices.Sorted(maps.Keys(known)) {
		if plain, _ := known[output].UnmarkDeep(); !plain.IsWhollyKnown() {
			unknowns = append(unknowns, quote(output)+" = "+parts.expression(plain))
			delete(known, output)
		}
	}
	state, err := statefile.WithOutputs(known)
	if err != nil {
		return "", err
	}
	carried, err := ctyjson.SimpleJSONValue{Value: cty.TupleVal(parts.parts)}.MarshalJSON()
	if err != nil {
		return "", err
	}
	l.putPrivate(path.Join(dir, name+".json"), state)
	l.putPrivate(path.Join(dir, name+"_parts.json"), carried)
	code.linef(s.Pos, "data %q %q {\nbackend = \"local\"\nconfig = { path = \"${path.module}/%[2]s.json\" }\ndefaults = var.defaults\n}", remoteState, name)
	return fmt.Sprintf("merge(data.%s.%s.outputs, {%s})", remoteState, name, strings.Join(unknowns, ", ")), nil
}

// addConditions returns an expression that says whether the module's arguments meet a planned state's conditions.
func (l *layout) addConditions(dir, name string, s stack.PlannedState) string {
	tests, patterns := []string{"true"}, []string{}
	for i, c := range s.Conditions {
		value := "var." + c.Argument
		switch c.Argument {
		case "workspace":
			value = `coalesce(var.workspace, "default")`
		case "config":
			for key := range strings.SplitSeq(c.Key, ".") {
				value += "[" + quote(key) + "]"
			}
		}
		tests, patterns = append(tests, fmt.Sprintf("can(regex(%s[%d], %s))", readJSON(name), i, value)), append(patterns, jsonString(c.Pattern))
	}
	l.putPrivate(path.Join(dir, name+".json"), []byte("["+strings.Join(patterns, ",")+"]"))
	return strings.Join(tests, " && ")
}

// readJSON returns an expression for the content of a JSON file beside the generated code.
func readJSON(name string) string { return `jsondecode(file("${path.module}/` + name + `.json"))` }

// putPrivate adds a generated file that may hold secrets.
func (l *layout) putPrivate(p string, content []byte) {
	l.put(p, item{role: generated, content: content, perm: 0o600, private: true, late: true})
	l.origins[p] = nil
}
