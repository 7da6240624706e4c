package replay

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
)

// document is a JSON object whose unknown fields pass through an edit.
type document map[string]json.RawMessage

func (d document) text(name string) string {
	text, _ := change.Decoded(d[name]).(string)
	return text
}

// set takes only values that JSON can hold.
func (d document) set(name string, value any) { d[name], _ = json.Marshal(value) }

// state is a state file that is being edited.
type state struct {
	fields    document
	resources []*resource
	byBlock   map[string]*resource // by address, with the module's keys
}

// resource is a state's entry for one block in one module instance.
type resource struct {
	fields  document
	objects []document
}

var errStateForm = errors.New("the state has an unknown form")

// parseState takes the resources from one state file, and all else from another.
func parseState(rest, withResources []byte) (*state, error) {
	s := &state{byBlock: map[string]*resource{}}
	var listed struct{ Resources []document }
	if json.Unmarshal(rest, &s.fields) != nil || json.Unmarshal(withResources, &listed) != nil {
		return nil, errStateForm
	}
	for _, fields := range listed.Resources {
		r := &resource{fields: fields}
		if json.Unmarshal(fields["instances"], &r.objects) != nil {
			return nil, errStateForm
		}
		s.add(r)
	}
	return s, nil
}

func blockAddress(module, resourceType, name string) string {
	return strings.TrimPrefix(module+"."+resourceType+"."+name, ".")
}

func (r *resource) block() string {
	return blockAddress(r.fields.text("module"), r.fields.text("type"), r.fields.text("name"))
}

func (r *resource) address(object document) string {
	switch key := change.Decoded(object["index_key"]).(type) {
	case json.Number:
		return r.block() + "[" + key.String() + "]"
	case string:
		return r.block() + addr.StringKey(key)
	}
	return r.block()
}

func (s *state) add(r *resource) {
	s.resources = append(s.resources, r)
	if r.fields.text("mode") == "managed" {
		s.byBlock[r.block()] = r
	}
}

// holders returns the addresses of the managed objects, by type and id.
func (s *state) holders() map[change.ObjectID][]string {
	holders := map[change.ObjectID][]string{}
	for _, r := range s.byBlock {
		for _, object := range r.objects {
			id := change.ObjectID{Type: r.fields.text("type"), ID: storedID(object)}
			holders[id] = append(holders[id], r.address(object))
		}
	}
	return holders
}

// resourceOf returns the entry for a change, which is new if need be.
func (s *state) resourceOf(c *planned) *resource {
	if r := s.byBlock[blockAddress(c.Module, c.Type, c.Name)]; r != nil {
		return r
	}
	r := &resource{fields: document{}}
	for name, text := range map[string]string{"module": c.Module, "mode": "managed", "type": c.Type, "name": c.Name, "provider": c.providerBlock} {
		if text != "" {
			r.fields.set(name, text)
		}
	}
	s.add(r)
	return r
}

// objectsOf returns the current and the deposed objects of a change's instance, by their deposed keys.
func (r *resource) objectsOf(c *planned) map[string]document {
	found, key := map[string]document{}, change.Decoded(c.Index)
	for _, object := range r.objects {
		if change.Decoded(object["index_key"]) == key {
			found[object.text("deposed")] = object
		}
	}
	return found
}

func (r *resource) remove(c *planned, deposed string) {
	key := change.Decoded(c.Index)
	r.objects = slices.DeleteFunc(r.objects, func(object document) bool {
		return change.Decoded(object["index_key"]) == key && object.text("deposed") == deposed
	})
}

// encode returns the state under a serial.
func (s *state) encode(serial uint64) ([]byte, error) {
	resources := []document{}
	for _, r := range s.resources {
		if len(r.objects) > 0 {
			r.fields.set("instances", r.objects)
			resources = append(resources, r.fields)
		}
	}
	s.fields.set("resources", resources)
	s.fields.set("serial", serial)
	raw, err := json.MarshalIndent(s.fields, "", "  ")
	return append(raw, '\n'), err
}
