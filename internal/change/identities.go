package change

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/heap"
	"github.com/terrace/terrace/internal/redact"
)

// Identity says which object a managed resource instance is. It holds nothing sensitive.
type Identity struct {
	Address, Type string
	ID            string   // "" if it has none, or a sensitive one
	Aliases       []string // its other names in the cloud
}

// aliases are the attributes by which clouds also name an object.
var aliases = []string{"arn", "self_link"}

// Identities lists the managed instances by address. It leaves out a name that is sensitive or holds a secret.
func (c *Contents) Identities(known *redact.Redactor) []Identity {
	hide := c.censor(known)
	public := func(v *value) string {
		if !v.is(stringKind) && !v.is(numberKind) || v.sensitive || hide.text(v.text) != v.text {
			return ""
		}
		return v.text
	}
	var all []Identity
	for i, key := range c.order {
		o := c.objects[key]
		if !o.managed {
			continue
		}
		names := append([]string{"id"}, aliases...)
		if i == 0 || c.order[i-1].address != key.address { // a deposed object only adds its names to its instance's
			all = append(all, Identity{Address: hide.address(key.address), Type: o.resourceType, ID: public(o.attributes.field("id"))})
			names = aliases
		}
		last := &all[len(all)-1]
		for _, name := range names {
			if alias := public(o.attributes.field(name)); alias != "" && alias != last.ID {
				last.Aliases = append(last.Aliases, alias)
			}
		}
	}
	return all
}

// ReadIdentities gives what ReadContents, MarkAsPlanned and Identities would. It keeps only each object's names and
// secrets, since the values of a whole state take many times its size.
func ReadIdentities(raw []byte, plans []*Plan, known *redact.Redactor) ([]Identity, error) {
	f, err := DecodeState(raw)
	if err != nil {
		return nil, err
	}
	found, planned := secrets{}, map[objectKey][]*instance{}
	for _, p := range plans {
		maps.Copy(found, p.secrets)
		for _, i := range p.resources {
			key := objectKey{i.address, i.deposed}
			planned[key] = append(planned[key], i)
		}
	}
	var garbage heap.Meter
	c, err := f.objects(func(key objectKey, resourceType string, i stateInstanceJSON) *value {
		garbage.Add(len(i.Attributes))
		if paths, _ := Decoded(i.Sensitive).([]any); len(paths)+len(planned[key]) == 0 {
			i.Attributes = onlyNames(i.Attributes)
		}
		all := attributesOf(resourceType, i)
		for _, change := range planned[key] {
			all.markLike(change.before)
			all.markLike(change.after)
		}
		found.add(all)
		maps.DeleteFunc(all.fields, func(name string, _ *value) bool { return !isName(name) })
		return all
	})
	if err != nil {
		return nil, err
	}
	for _, o := range f.doc.Outputs {
		if o.Sensitive {
			found.add(o.value())
		}
	}
	maps.Copy(c.secrets, found)
	return c.Identities(known), nil
}

func isName(attribute string) bool { return attribute == "id" || slices.Contains(aliases, attribute) }

// onlyNames leaves out an object's other attributes, without decoding them.
func onlyNames(attributes part) part {
	var all map[string]part
	_ = json.Unmarshal(attributes, &all) // what is no object has no names
	names := map[string]json.RawMessage{}
	for name, text := range all {
		if isName(name) {
			names[name] = json.RawMessage(text)
		}
	}
	text, _ := json.Marshal(names) // each was valid as part of the whole
	return text
}
