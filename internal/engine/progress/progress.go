// Package progress describes the JSON messages in which the engine reports its work on a resource or an action.
package progress

import "encoding/json"

// Kind is the type of one of the engine's messages.
type Kind string

// The kinds that are about a resource. A create is complete only once its provisioners have run.
const (
	RefreshStart  Kind = "refresh_start"
	ApplyStart    Kind = "apply_start"
	ApplyComplete Kind = "apply_complete"
	ApplyErrored  Kind = "apply_errored"
)

// IsChange reports whether the message is the start or the end of a change to a resource.
func (k Kind) IsChange() bool { return k == ApplyStart || k == ApplyComplete || k == ApplyErrored }

// Message is one line of the engine's output. Hook is empty unless it reports progress.
type Message struct {
	Type Kind `json:"type"`
	Hook struct {
		Resource Subject `json:"resource"`
		IDKey    string  `json:"id_key"`
		IDValue  string  `json:"id_value"`
		// Action is a string for a resource, and a Subject for an invoked action.
		Action    json.RawMessage `json:"action"`
		Lifecycle struct {
			Resource Subject `json:"resource"`
			Event    string  `json:"trigger_event"`
		} `json:"lifecycle"`
	} `json:"hook"`
}

// Subject is the resource instance or the action that a message is about.
type Subject struct {
	Addr         string `json:"addr"`
	ResourceType string `json:"resource_type"`
}

// Verb returns the engine's word for what it does to a resource, such as create. A refresh has none.
func (m Message) Verb() (verb string) {
	_ = json.Unmarshal(m.Hook.Action, &verb)
	return verb
}
