package workdir

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// value is one line of the variable file.
type value struct {
	name      string
	value     cty.Value // known and unmarked
	origin    diag.Pos
	ephemeral bool
}

func (g *generator) addInputs() error {
	for _, name := range slices.Sorted(maps.Keys(g.Unit.Inputs)) {
		in, variable := g.Unit.Inputs[name], g.Unit.Module.Variables[name]
		origin := firstPos(in.Origin.Pos, variable.Pos)
		plain, _ := in.Value.UnmarkDeep()
		declared := g.declares("variable", name)
		if g.ejected != nil && (variable.Ephemeral || hasMark(in.Value, stack.Ephemeral)) {
			g.ejected.Supply = append(g.ejected.Supply, name)
			continue
		}
		if !plain.IsWhollyKnown() {
			if declared {
				g.preview(name, in.Value, origin)
			}
			continue
		}
		if declared {
			plain = g.keepType(name, in.Value, origin)
		}
		g.values = append(g.values, value{name, plain, origin, variable.Ephemeral})
		if declared && hasMark(in.Value, stack.Sensitive) {
			g.marks.linef(variable.Pos, "variable %s { sensitive = true }", quote(name))
		}
	}
	return nil
}

func hasMark(v cty.Value, mark stack.Mark) bool {
	_, marks := v.UnmarkDeep()
	_, ok := marks[mark]
	return ok
}

// writeValues makes the variable file. It is JSON, in which the engine takes "${" as it stands.
func (g *generator) writeValues() error {
	var file text
	var static []byte
	file.linef(diag.Pos{}, "{")
	for i, v := range g.values {
		encoded, err := ctyjson.Marshal(v.value, v.value.Type())
		if err != nil {
			return diag.Errorf("Value cannot be passed to the engine",
				"It holds something that JSON cannot spell, such as an infinite number.").At(firstPos(v.origin, g.Unit.Pos))
		}
		comma := ","
		if i == len(g.values)-1 {
			comma = ""
		}
		file.linef(v.origin, "%s: %s%s", jsonString(v.name), encoded, comma)
		if !v.ephemeral {
			static = append(append(static, jsonString(v.name)...), encoded...)
		}
	}
	file.linef(diag.Pos{}, "}")
	g.static = source.HashOf(static)
	g.emit(g.lastPath(".auto.tfvars.json", source.IsAutoLoaded), &file, item{private: true})
	return nil
}
