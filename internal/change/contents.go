package change

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/redact"
)

// Contents is a state with its values, for reading and comparing. It holds sensitive values in clear, and its methods hide them.
type Contents struct {
	objects map[objectKey]*stateObject
	order   []objectKey
	outputs map[string]*value
	secrets secrets
}

type stateObject struct {
	resourceType string
	managed      bool
	tainted      bool
	attributes   *value
	dependencies []string
}

// ReadContents reads a state file that ParseState accepts. An encrypted one has no contents.
func ReadContents(raw []byte) (*Contents, error) {
	f, err := DecodeState(raw)
	if err != nil {
		return nil, err
	}
	c, err := f.objects(func(_ objectKey, resourceType string, i stateInstanceJSON) *value {
		return attributesOf(resourceType, i)
	})
	if err != nil {
		return nil, err
	}
	for name, o := range f.doc.Outputs {
		c.outputs[name] = o.value()
		c.secrets.add(c.outputs[name])
	}
	return c, nil
}

// objects returns the contents without the outputs. It calls attributes for those of each object.
func (f *StateFile) objects(attributes func(key objectKey, resourceType string, i stateInstanceJSON) *value) (*Contents, error) {
	c := &Contents{objects: map[objectKey]*stateObject{}, outputs: map[string]*value{}, secrets: secrets{}}
	for _, r := range f.doc.Resources {
		for _, i := range r.Instances {
			address, err := r.address(i)
			if err != nil {
				return nil, err
			}
			key := objectKey{address, i.Deposed}
			o := &stateObject{r.Type, r.managed(), i.Status == "tainted", attributes(key, r.Type, i), i.Dependencies}
			c.secrets.add(o.attributes)
			if r.Type == "terraform_remote_state" { // the state does not say which of the other's outputs are sensitive
				o.attributes.field("outputs").mark()
				o.attributes.field("config").mark()
			}
			c.objects[key] = o
		}
	}
	c.order = sortedKeys(c.objects)
	return c, nil
}

// attributesOf returns an object's attributes as a plan has them: marked, and without the types that a state adds.
func attributesOf(resourceType string, i stateInstanceJSON) *value {
	all := newValue(Decoded(i.Attributes), nil, nil)
	for _, path := range newValue(Decoded(i.Sensitive), nil, nil).items {
		all.markPath(path.items)
	}
	for name, attribute := range all.fields {
		if attribute.isTyped() {
			all.fields[name] = attribute.field("value")
		}
	}
	if resourceType == "terraform_data" { // it copies the value, but not the marks
		all.field("output").markLike(all.field("input"))
	}
	return all
}

func sortedKeys(objects map[objectKey]*stateObject) []objectKey {
	return slices.SortedFunc(maps.Keys(objects), func(a, b objectKey) int {
		return compareAddresses(a.address+" "+a.deposed, b.address+" "+b.deposed)
	})
}

// MarkAsPlanned also hides what a plan of the same unit calls sensitive. Older engines do not record in a state which
// attributes a provider's schema hides, but they do in a plan.
func (c *Contents) MarkAsPlanned(p *Plan) {
	for _, i := range p.resources {
		if o := c.objects[objectKey{i.address, i.deposed}]; o != nil && o.managed {
			o.attributes.markLike(i.before)
			o.attributes.markLike(i.after)
			c.secrets.add(o.attributes)
		}
	}
	maps.Copy(c.secrets, p.secrets)
}

// Empty reports whether the state has no objects that can be read.
func (c *Contents) Empty() bool { return len(c.objects) == 0 }

func (c *Contents) censor(known *redact.Redactor) censor {
	return newCensor(known.Secrets(), &Plan{secrets: c.secrets})
}

// Dependents lists the managed instances that were made from a resource, directly or not. block has no instance keys.
func (c *Contents) Dependents(block string, known *redact.Redactor) (addresses []string) {
	hide := c.censor(known)
	for _, key := range c.order {
		if o := c.objects[key]; o.managed && slices.Contains(o.dependencies, block) {
			addresses = append(addresses, hide.address(key.address))
		}
	}
	return slices.Compact(addresses)
}

// Revision is how one instance differs between two states. It names attributes, and has no values.
type Revision struct {
	Action     Action // Create, Update, Replace, Delete or Move; "" if it is the same
	Attributes []string
	Previous   string // its address in the earlier state, if that was another
	Tainted    bool   // the later state has it as tainted
}

// Revision compares an instance with what an earlier state has of it. A new id counts as a replace.
func (c *Contents) Revision(address string, earlier *Contents) (r Revision) {
	key := objectKey{address: address}
	was, is := earlier.objects[key], c.objects[key]
	if was == nil && is != nil {
		r.Previous = c.formerAddress(is, earlier)
		was = earlier.objects[objectKey{address: r.Previous}]
	}
	switch {
	case was == nil && is == nil:
		return r
	case was == nil:
		return Revision{Action: Create, Tainted: is.tainted}
	case is == nil:
		return Revision{Action: Delete}
	}
	r.Attributes = slices.DeleteFunc(keysOf(was.attributes, is.attributes), func(name string) bool {
		return alike(was.attributes.field(name), is.attributes.field(name))
	})
	r.Tainted = is.tainted
	switch {
	case slices.Contains(r.Attributes, "id"):
		r.Action = Replace
	case len(r.Attributes) > 0, is.tainted && !was.tainted:
		r.Action = Update
	case r.Previous != "":
		r.Action = Move
	}
	return r
}

// formerAddress finds the one instance that has left the state, and had an object's type and id.
func (c *Contents) formerAddress(o *stateObject, earlier *Contents) string {
	var found []string
	for key, was := range earlier.objects {
		id := was.attributes.field("id")
		if c.objects[key] == nil && was.resourceType == o.resourceType && !id.isZero() && equal(id, o.attributes.field("id")) {
			found = append(found, key.address)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// DiffFrom returns how the state differs from an earlier one, for display. Compared with an empty state, it shows everything.
func (c *Contents) DiffFrom(earlier *Contents, known *redact.Redactor) Diff {
	p := &Plan{outputs: map[string]*output{}, secrets: maps.Clone(c.secrets)}
	maps.Copy(p.secrets, earlier.secrets)
	both := maps.Clone(earlier.objects)
	maps.Copy(both, c.objects)
	for _, key := range sortedKeys(both) {
		i := &instance{address: key.address, deposed: key.deposed}
		was, is := earlier.objects[key], c.objects[key]
		if was != nil {
			i.before = was.attributes
		}
		if is != nil {
			i.after = is.attributes
		}
		i.action = actionBetween(i.before, i.after)
		if i.action == Update && is.managed && !alike(i.before.field("id"), i.after.field("id")) {
			i.action = Replace
		}
		if is != nil && is.tainted && (was == nil || !was.tainted) {
			i.reason = becauseTainted
			if i.action == noAction {
				i.action = Update
			}
		}
		p.resources = append(p.resources, i)
	}
	for _, outputs := range []map[string]*value{earlier.outputs, c.outputs} {
		for name := range outputs {
			before, after := earlier.outputs[name], c.outputs[name]
			p.outputs[name] = &output{action: actionBetween(before, after), before: before, after: after}
		}
	}
	return p.Diff(known)
}

func actionBetween(before, after *value) Action {
	switch {
	case before == nil:
		return Create
	case after == nil:
		return Delete
	case equal(before, after):
		return noAction
	}
	return Update
}
