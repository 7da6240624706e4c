package bundle

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// Value is a param, connection or secret as it was given.
type Value struct {
	stack.Input
	lines *node // where its parts are written, if that is known
	exact bool  // it is from JSON or YAML, where a null does not stand for an attribute that is not set
}

func (v Value) pos(path []string) diag.Pos {
	if v.lines == nil {
		return v.Origin.Pos
	}
	return v.lines.nearest(path)
}

// Request is what one copy of a bundle is made from.
type Request struct {
	Place
	Values  map[string]Value
	Scope   stack.Scope
	Checkov stack.Checkov // the stack's settings
	// Address says where a step's outputs are in the scope. It defaults to the step's name.
	Address func(*Step) addr.Component
	// Pos is where a missing value should be added, and Remedy says how. They default to its schema and the flags.
	Pos    diag.Pos
	Remedy string
	// These mean that what is absent is unknown rather than missing, as when the bundle is only checked or removed.
	OmitsParams, OmitsConnections bool
}

// Instance is a bundle with validated values.
type Instance struct {
	Request
	bundle *Bundle
	inputs map[string]stack.Input
	// The values as given. They are written to the files that the module may read.
	params, connections, secrets map[string]cty.Value
	// visible is the input of jq programs. Unlike the above, it includes defaults.
	visible map[string]cty.Value
}

// Instantiate validates the values, and reports every error at once. With errors, the instance must not run.
func (b *Bundle) Instantiate(r Request) (*Instance, diag.List) {
	if r.Address == nil {
		r.Address = ownAddress
	}
	in := &Instance{Request: r, bundle: b, inputs: map[string]stack.Input{}, visible: map[string]cty.Value{}}
	for name, v := range r.Values {
		in.inputs[name] = v.Input
	}
	var diags [5]diag.List
	in.params, diags[0] = in.validateSection(b.params, "params", r.OmitsParams)
	in.connections, diags[1] = in.validateSection(b.connections, "connections", r.OmitsConnections)
	diags[2], diags[3] = in.addMetadata(), in.takeSecrets()
	if diags[0].HasErrors() || diags[1].HasErrors() {
		// Running the jq programs on invalid values would only repeat the error.
		in.visible["params"], in.visible["connections"] = cty.DynamicVal, cty.DynamicVal
	}
	diags[4] = in.addEnvs()
	return in, slices.Concat(diags[:]...)
}

// validateSection validates the values of one section, and marks their sensitive parts.
func (in *Instance) validateSection(s section, key string, omits bool) (given map[string]cty.Value, diags diag.List) {
	given = map[string]cty.Value{}
	checked, visible := map[string]cty.Value{}, map[string]cty.Value{}
	for name, property := range s.properties {
		v, set := in.Values[name]
		if name == metadataName {
			continue
		}
		if !set || v.Value.IsNull() && !slices.Contains(typesOf(property), "null") {
			delete(in.inputs, name)
			if omits {
				visible[name] = cty.DynamicVal
			} else if fallback := s.defaultOf(name); !fallback.IsNull() {
				visible[name] = markSensitive(fallback, partSchemas(variants(s.node), name))
			}
			continue
		}
		v.Value = markSensitive(v.Value, partSchemas(variants(s.node), name))
		in.inputs[name], given[name], checked[name], visible[name] = v.Input, v.Value, v.Value, v.Value
		if !v.exact {
			checked[name] = withoutNulls(v.Value)
		}
	}
	in.visible[key] = cty.ObjectVal(visible)
	for _, f := range s.validate(cty.ObjectVal(checked)) {
		switch top := len(f.path) == 1 && f.missing; {
		case (top || len(f.path) == 0) && omits, top && f.path[0] == metadataName:
		case top:
			in.inputs[f.path[0]] = stack.Input{Value: cty.DynamicVal} // so that it is not reported again as a variable
			remedy := cmp.Or(in.Remedy, "Give it with --"+key+" FILE, or in a deployment's file in "+envVars+".")
			diags = append(diags, diag.Errorf("Missing "+s.word, "%s %s", f.sentence(), remedy).At(cmp.Or(in.Pos, s.nearest([]string{"properties", f.path[0]}))))
		case len(f.path) == 0:
			diags = append(diags, diag.Errorf("Invalid "+key, "%s", f.sentence("The set of "+key)).At(cmp.Or(in.Pos, s.pos)))
		default:
			at := cmp.Or(in.Values[f.path[0]].pos(f.path[1:]), s.nearest([]string{"properties", f.path[0]}))
			diags = append(diags, diag.Errorf("Invalid "+s.word, "%s", f.sentence()).At(at))
		}
	}
	return given, diags
}

