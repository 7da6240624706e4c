package rego

import (
	"maps"
	"slices"
	"strings"
)

// shape is what is known of a value before there is a plan. A nil shape may be anything.
type shape struct {
	kind   shapeKind
	name   string            // of a record or list in messages; a constant's text
	fields map[string]*shape // of a record
	each   *shape            // the elements of a collection
	words  []string          // all that a word can be
}

type shapeKind int

const (
	record     shapeKind = iota // an object whose keys the plan format fixes
	list                        // an array of the plan
	set                         // its elements are its keys
	collection                  // any keys may lead to its elements
	word                        // one of a few strings
	constant                    // a string in the policy
)

func (s *shape) is(kind shapeKind) bool { return s != nil && s.kind == kind }

func (s *shape) keys() []string { return slices.Sorted(maps.Keys(s.fields)) }

// planFormat is the JSON of a plan, with the keys that either engine writes.
type planFormat struct {
	root *shape
	keys map[string]bool // at any depth
}

func newPlanFormat() planFormat {
	type fields = map[string]*shape
	f := planFormat{keys: map[string]bool{}}
	// object makes a record. The values of the keys in open depend on providers or on the module.
	object := func(name, open string, fixed fields) *shape {
		s := &shape{kind: record, name: name, fields: fields{}}
		for key := range strings.FieldsSeq(open) {
			s.fields[key] = nil
		}
		maps.Copy(s.fields, fixed)
		for key := range s.fields {
			f.keys[key] = true
		}
		return s
	}
	listOf := func(s *shape) *shape { return &shape{kind: list, name: "a list", each: s} }
	mapOf := func(s *shape) *shape { return &shape{kind: collection, each: s} }
	mode := &shape{kind: word, name: "mode", words: []string{"managed", "data", "ephemeral", "list"}}
	action := &shape{kind: word, name: "action", words: []string{"no-op", "create", "read", "update", "delete", "forget", "open"}}

	change := object("a change",
		"before after after_unknown before_sensitive after_sensitive replace_paths importing generated_config before_identity after_identity",
		fields{"actions": listOf(action)})
	resourceChange := object("a resource change",
		"address previous_address module_address type name index index_unknown provider_name deposed action_reason",
		fields{"mode": mode, "change": change})

	resource := object("a resource's values",
		"address type name index provider_name schema_version values sensitive_values depends_on tainted deposed_key identity identity_schema_version",
		fields{"mode": mode})
	module := object("a module's values", "address child_modules", fields{"resources": listOf(resource)})
	module.fields["child_modules"] = listOf(module)
	values := object("a set of values", "", fields{
		"root_module": module, "outputs": mapOf(object("an output", "sensitive deprecated type value", nil)),
	})

	block := object("a resource's configuration",
		"address type name provider_config_key provisioners expressions schema_version count_expression for_each_expression depends_on",
		fields{"mode": mode})
	call := object("a module call", "source expressions count_expression for_each_expression module version_constraint depends_on", nil)
	call.fields["module"] = object("a module's configuration", "outputs variables actions",
		fields{"resources": listOf(block), "module_calls": mapOf(call)})
	provider := object("a provider's configuration", "name full_name alias version_constraint module_address expressions", nil)

	f.root = object("a plan",
		"format_version terraform_version timestamp applyable complete errored checks relevant_attributes action_invocations deferred_action_invocations",
		fields{
			"variables":        mapOf(object("a variable", "value", nil)),
			"planned_values":   values,
			"prior_state":      object("the prior state", "format_version terraform_version checks", fields{"values": values}),
			"configuration":    object("the configuration", "", fields{"root_module": call.fields["module"], "provider_config": mapOf(provider)}),
			"resource_changes": listOf(resourceChange),
			"resource_drift":   listOf(resourceChange),
			"deferred_changes": listOf(object("a deferred change", "reason", fields{"resource_change": resourceChange})),
			"output_changes":   mapOf(change),
		})
	return f
}
