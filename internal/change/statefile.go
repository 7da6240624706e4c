package change

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/heap"
	"github.com/terrace/terrace/internal/source"
)

// StateFile is a state file that has been decoded but not validated. It is cheaper than ParseState,
// which also checks the version, indexes the instances and finds the secrets.
type StateFile struct {
	doc   stateJSON
	empty bool
}

type stateJSON struct {
	Version       *int
	EngineVersion string `json:"terraform_version"`
	Lineage       string
	Serial        uint64
	EncryptedData string `json:"encrypted_data"`
	Outputs       map[string]typedValue
	Resources     []stateResourceJSON
	Checks        []CheckResult `json:"check_results"`

	// Only other files, which users mistake for a state file, have these two.
	FormatVersion string          `json:"format_version"`
	Backend       json.RawMessage `json:"backend"`
}

type stateResourceJSON struct {
	Module, Mode, Type, Name string
	Provider                 string
	Instances                []stateInstanceJSON
}

type stateInstanceJSON struct {
	Key        json.RawMessage `json:"index_key"`
	Deposed    string
	Status     string
	Provider   string // set instead of the resource's if the provider block has for_each
	Attributes part
	Sensitive  json.RawMessage `json:"sensitive_attributes"`
	// Dependencies are the addresses, without keys, of the resources that it was made from, directly or not.
	Dependencies []string
}

// part is json.RawMessage without the copy, which would double the memory that a large state takes. It is only for
// json.Unmarshal of text that nobody changes: a Decoder uses its buffer again.
type part []byte

func (p *part) UnmarshalJSON(raw []byte) error {
	*p = slices.Clip(raw)
	return nil
}

// DecodeState decodes a state file. Empty input gives a file with no resources. Its errors never quote the state.
func DecodeState(raw []byte) (*StateFile, error) {
	heap.MakeRoom(len(raw))
	text, err := source.DecodeText(raw)
	if err != nil {
		return nil, fmt.Errorf("the state is not text: %w", err)
	}
	heap.MakeRoom(len(text)) // often raw is garbage now
	f := &StateFile{empty: len(bytes.TrimSpace(text)) == 0}
	if f.empty {
		return f, nil
	}
	if err := json.Unmarshal(text, &f.doc); err != nil {
		return nil, stateSyntaxError(text, err)
	}
	return f, nil
}

// stateSyntaxError says where the error is. It leaves out the decoder's message, which can quote the state.
func stateSyntaxError(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the state is not valid JSON at line %d; it may be cut short, or be another kind of file", line(syntax.Offset))
	}
	if shape, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("this is not a state file: the value at line %d has the wrong type", line(shape.Offset))
	}
	return errors.New("this is not a state file")
}

// Encrypted reports whether OpenTofu has encrypted the state. Its resources cannot be read then.
func (f *StateFile) Encrypted() bool { return f.doc.EncryptedData != "" }

// EngineVersion returns the version of the program that wrote the state. Both engines use the same field.
func (f *StateFile) EngineVersion() string { return f.doc.EngineVersion }

// Providers returns the source address of each resource's provider, such as registry.opentofu.org/hashicorp/aws.
// An address can occur many times. It is "" if the state names the provider in a form that Terrace does not know.
func (f *StateFile) Providers() []string {
	var addresses []string
	add := func(config string) { // as in module.a.provider["ADDRESS"].alias
		if config != "" {
			_, rest, _ := strings.Cut(config, `provider["`)
			address, _, _ := strings.Cut(rest, `"`)
			addresses = append(addresses, address)
		}
	}
	for _, r := range f.doc.Resources {
		add(r.Provider)
		for _, i := range r.Instances {
			add(i.Provider)
		}
	}
	return addresses
}

// ObjectID is a managed resource's type and id attribute. ID is "" if it has no id, or one that is not a string.
type ObjectID struct{ Type, ID string }

// Objects returns the current and deposed objects of the managed resources, by address.
func (f *StateFile) Objects() map[string][]ObjectID {
	objects := map[string][]ObjectID{}
	for _, r := range f.doc.Resources {
		for _, i := range r.Instances {
			address, err := r.address(i)
			var attributes map[string]json.RawMessage
			if err != nil || !r.managed() || json.Unmarshal(i.Attributes, &attributes) != nil {
				continue
			}
			id, _ := Decoded(attributes["id"]).(string)
			objects[address] = append(objects[address], ObjectID{Type: r.Type, ID: id})
		}
	}
	return objects
}

func (r stateResourceJSON) managed() bool { return r.Mode != "data" && r.Mode != "ephemeral" }

// address returns the address of one of the resource's instances, as the engine writes it.
func (r stateResourceJSON) address(i stateInstanceJSON) (string, error) {
	block := r.Type + "." + r.Name
	if !r.managed() {
		block = r.Mode + "." + block
	}
	if r.Module != "" {
		block = r.Module + "." + block
	}
	switch key := Decoded(i.Key).(type) {
	case nil:
		return block, nil
	case json.Number:
		return block + "[" + key.String() + "]", nil
	case string:
		return block + addr.StringKey(key), nil
	}
	return "", fmt.Errorf("the state has an instance of %s whose key is neither a number nor a string", block)
}

// Decoded decodes a part of a valid JSON document, with exact numbers. A part that is missing gives nil.
func Decoded(raw []byte) any {
	if len(raw) == 0 {
		return nil
	}
	var doc document
	_ = doc.UnmarshalJSON(raw) // it was valid as part of the whole
	return doc.data
}
