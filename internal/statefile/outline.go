package statefile

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/terrace/terrace/internal/run"
)

// Outline is what can be said of a state without its resources' attributes. Reading it copies nothing of those,
// so a server can afford it for a state of any size.
type Outline struct {
	Lineage   string
	Serial    uint64
	Encrypted bool
	Managed   int
	Outputs   map[string]Output
}

// Output is a root output as a state has it.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive"`
}

// present notes that a document has a field, and keeps nothing of it.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

type outlineJSON struct {
	Version   int
	Lineage   string
	Serial    uint64
	Encrypted present `json:"encrypted_data"`
	Outputs   map[string]Output
	Resources []struct {
		Mode, Type, Name string
		Instances        []struct {
			Key any `json:"index_key"`
		}
	}
}

// OldFormatError is the error for a state from before Terraform 0.12. The outline then has only its lineage and serial.
type OldFormatError struct{ Version int }

func (e OldFormatError) Error() string {
	return fmt.Sprintf("it has version %d, and Terrace reads version 4", e.Version)
}

// ReadOutline reads a state file as an engine wrote it. Its errors never quote the state.
func ReadOutline(raw []byte) (Outline, error) {
	var doc outlineJSON
	if json.Unmarshal(raw, &doc) != nil {
		return Outline{}, errors.New("it is cut short, or another kind of file")
	}
	o := Outline{Lineage: doc.Lineage, Serial: doc.Serial, Encrypted: bool(doc.Encrypted), Outputs: doc.Outputs}
	switch {
	case !o.Encrypted && doc.Version >= 1 && doc.Version < 4:
		return Outline{Lineage: doc.Lineage, Serial: doc.Serial}, OldFormatError{doc.Version}
	case doc.Lineage == "":
		return o, errors.New("it has no lineage")
	case !o.Encrypted && doc.Version != 4:
		return o, fmt.Errorf("it has version %d, and Terrace reads version 4", doc.Version)
	}
	for _, r := range doc.Resources {
		if r.Type == "" || r.Name == "" {
			return o, errors.New("it has a resource without a type or a name")
		}
		keys := map[any]bool{} // a deposed object shares its instance's key
		for _, i := range r.Instances {
			switch i.Key.(type) {
			case nil, string, float64:
				keys[i.Key] = true
			default:
				return o, errors.New("it has an instance whose key is neither a number nor a string")
			}
		}
		if r.Mode != "data" && r.Mode != "ephemeral" {
			o.Managed += len(keys)
		}
	}
	return o, nil
}

// Describe returns v with the current time, and with the details that come from the state itself.
func (o Outline) Describe(v Version) Version {
	v.At, v.Lineage, v.Serial, v.Resources, v.Encrypted = run.Now(), o.Lineage, o.Serial, o.Managed, o.Encrypted
	return v
}
