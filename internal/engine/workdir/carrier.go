package workdir

import (
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// unknown is the one expression that the engine knows nothing of while it plans: not its type, nor whether it is null.
const unknown = "jsondecode(timestamp())"

// carrier is a generated variable that brings values to generated expressions, so that no .tf file holds one.
type carrier struct {
	name      string
	sensitive bool
	ephemeral bool
	parts     []cty.Value
}

// expression spells an unmarked value, with its known parts read from the carrier.
func (c *carrier) expression(v cty.Value) string {
	ty := v.Type()
	switch {
	case !v.IsKnown() && ty.IsPrimitiveType():
		return "to" + ty.FriendlyName() + "(" + unknown + ")"
	case !v.IsKnown():
		return unknown
	case v.IsWhollyKnown() && (v.IsNull() || !holdsSet(v)):
		c.parts = append(c.parts, v)
		return fmt.Sprintf("var.%s[%d]", c.name, len(c.parts)-1)
	}
	keyed := ty.IsObjectType() || ty.IsMapType()
	var parts []string
	for key, element := range v.Elements() {
		part := c.expression(element)
		if keyed {
			part = quote(key.AsString()) + " = " + part
		}
		parts = append(parts, part)
	}
	list := strings.Join(parts, ", ")
	switch {
	case keyed:
		return "{" + list + "}"
	case ty.IsSetType() && ty.ElementType().IsPrimitiveType():
		return "toset([" + list + "])"
	}
	return "[" + list + "]"
}

// declare adds the carrier's variable and its value.
func (g *generator) declare(c *carrier, origin diag.Pos) {
	if len(c.parts) == 0 {
		return
	}
	g.additions.linef(origin, "variable %s {\n  sensitive = %t", quote(c.name), c.sensitive)
	if c.ephemeral {
		g.additions.linef(origin, "  ephemeral = true")
	}
	g.additions.linef(origin, "}")
	g.values = append(g.values, value{c.name, cty.TupleVal(c.parts), origin, c.ephemeral})
}
