package change

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
)

// State is what Terrace needs to know of a state file. The zero State is that of a unit never applied.
type State struct {
	Lineage   string
	Serial    uint64
	Encrypted bool // by OpenTofu; nothing else can be read, so having no addresses does not mean that it is empty

	addresses []string
	managed   map[string]bool // every address; false for data sources
	objects   map[objectKey]Stored
	outputs   map[string]typedValue
	secrets   secrets // of the attributes
	checks    []CheckResult
}

// objectKey distinguishes an instance's current object from its deposed objects.
type objectKey struct{ address, deposed string }

// Stored is what a state holds of one object. Two are equal if the object is unchanged.
type Stored struct {
	Tainted    bool
	attributes [sha256.Size]byte
}

// ParseState reads a state file of version 4. Empty input gives an empty State.
func ParseState(raw []byte) (*State, error) {
	f, err := DecodeState(raw)
	if err != nil {
		return nil, err
	}
	doc := f.doc
	s := &State{Lineage: doc.Lineage, Serial: doc.Serial, Encrypted: f.Encrypted()}
	switch {
	case f.empty || s.Encrypted:
		return s, nil
	case doc.FormatVersion != "":
		return nil, errors.New("this is the output of `show -json`, not a state file; get the state with `state pull`")
	case doc.Backend != nil:
		return nil, errors.New("this is the engine's record of its backend, not a state file; get the state with `state pull`")
	case doc.Version == nil:
		return nil, errors.New("this is not a state file: it has no version")
	case *doc.Version < 4:
		return nil, fmt.Errorf("the state has version %d, and Terrace reads version 4; apply once with Terraform 0.13 to upgrade it", *doc.Version)
	case *doc.Version > 4:
		return nil, fmt.Errorf("the state has version %d, and Terrace reads version 4; upgrade Terrace", *doc.Version)
	}
	s.managed, s.objects, s.outputs, s.secrets = map[string]bool{}, map[objectKey]Stored{}, doc.Outputs, secrets{}
	s.checks = doc.Checks
	slices.SortStableFunc(doc.Resources, compareStateResources)
	for _, r := range doc.Resources {
		if err := s.addResource(r); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// compareStateResources gives the order of `state list`: outer modules first, and in each the data sources.
func compareStateResources(a, b stateResourceJSON) int {
	depth := func(module string) int { return strings.Count(addr.WithoutKeys(module), ".") }
	if a.Module != b.Module {
		return cmp.Or(cmp.Compare(depth(a.Module), depth(b.Module)), compareAddresses(a.Module, b.Module))
	}
	return cmp.Or(cmp.Compare(a.Mode, b.Mode), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
}

func (s *State) addResource(r stateResourceJSON) error {
	if r.Type == "" || r.Name == "" {
		return errors.New("the state has a resource without a type or a name")
	}
	first := len(s.addresses)
	for _, i := range r.Instances {
		address, err := r.address(i)
		if err != nil {
			return err
		}
		if !s.Has(address) { // a deposed object shares its instance's address
			s.addresses = append(s.addresses, address)
			s.managed[address] = r.managed()
		}
		s.objects[objectKey{address, i.Deposed}] = Stored{Tainted: i.Status == "tainted", attributes: digestOf(i.Attributes)}
		s.addSecrets(i.Attributes, newValue(Decoded(i.Sensitive), nil, nil))
	}
	slices.SortFunc(s.addresses[first:], compareAddresses)
	return nil
}

// digestOf does not depend on how the JSON is indented.
func digestOf(raw []byte) [sha256.Size]byte {
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw) // it fails only for a missing value
	return sha256.Sum256(compact.Bytes())
}

func (s *State) addSecrets(raw []byte, paths *value) {
	if len(paths.items) == 0 {
		return
	}
	all := newValue(Decoded(raw), nil, nil)
	for _, path := range paths.items {
		all.markPath(path.items)
	}
	all.each(func(v *value) {
		if v.isTyped() { // or "string" and "object" would become secrets
			delete(v.fields, "type")
		}
	})
	s.secrets.add(all)
}

// markPath marks the place that one of sensitive_attributes leads to.
func (v *value) markPath(steps []*value) {
	if v == nil || len(steps) == 0 {
		v.mark()
		return
	}
	if v.isTyped() { // it may also be an ordinary object with the same keys, so mark it both ways
		v.field("value").markPath(steps)
	}
	key := steps[0].field("value")
	if key.is(objectKind) { // an index comes with its type
		key = key.field("value")
	}
	if key.is(numberKind) || key.is(stringKind) && !v.is(listKind) {
		v.child(key.text).markPath(steps[1:])
	} else {
		v.mark() // a member of a set has no index, so mark the whole set
	}
}

// isTyped reports whether v is the pair in which a state keeps an attribute that may have any type.
func (v *value) isTyped() bool {
	name := v.field("type")
	if name == nil || v.field("value") == nil || len(v.fields) != 2 {
		return false
	}
	if len(name.items) > 0 {
		return slices.Contains([]string{"list", "set", "map", "tuple", "object"}, name.items[0].text)
	}
	return slices.Contains([]string{"string", "number", "bool"}, name.text)
}

// Addresses returns every resource instance, as `state list` prints them.
func (s *State) Addresses() []string { return slices.Clone(s.addresses) }

// Managed returns the number of instances that are not data sources.
func (s *State) Managed() int {
	n := 0
	for _, managed := range s.managed {
		if managed {
			n++
		}
	}
	return n
}

// Has reports whether address is one of Addresses.
func (s *State) Has(address string) bool {
	_, ok := s.managed[address]
	return ok
}

// Object returns an instance's object or, given its key, a deposed one.
func (s *State) Object(address, deposed string) (Stored, bool) {
	o, ok := s.objects[objectKey{address, deposed}]
	return o, ok
}

// Outputs returns an object of the root outputs, with the marks on those that are sensitive.
// The engine does not store an output whose value is null.
func (s *State) Outputs(sensitive cty.ValueMarks) (cty.Value, error) {
	if s.Encrypted {
		return cty.NilVal, errors.New("the state is encrypted by OpenTofu, so only the engine can read its outputs")
	}
	all := map[string]cty.Value{}
	for name, o := range s.outputs {
		v, err := outputValue(name, o.value(), o, sensitive)
		if err != nil {
			return cty.NilVal, err
		}
		all[name] = v
	}
	return cty.ObjectVal(all), nil
}

// Secrets returns the strings in sensitive outputs and attributes, sorted.
func (s *State) Secrets() []string {
	all := secrets{}
	maps.Copy(all, s.secrets)
	for _, o := range s.outputs {
		all.add(o.value())
	}
	return all.sorted(stringKind)
}

// SecretAttributes is Secrets without the outputs. A sensitive output often has plain parts, such as a host beside a password.
func (s *State) SecretAttributes() []string { return s.secrets.sorted(stringKind) }