func (in *Instance) addMetadata() (diags diag.List) {
	metadata := stack.Input{Value: in.metadata(), Origin: stack.Origin{Kind: stack.FromDefault, Pos: in.bundle.pos}}
	if own, set := in.Values[metadataName]; set && !own.Value.IsNull() {
		metadata.Value, diags = overridden(metadata.Value, own.Value, nil, own.pos)
		metadata.Origin = own.Origin
	}
	visible := fieldsOf(in.visible["params"])
	in.inputs[metadataName], in.params[metadataName], visible[metadataName] = metadata, metadata.Value, metadata.Value
	in.visible["params"] = cty.ObjectVal(visible)
	return diags
}

func (in *Instance) takeSecrets() (diags diag.List) {
	in.secrets = map[string]cty.Value{}
	for _, name := range keys(in.bundle.secrets) {
		declared, v := in.bundle.secrets[name], null
		for _, stored := range in.Scope.Secrets {
			if stored.Name == name && stored.Varset == "" {
				v = cty.StringVal(stored.Value)
			}
		}
		if given, set := in.Values[name]; set && !given.Value.IsNull() {
			v = given.Value
		}
		text, isText := scalarText(v)
		switch _, invalid := parseDocument(".json", []byte(text)); {
		case v.IsNull() && (in.OmitsParams || in.Scope.Offline):
			in.secrets[name] = cty.DynamicVal.Mark(stack.Sensitive)
		case v.IsNull() && declared.get("required").isTrue():
			diags = append(diags, diag.Errorf("Missing secret", "%s is required. Store it with: terrace secret set %s -d %s", name, diag.ShellWord(name), in.Deployment).At(declared.pos))
		case v.IsNull():
		case isText && declared.get("json").isTrue() && invalid != nil:
			diags = append(diags, diag.Errorf("Invalid secret", "%s must be JSON. Store it again with: terrace secret set %s -d %s", name, diag.ShellWord(name), in.Deployment).At(declared.pos))
		default:
			in.secrets[name] = v.Mark(stack.Sensitive)
		}
	}
	in.visible["secrets"] = cty.ObjectVal(in.secrets)
	return diags
}

// settingsInput is what the programs in the manifest see.
func (in *Instance) settingsInput() cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"params": in.visible["params"], "connections": in.visible["connections"]})
}

// addEnvs evaluates app.envs. One that gives null, as for a connection that is optional, is left out.
func (in *Instance) addEnvs() (diags diag.List) {
	envs, budget := map[string]cty.Value{}, funcs.NewBudget()
	for _, name := range keys(in.bundle.envs) {
		p := in.bundle.envs[name]
		v, failed := p.run(in.settingsInput(), budget)
		diags = append(diags, failed...)
		switch {
		case v.IsNull():
		case !v.IsKnown() || v.Type() == cty.String:
			envs[name] = v
		case v.Type().IsPrimitiveType():
			envs[name] = cty.StringVal(compact(toPlain(v))).WithSameMarks(v)
		default:
			diags = append(diags, diag.Errorf("Invalid value for "+p.what, "It must give a string, a number or a boolean. For a list or an object, add | tojson.").At(p.pos))
		}
	}
	in.visible["envs"] = cty.ObjectVal(envs)
	return diags
}

