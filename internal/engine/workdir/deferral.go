package workdir

import (
	"strings"

	"github.com/terrace/terrace/internal/engine/deferral"
)

// holdOutputs makes the held outputs depend on a resource that the plan leaves out, so that it leaves them out too.
func (g *generator) holdOutputs() {
	if len(g.HeldOutputs) == 0 {
		return
	}
	kind, name, _ := strings.Cut(deferral.Placeholder, ".")
	g.additions.linef(g.Unit.Pos, "resource %q %q {}", kind, name)
	for _, output := range g.HeldOutputs {
		g.marks.linef(g.Unit.Module.Outputs[output].Pos, "output %s { value = %s.id }", quote(output), deferral.Placeholder)
	}
}
