package change

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/redact"
)

// Diff returns the plan for display. It hides marked values, and copies of the plan's secrets and of r's.
// The keys are those of sensitive maps. They may be ordinary words, so they are hidden only as whole keys.
func (p *Plan) Diff(r *redact.Redactor, keys ...string) Diff {
	d := &differ{censor: newCensor(r.Secrets(), p)}
	d.keys = slices.Sorted(slices.Values(keys))
	var out Diff
	for _, i := range p.resources {
		switch {
		case i.action == readAction:
			out.Reads = append(out.Reads, d.address(i.address))
		case i.changes():
			out.Resources = append(out.Resources, d.resource(i))
		}
	}
	order := DisplayOrder()
	slices.SortStableFunc(out.Resources, func(a, b ResourceDiff) int {
		return cmp.Compare(slices.Index(order, a.Action), slices.Index(order, b.Action))
	})
	for _, i := range p.drift {
		out.Drift = append(out.Drift, d.resource(i))
	}
	out.Provisioners = d.provisioners(p)
	for _, name := range p.changedOutputs() {
		before, after := p.outputs[name].before, p.outputs[name].after
		if action := p.outputs[name].action; action == Create {
			before = nil
		} else if action == Delete {
			after = nil
		}
		out.Outputs = append(out.Outputs, d.attribute(name, before, after))
	}
	return out
}

var reasons = map[string]string{
	"replace_because_cannot_update":     "", // ForcedBy says more
	"replace_because_tainted":           "tainted",
	"replace_by_request":                "asked for with --replace",
	"replace_by_triggers":               "triggered by replace_triggered_by",
	"delete_because_no_resource_config": "removed from the configuration",
	"delete_because_no_module":          "its module is no longer in the configuration",
	"delete_because_wrong_repetition":   "count or for_each was added or removed",
	"delete_because_count_index":        "its index is beyond count",
	"delete_because_each_key":           "its key is no longer in for_each",
	"delete_because_no_move_target":     "moved to an address that is not in the configuration",
	"delete_because_enabled_false":      "enabled is false",
}

func (i *instance) why() string {
	words, known := reasons[i.reason]
	switch {
	case i.action == Unknown:
		return "the plan says: " + cmp.Or(i.verbs, "no action")
	case i.deposed != "":
		return "left over from an unfinished replace"
	case known:
		return words
	}
	return strings.ReplaceAll(i.reason, "_", " ")
}

func (d *differ) resource(i *instance) ResourceDiff {
	r := ResourceDiff{Resource: i.summary(), Reason: i.why(), CreateFirst: i.createsFirst()}
	r.Address, r.Previous, r.Trigger.Resource = d.address(r.Address), d.address(r.Previous), d.address(r.Trigger.Resource)
	if id := i.importing.field("id"); id != nil {
		r.ImportID = cut(d.text(id.text), 0)
		if i.before.has(func(v *value) bool { return v.sensitive && v.text == id.text }) {
			r.ImportID = redact.Mask
		}
	}
	for _, path := range i.forcedBy {
		if name := d.forcedPath(i, path); name != "" && !slices.Contains(r.ForcedBy, name) {
			r.ForcedBy = append(r.ForcedBy, name)
		}
	}
	switch {
	case i.action == noAction:
	case i.after.isNull():
		r.Attributes = d.identifying(i.before, i.before)
	case i.action != Unknown || !i.after.sensitive:
		r.Attributes = d.identifying(i.before, i.after)
		d.attributes(&r, i)
	}
	return r
}

// forcedPath formats a replace path, stopping before anything sensitive.
func (d *differ) forcedPath(i *instance, steps []string) string {
	path, before, after := "", i.before, i.after
	for _, step := range steps {
		switch {
		case path != "" && (before.isMarked() || after.isMarked()):
			return path
		case before.is(listKind) || after.is(listKind):
			if step == "" || leadingDigits(step) != len(step) { // a set's member is named by its value
				return path
			}
			path += "[" + step + "]"
		default:
			path = d.path(path, step)
		}
		before, after = before.child(step), after.child(step)
	}
	return path
}

// identifiers are the attributes that tell a reader which object this is, best first.
var identifiers = []string{"id", "name", "Name", "Sid", "key", "identifier", "bucket", "filename", "display_name"}

// identifying returns the identifiers that stay the same, each value once.
func (d *differ) identifying(before, after *value) []Node {
	var nodes []Node
	add := func(name string, was, v *value) {
		if v == nil || v.kind != stringKind || v.text == "" || v.sensitive || !unchanged(was, v) {
			return
		}
		n := Node{Name: name, Op: Kept, Shape: Scalar, After: d.literal(v)}
		if n.After != redact.Mask && !slices.ContainsFunc(nodes, func(o Node) bool { return o.After == n.After }) {
			nodes = append(nodes, n)
		}
	}
	for _, name := range identifiers {
		add(name, before.field(name), after.field(name))
	}
	add("tags.Name", before.field("tags").field("Name"), after.field("tags").field("Name"))
	return nodes
}

func (d *differ) attributes(r *ResourceDiff, i *instance) {
	fresh := i.action == Create || i.action == Replace
	for _, name := range keysOf(i.before, i.after) {
		before, after := orAbsent(i.before.field(name)), orAbsent(i.after.field(name))
		quiet := fresh && !forces(i.before.field(name), i.after.field(name))
		switch {
		case before == nil && after == nil:
		case quiet && after.is(unknownKind):
			r.Computed = append(r.Computed, name)
		case quiet && before == nil && after.is(listKind) && after.isZero(): // a block that is not used
		case unchanged(before, after), quiet && after == nil && before.isZero():
			if !slices.ContainsFunc(r.Attributes, func(n Node) bool { return n.Name == name }) {
				r.Unchanged++
			}
		default:
			r.Attributes = append(r.Attributes, d.attribute(name, before, after))
		}
	}
}

// orAbsent treats a null attribute as one that is not set.
func orAbsent(v *value) *value {
	if v.isNull() {
		return nil
	}
	return v
}

func forces(before, after *value) bool {
	flagged := func(v *value) bool { return v.forces }
	return before.has(flagged) || after.has(flagged)
}