// Unit returns one step of the instance. Its caller sets the address and the workspace.
func (in *Instance) Unit(s *Step) (*stack.Unit, diag.List) {
	b, dir := in.bundle, s.Module.Dir
	u := &stack.Unit{
		Pos: s.Pos, Module: s.Module, Files: maps.Clone(s.generated), ExactMarks: true,
		Publish: publisher{in, s}.publish, StandIn: in.standIn(), Adopts: s.Module.Backend != "" && s.Module.Backend != "local",
		Strays: []string{path.Join(dir, "terraform.tfstate")},
	}
	if lockFile := path.Join(dir, ".terraform.lock.hcl"); b.has(lockFile) {
		u.LockFile = lockFile
	}
	// The vendor's own modules read these.
	values := map[string][]byte{
		path.Join(dir, "_params.auto.tfvars.json"):      knownJSON(in.params),
		path.Join(dir, "_connections.auto.tfvars.json"): knownJSON(in.connections),
		path.Join(b.Dir, "secrets.json"):                knownJSON(in.secrets),
	}
	maps.Copy(u.Files, values)
	u.IfNamed = keys(values)
	// The vendor's provider validates against this file. A committed one may have the types that were not found.
	if file := path.Join(b.Dir, filenames.BundleArtifactSchema); !b.artifacts.unresolved || !b.has(file) {
		u.Files[file] = encode(b.artifacts.plain())
	}
	var diags, invalid diag.List
	u.Inputs, diags = in.inputsOf(s)
	u.Checkov, invalid = s.checkov(in.Checkov, in.settingsInput())
	return u, append(diags, invalid...)
}

func (b *Bundle) has(name string) bool {
	_, ok := b.tree.File(name)
	return ok
}

// inputsOf gives a step's variables their values. Its own auto files set only those that the manifest does not have.
func (in *Instance) inputsOf(s *Step) (map[string]stack.Input, diag.List) {
	tree, own := in.bundle.tree, in.bundle.inputs()
	declared := maps.Clone(s.Module.Variables)
	maps.Copy(declared, own)
	inputs, diags := vars.Resolve(declared, vars.Sources{Tree: tree, Files: vars.AutoFiles(tree, s.Module.Dir)})
	maps.DeleteFunc(inputs, func(name string, _ stack.Input) bool { _, owned := own[name]; return owned })
	for name, v := range s.Module.Variables {
		given, set := in.inputs[name]
		_, owned := own[name]
		if set {
			inputs[name] = given
		} else if fallback, has := in.bundle.defaultInput(name, v); owned && has {
			inputs[name] = fallback
		}
	}
	return inputs, diags
}

// defaultInput returns the schema's default for an optional param, as the vendor's form would fill it in, or else the
// variable's own. Passing it lets a later run see that it has changed, and hides it if it is sensitive.
func (b *Bundle) defaultInput(name string, v stack.Variable) (stack.Input, bool) {
	fallback, pos := v.Default, v.Pos
	if written := b.params.get("properties", name, "default"); written != nil && !requires(b.params.node, name) {
		fallback, pos = written.value(), written.pos
	} else if v.Required || !fallback.IsWhollyKnown() {
		return stack.Input{}, false
	}
	fallback = markSensitive(fallback, partSchemas(variants(b.params.node), name))
	return stack.Input{Value: fallback, Origin: stack.Origin{Kind: stack.FromDefault, Pos: pos}}, true
}

// knownJSON encodes the values that are known. In a preview, unknown ones reach the module as inputs instead.
func knownJSON(values map[string]cty.Value) []byte {
	known := map[string]any{}
	for name, v := range values {
		if v.IsWhollyKnown() {
			known[name] = toPlain(v)
		}
	}
	return encode(known)
}
