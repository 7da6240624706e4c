package rego

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// shape is what is known of a value before there is a plan. A nil shape may be anything.
type shape struct {
	kind   shapeKind
	name   string            // of a record or list in messages; a constant's text
	fields map[string]*shape // of a record
	each   *shape            // the elements of a collection
	words  []string          // all that a word can be
	items  []*shape          // of what is written out in the policy
	lacks  diag.List         // why it is empty or zero
}

type shapeKind int

const (
	record     shapeKind = iota // an object whose keys the plan format fixes
	list                        // an array of the plan
	set                         // its elements are its keys
	collection                  // any keys may lead to its elements
	word                        // one of a few strings
	mapping                     // an object of the plan whose keys are the module's names
	section                     // the value of any key of the plan itself
	text                        // any string of the plan
	constant                    // a string in the policy
	scalar                      // a number, boolean or null in the policy
	array                       // an array in the policy
	table                       // an object in the policy; each has its keys
	choice                      // one of several values in the policy
	empty                       // a collection that has no elements for lack of data
	zero                        // the count of such a collection
)

func (s *shape) is(kind shapeKind) bool { return s != nil && s.kind == kind }

// written reports whether the value is a literal in the policy.
func (s *shape) written() bool {
	return s.is(constant) || s.is(scalar) || s.is(choice) || (s.is(array) || s.is(set)) && len(s.items) > 0
}

// planned reports whether it is a part of the plan whose type is known.
func (s *shape) planned() bool {
	return s.is(record) || s.is(list) || s.is(mapping) || s.is(word) || s.is(text)
}

// hasValue reports whether it is a variable or an output, which keep their value under that key.
func (s *shape) hasValue() bool { return s.is(record) && slices.Contains(s.keys(), "value") }

// describe names a written value in a message.
func (s *shape) describe() string {
	switch {
	case s.is(constant):
		return strconv.Quote(s.name)
	case s.is(array):
		return "a list"
	case s.is(set):
		return "a set"
	}
	return s.name
}

func (s *shape) keys() []string { return slices.Sorted(maps.Keys(s.fields)) }

// planFormat is the JSON of a plan, with the keys that either engine writes.
type planFormat struct {
	root  *shape
	input *shape          // the plan itself, or an object that holds it
	keys  map[string]bool // at any depth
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
	mapOf := func(s *shape) *shape { return &shape{kind: mapping, each: s} }
	str := &shape{kind: text}
	mode := &shape{kind: word, name: "mode", words: []string{"managed", "data", "ephemeral", "list"}}
	action := &shape{kind: word, name: "action", words: []string{"no-op", "create", "read", "update", "delete", "forget", "open"}}

	change := object("a change",
		"before after after_unknown before_sensitive after_sensitive replace_paths importing generated_config before_identity after_identity",
		fields{"actions": listOf(action)})
	resourceChange := object("a resource change",
		"previous_address module_address index index_unknown provider_name deposed action_reason",
		fields{"address": str, "type": str, "name": str, "mode": mode, "change": change})

	resource := object("a resource's values",
		"index provider_name schema_version values sensitive_values depends_on tainted deposed_key identity identity_schema_version",
		fields{"address": str, "type": str, "name": str, "mode": mode})
	module := object("a module's values", "address child_modules", fields{"resources": listOf(resource)})
	module.fields["child_modules"] = listOf(module)
	values := object("a set of values", "", fields{
		"root_module": module, "outputs": mapOf(object("an output", "sensitive deprecated type value", nil)),
	})

	block := object("a resource's configuration",
		"provider_config_key provisioners expressions schema_version count_expression for_each_expression depends_on",
		fields{"address": str, "type": str, "name": str, "mode": mode})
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
	f.root.each, f.input = &shape{kind: section}, f.root
	return f
}

// newSetFormat is the input of a policy set: the plan, and what Run.document makes.
func newSetFormat() planFormat {
	type fields = map[string]*shape
	object := func(name string, fixed fields) *shape { return &shape{kind: record, name: name, fields: fixed} }
	str := &shape{kind: text}
	texts := &shape{kind: list, name: "a list", each: str}
	variable := object("a variable of the run", fields{
		"sensitive": nil, "category": {kind: word, name: "category", words: []string{"input", "environment"}},
	})
	workspace := object("the workspace", fields{
		"id": str, "name": str, "created_at": str, "description": nil, "execution_mode": str, "auto_apply": nil, "tags": texts, "working_directory": str,
		"tag_bindings": {kind: list, name: "a list", each: object("a tag", fields{"key": str, "value": nil, "inherited": nil})},
		"vcs_repo":     object("the repository", fields{"identifier": str, "display_identifier": str, "branch": str, "ingress_submodules": nil}),
	})
	f := newPlanFormat()
	f.input = object("a policy set's input", fields{"plan": f.root, "run": object("the run", fields{
		"id": str, "created_at": str, "created_by": str, "message": str, "commit_sha": nil,
		"is_destroy": nil, "refresh": nil, "refresh_only": nil, "speculative": nil, "replace_addrs": texts, "target_addrs": texts,
		"variables": {kind: mapping, each: variable}, "workspace": workspace,
		"organization": object("the organization", fields{"name": str}), "project": object("the project", fields{"id": str, "name": str}),
	})})
	return f
}

// ofSet reports whether the input is that of a policy set.
func (f planFormat) ofSet() bool { return f.input != f.root }

// combined reports whether reading a key from a section assumes that input is a list of files, as with `conftest --combine`.
func (f planFormat) combined(key string) bool {
	_, ofPlan := f.root.fields[key]
	_, ofState := f.root.fields["prior_state"].fields[key]
	return key == "contents" || key == "path" || ofPlan && !ofState
}
