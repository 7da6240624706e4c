package workdir

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// Values returns the inputs of the last Build.
func (d *Dir) Values() engine.Values { return d.layout.given }

// value is one line of the variable file.
type value struct {
	name      string
	value     cty.Value // known and unmarked
	origin    diag.Pos
	ephemeral bool
}

func (g *generator) sets(name string) bool {
	return slices.ContainsFunc(g.values, func(v value) bool { return v.name == name })
}

// addDefaults passes the default explicitly for each variable that has no input but has a TF_VAR_, so that the TF_VAR_
// does not set it. The unit's programs still see that TF_VAR_.
func (g *generator) addDefaults() error {
	for _, name := range slices.Sorted(maps.Keys(g.Unit.Module.Variables)) {
		_, isInput := g.Unit.Inputs[name]
		_, inEnvironment := g.Environment[name]
		variable := g.Unit.Module.Variables[name]
		switch {
		case isInput || !inEnvironment:
		case variable.Required || variable.Ephemeral || variable.Default == cty.NilVal || !variable.Default.IsWhollyKnown():
			g.given.Unset = append(g.given.Unset, name)
		default:
			plain, _ := variable.Default.UnmarkDeep()
			g.values = append(g.values, value{name: name, value: plain, origin: variable.Pos})
		}
	}
	return nil
}

// dropAutoFiles removes the variable files that the engine would load by itself, unless every value
// in them is overridden, as it is for a root module.
func (g *generator) dropAutoFiles() error {
	for _, name := range g.names() {
		p := path.Join(g.module, name)
		if !source.IsAutoLoaded(name) || g.items[p].role == generated {
			continue
		}
		if g.ejected != nil || !g.overridesAllOf(p) {
			g.removeFile(p)
		}
	}
	return nil
}

func (g *generator) overridesAllOf(p string) bool {
	it, ok := g.targetOf(p)
	if !ok {
		return false
	}
	content, err := it.bytes(g.Tree.Blobs)
	if err != nil {
		return false
	}
	file, diags := module.Parse(path.Base(p), content)
	if diags.HasErrors() {
		return false
	}
	attributes, problems := file.Body.JustAttributes()
	for name := range attributes {
		if _, declared := g.Unit.Module.Variables[name]; declared && !g.sets(name) {
			return false
		}
	}
	return !problems.HasErrors()
}

// writeValues makes the variable file. It is JSON, in which the engine takes "${" as it stands.
func (g *generator) writeValues() error {
	var file text
	var static []byte
	var ephemeral []string
	file.linef(diag.Pos{}, "{")
	for i, v := range g.values {
		encoded, err := ctyjson.Marshal(v.value, v.value.Type())
		if err != nil {
			return diag.Errorf("Value cannot be passed to the engine",
				"It holds something that JSON cannot represent, such as an infinite number.").At(firstPos(v.origin, g.Unit.Pos))
		}
		comma := ","
		if i == len(g.values)-1 {
			comma = ""
		}
		file.linef(v.origin, "%s: %s%s", jsonString(v.name), encoded, comma)
		if v.ephemeral {
			ephemeral = append(ephemeral, jsonString(v.name)+": "+string(encoded))
		} else {
			static = append(append(static, jsonString(v.name)...), encoded...)
		}
	}
	file.linef(diag.Pos{}, "}")
	g.static = source.HashOf(static)
	switch {
	case g.ejected != nil:
		g.emit(g.lastPath(".auto.tfvars.json", source.IsAutoLoaded), &file, item{private: true})
	case len(g.values) > 0:
		g.origins[engine.ValuesName] = file.origins
		g.given.File, g.given.Ephemeral = file.content.Bytes(), []byte("{"+strings.Join(ephemeral, ", ")+"}")
		g.describeValues()
	}
	return nil
}

func (g *generator) describeValues() {
	described := &g.given
	described.Texts = map[string]string{}
	for _, v := range g.values {
		variable := g.Unit.Module.Variables[v.name]
		text, err := convert.Convert(v.value, cty.String)
		if err == nil && !text.IsNull() && (!variable.Typed || variable.Type.IsPrimitiveType()) {
			described.Texts[v.name] = text.AsString()
		}
	}
	for _, f := range g.files {
		described.Encrypts = described.Encrypts || bytes.Contains(f.text, []byte("key_provider"))
		described.Constants = described.Constants || slices.ContainsFunc(f.blocksOf("variable"), func(b block) bool { return b.Argument("const") != nil })
	}
}
