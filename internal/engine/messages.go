package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/progress"
	"github.com/terrace/terrace/internal/stack"
)

// The other kinds of message that Terrace reads.
const (
	changePlanned progress.Kind = "planned_change"
	changeSummary progress.Kind = "change_summary"
	versionReport progress.Kind = "version"
)

// Event is a resource's progress.
type Event struct {
	Kind    progress.Kind
	Address string
	Action  string         // the engine's word, such as create or read; or invoke
	Trigger change.Trigger // of an invoked action
	// Type is the resource's, and ID is that of its object once a change is complete.
	Type, ID string
}

// Diagnostic is an error or a warning from the engine. Its position is relative to the module's folder.
type Diagnostic struct {
	diag.Diagnostic
	Address string // the resource that it is about, if any
	Context string // the head of the block that it is in, such as `data "aws_vpc" "main"`
	Offset  int    // where in its file it starts, in bytes
}

// BlockType returns the type of the block that a diagnostic is in, such as "data", or "" if it is in none.
func (d Diagnostic) BlockType() string {
	blockType, _, _ := strings.Cut(d.Context, " ")
	blockType, _, _ = strings.Cut(blockType, ".") // as in JSON syntax
	return blockType
}

type jsonDiagnostic struct {
	Severity diag.Severity `json:"severity"`
	Summary  string        `json:"summary"`
	Detail   string        `json:"detail"`
	Address  string        `json:"address"`
	Range    struct {
		Filename string `json:"filename"`
		Start    struct {
			Line int `json:"line"`
			Byte int `json:"byte"`
		} `json:"start"`
	} `json:"range"`
	Snippet struct {
		Context string `json:"context"`
	} `json:"snippet"`
}

func (j jsonDiagnostic) diagnostic() Diagnostic {
	d := Diagnostic{Address: j.Address, Context: j.Snippet.Context, Offset: j.Range.Start.Byte}
	d.Severity, d.Summary, d.Detail = cmp.Or(j.Severity, diag.Error), j.Summary, withOwnRemedies(strings.TrimSpace(j.Detail))
	d.Pos = diag.Pos{File: j.Range.Filename, Line: j.Range.Start.Line}
	return d
}

type message struct {
	progress.Message
	Text       string          `json:"@message"`
	Diagnostic *jsonDiagnostic `json:"diagnostic"`
	Tofu       string          `json:"tofu"` // the version, in a versionReport
	Terraform  string          `json:"terraform"`
	Change     plannedChange   `json:"change"`
	Changes    struct {
		Operation string `json:"operation"`
	} `json:"changes"`
}

// builtInResource is the one resource type that the engine serves itself, with no provider process.
const builtInResource = "terraform_data"

// MadeObject reports whether the event is the end of a create that has left something outside the state.
func (e Event) MadeObject() bool {
	return e.Kind == progress.ApplyComplete && e.Action == string(change.Create) && e.Type != builtInResource
}

// actionKinds maps each message about an invoked action to the equivalent message about a resource.
var actionKinds = map[progress.Kind]progress.Kind{"action_start": progress.ApplyStart, "action_complete": progress.ApplyComplete, "action_errored": progress.ApplyErrored}

func (m message) event() Event {
	if kind, invoked := actionKinds[m.Type]; invoked {
		var action progress.Subject
		_ = json.Unmarshal(m.Hook.Action, &action) // an event without an address matches nothing in the plan
		trigger := change.NewTrigger(m.Hook.Lifecycle.Resource.Addr, m.Hook.Lifecycle.Event)
		return Event{Kind: kind, Address: action.Addr, Action: string(change.Invoke), Trigger: trigger}
	}
	return Event{Kind: m.Type, Address: m.Hook.Resource.Addr, Action: m.Verb(), Type: m.Hook.Resource.ResourceType, ID: m.Hook.IDValue}
}

// reader turns the engine's lines, JSON or not, into a Result and a log.
type reader struct {
	Result
	log     *strings.Builder
	prose   strings.Builder
	onEvent func(Event)
	onLine  func(Line)
	partial []byte

	engine          stack.EngineName
	engineVersion   string
	truncated       bool // a message was cut short
	done            bool // an apply has given its totals
	providerErrored bool // a change that a provider process was to make has ended in an error
}

func (r *reader) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		r.partial = append(r.partial, line...)
		if bytes.HasSuffix(line, []byte("\n")) {
			r.flush()
		}
	}
	return len(p), nil
}

func (r *reader) flush() {
	line := r.partial
	r.partial = r.partial[:0]
	var m message
	if json.Unmarshal(line, &m) != nil {
		r.truncated = r.truncated || bytes.HasPrefix(line, []byte("{"))
		r.log.Write(line)
		r.prose.Write(line)
		return
	}
	if m.Diagnostic != nil {
		r.Diagnostics = append(r.Diagnostics, m.Diagnostic.diagnostic())
	}
	if text := strings.TrimSpace(m.Text); text != "" {
		fmt.Fprintln(r.log, text)
		fmt.Fprintln(&r.prose, text)
	}
	if live, ok := m.liveLine(); ok && r.onLine != nil {
		r.onLine(live)
	}
	e := m.event()
	if e.Kind == progress.ApplyErrored && m.Hook.Resource.ResourceType != builtInResource {
		r.providerErrored = true
	}
	switch e.Kind {
	case versionReport:
		r.engine, r.engineVersion = stack.Terraform, m.Terraform
		if m.Tofu != "" {
			r.engine, r.engineVersion = stack.Tofu, m.Tofu
		}
	case changePlanned:
		r.planned = append(r.planned, m.Change)
	case changeSummary:
		r.done = m.Changes.Operation != "plan"
	case progress.RefreshStart, progress.ApplyStart, progress.ApplyComplete, progress.ApplyErrored:
		if e.Kind != progress.RefreshStart {
			r.Events = append(r.Events, e)
		}
		if r.onEvent != nil {
			r.onEvent(e)
		}
	}
}
