package change

import (
	"fmt"
	"slices"
	"strings"
)

// LookAlikes lists the types of which the plan creates several objects with the same known values. Only the order of their
// providers' calls can tell those apart.
func (p *Plan) LookAlikes() (types []string) {
	seen := map[string]bool{}
	for _, i := range p.resources {
		resourceType := i.subject.Type
		if i.action != Create && i.action != Replace || slices.Contains(types, resourceType) {
			continue
		}
		var look strings.Builder
		look.WriteString(resourceType + " ")
		i.after.writeKnown(&look)
		if seen[look.String()] {
			types = append(types, resourceType)
		}
		seen[look.String()] = true
	}
	return types
}

// writeKnown writes what the engine's JSON shows of a value: an unknown field is left out, and an unknown item is null.
func (v *value) writeKnown(b *strings.Builder) {
	if v.isNull() || v.is(unknownKind) {
		b.WriteString("null,")
		return
	}
	fmt.Fprintf(b, "%d%q(", v.kind, v.text)
	for _, item := range v.items {
		item.writeKnown(b)
	}
	for _, key := range keysOf(v) {
		if field := v.fields[key]; !field.is(unknownKind) {
			fmt.Fprintf(b, "%q:", key)
			field.writeKnown(b)
		}
	}
	b.WriteString("),")
}
