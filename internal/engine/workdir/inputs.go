package workdir

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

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
		// The engine already hides what the module declares sensitive or ephemeral.
		if declared && hasMark(in.Value, stack.Sensitive) && !variable.Sensitive && !variable.Ephemeral {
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
