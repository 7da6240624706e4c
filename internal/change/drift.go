package change

import (
	"slices"
	"strconv"
	"strings"
)

// DriftKind is what happened to an object outside Terraform.
type DriftKind string

// The kinds of drift.
const (
	DriftChanged DriftKind = "changed"
	DriftDeleted DriftKind = "deleted" // or changed so much that its provider no longer recognises it
)

// Drift is an object that was changed outside Terraform.
type Drift struct {
	Address    string
	Kind       DriftKind
	Attributes []string
	// Found identifies the actual values of those attributes. It can hold secrets.
	Found string
}

// relevantJSON is an attribute that some change of the plan is worked out from. No path means the whole object.
type relevantJSON struct {
	Resource  string
	Attribute []document
}

// Drift returns what the engine found changed and the plan acts on: by putting it back,
// or by passing it on to an output or to another resource.
func (p *Plan) Drift() []Drift { return p.differing(false) }

// Differences returns all that the engine found to differ from the state, whatever the plan does about it.
func (p *Plan) Differences() []Drift { return p.differing(true) }

func (p *Plan) differing(everything bool) []Drift {
	planned := map[string]*instance{}
	for _, i := range p.resources {
		planned[i.name()] = i
	}
	relevant := map[string][]relevantJSON{}
	for _, r := range p.relevant {
		relevant[r.Resource] = append(relevant[r.Resource], r)
	}
	var all []Drift
	for _, found := range p.refreshed {
		plan := planned[found.name()]
		uses := relevant[found.address]
		if block, keyed := cutInstanceKey(found.address); keyed {
			uses = slices.Concat(uses, relevant[block])
		}
		if found.action == Delete {
			if everything || plan != nil && plan.action != noAction {
				all = append(all, Drift{Address: found.address, Kind: DriftDeleted, Attributes: []string{}})
			}
			continue
		}
		drift := Drift{Address: found.address, Kind: DriftChanged}
		for _, name := range keysOf(found.before, found.after) {
			was, is := found.before.field(name), found.after.field(name)
			passedOn := func(r relevantJSON) bool { return len(r.Attribute) == 0 || r.Attribute[0].data == name }
			if !alike(was, is) && (everything || plan.touches(name) || slices.ContainsFunc(uses, passedOn)) {
				drift.Attributes = append(drift.Attributes, name)
				drift.Found += strconv.Quote(name)
				if is != nil {
					drift.Found += is.identity()
				}
			}
		}
		if len(drift.Attributes) > 0 {
			all = append(all, drift)
		}
	}
	return all
}

// cutInstanceKey splits an address before its last instance key.
func cutInstanceKey(address string) (block string, keyed bool) {
	opening := "["
	if strings.HasSuffix(address, `"]`) {
		opening = `["`
	}
	if i := strings.LastIndex(address, opening); i > 0 && strings.HasSuffix(address, "]") {
		return address[:i], true
	}
	return address, false
}

// touches reports whether the change sets an attribute. One that merely becomes unknown is the provider's to compute.
func (i *instance) touches(name string) bool {
	if i == nil || i.action != Update && i.action != Replace {
		return false
	}
	if after := i.after.field(name); !after.is(unknownKind) {
		return !alike(i.before.field(name), after)
	}
	return slices.ContainsFunc(i.forcedBy, func(path []string) bool { return len(path) > 0 && path[0] == name })
}

// alike is like equal, but treats null as equal to the empty values that providers return instead of it.
func alike(a, b *value) bool {
	switch {
	case a.isNull() || b.isNull():
		return a.isZero() && b.isZero()
	case a.kind != b.kind || a.text != b.text:
		return false
	}
	return slices.EqualFunc(a.items, b.items, alike) && !slices.ContainsFunc(keysOf(a, b), func(key string) bool {
		x, y := a.field(key), b.field(key)
		// A key that only one side has is a map's, such as a tag, which counts even if it is empty.
		return !alike(x, y) || (x == nil || y == nil) && (x.is(stringKind) || y.is(stringKind))
	})
}
