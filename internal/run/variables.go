package run

import (
	"encoding/json"
	"maps"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Variables is what a deployment ran with, and how that differs from its last apply.
type Variables struct {
	List []Variable `json:"list,omitempty"`
	// Fingerprints tell whether a hidden value has changed. An ephemeral one has none.
	Fingerprints map[string]string `json:"fingerprints,omitempty"`
	Salt         string            `json:"salt,omitempty"`
	Since        string            `json:"since,omitempty"` // the run of the last apply
	Changes      []VariableChange  `json:"changes,omitempty"`
	// Files has the hash of each file that sets values. While a hash is the same, so are the commits of that file's lines.
	Files  map[string]source.Hash `json:"files,omitempty"`
	Commit string                 `json:"commit,omitempty"`
}

// Applied returns the variables as a deployment remembers them after a run. That record may leave
// the store unencrypted, so it holds nothing that could confirm a guess at a secret.
func (v Variables) Applied(run string) Variables {
	v.Since, v.Changes, v.Fingerprints = run, nil, maps.Clone(v.Fingerprints)
	for _, variable := range v.List {
		if variable.Sensitive {
			delete(v.Fingerprints, variable.Name)
		}
	}
	return v
}

// Variable is an effective value with its trace, free of secrets. Its JSON is also a promise to users.
type Variable struct {
	Name string `json:"name"`
	Display
	Source     Provenance   `json:"source"`
	Overridden []Provenance `json:"overridden"` // the strongest first
}

// Display is a value as people may see it. Value is null if any of the rest is set.
type Display struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"` // or ephemeral
	Unknown   bool            `json:"unknown,omitempty"`
	Unset     bool            `json:"unset,omitempty"`
}

// Hidden returns the value with its content left out.
func (s Display) Hidden() Display {
	s.Value, s.Sensitive = nil, true
	return s
}

// Nowhere is the kind of origin of a variable that has no value.
const Nowhere stack.OriginKind = "unset"

// Provenance is where a value was set, and by whom: in a commit, or in the secret store.
type Provenance struct {
	stack.Origin
	Via diag.Pos `json:"via,omitzero"` // the input that refers to that place
	Authorship
}

// Authorship is who made a change. What is not known is empty, and Note says why.
type Authorship struct {
	Commit  string     `json:"commit"`
	Author  string     `json:"author"`
	Date    string     `json:"date"` // RFC 3339
	Subject string     `json:"subject,omitempty"`
	Note    AuthorNote `json:"note,omitempty"`
}

// AuthorNote is a reason why the author of a change is not known.
type AuthorNote string

// The values are stored with runs and shown to users as they are, so they must not be reworded.
const (
	NoteNoGit          AuthorNote = "not in a git repository"
	NoteUncommitted    AuthorNote = "not committed"
	NoteShallowClone   AuthorNote = "older than this shallow clone"
	NoteBlameFailed    AuthorNote = "git blame fails on this file"
	NoteNoStoredSecret AuthorNote = "not in the secret store"
	NoteNoCommit       AuthorNote = "changed by no commit since the last apply"
	NoteUploaded       AuthorNote = "uploaded"
)

// VariableChange is a value that differs from an earlier one.
// Its authorship is that of the change, which need not be that of the line that now holds the value.
type VariableChange struct {
	Name   string  `json:"name"`
	Before Display `json:"before"`
	Display
	stack.Origin
	Authorship
}
