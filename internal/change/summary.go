package change

import (
	"regexp"
	"strings"

	"github.com/terrace/terrace/internal/addr"
)

// Summary is what a plan changes, without any values: all that the gate needs.
type Summary struct {
	Resources []Resource `json:"resources,omitempty"` // only those that change; destroys first, then by address
	Outputs   []string   `json:"outputs,omitempty"`   // the outputs that change
	Drifted   []string   `json:"drifted,omitempty"`   // in a refresh-only plan, the resources whose state it updates
	Reads     []string   `json:"reads,omitempty"`     // data sources that are read only at apply
}

// Resource is the change to one resource instance.
type Resource struct {
	Address   string  `json:"address"`
	Action    Action  `json:"action"`
	Deposed   string  `json:"deposed,omitempty"`          // set for the leftover of an unfinished replace
	Previous  string  `json:"previous_address,omitempty"` // set if it moves
	Importing bool    `json:"importing,omitempty"`
	Forgets   bool    `json:"forgets_old,omitempty"` // a replace that leaves the old object in the world
	Trigger   Trigger `json:"trigger,omitzero"`      // what invokes an action
	Outcome   Outcome `json:"outcome,omitempty"`     // set after an apply
}

// Trigger is the event in the life of a resource that invokes an action.
type Trigger struct {
	Resource string `json:"resource"`
	Event    string `json:"event"` // as it is written in the source, such as after_create
}

// String describes the trigger, as in "after create of aws_instance.web".
func (t Trigger) String() string {
	if t.Resource == "" {
		return ""
	}
	return strings.ReplaceAll(t.Event, "_", " ") + " of " + t.Resource
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// NewTrigger takes the event as the engine's JSON spells it, such as AfterCreate.
func NewTrigger(resource, event string) Trigger {
	return Trigger{Resource: resource, Event: strings.ToLower(wordStart.ReplaceAllString(event, "${1}_$2"))}
}

// ProtectedBy returns the first pattern that forbids this change. A pattern forbids destroying a resource whose address, or
// whose address before a move, matches it.
func (r Resource) ProtectedBy(patterns []addr.Pattern) (addr.Pattern, bool) {
	for _, p := range patterns {
		if r.Action.Destroys() && (p.Matches(r.Address) || r.Previous != "" && p.Matches(r.Previous)) {
			return p, true
		}
	}
	return "", false
}

// Outcome is what became of a change in an apply.
type Outcome string

// The outcomes.
const (
	Done       Outcome = "done"
	Failed     Outcome = "failed"
	InDoubt    Outcome = "in_doubt" // it may have happened without the state knowing
	NotStarted Outcome = "not_started"
)

// Empty reports whether there is nothing to apply.
func (s Summary) Empty() bool {
	return len(s.Resources)+len(s.Outputs)+len(s.Drifted)+len(s.Reads) == 0
}

// Counts tallies the resources.
func (s Summary) Counts() Counts { return CountsOf(s.Resources) }

// CountsOf tallies changes to resources by their action.
func CountsOf(resources []Resource) Counts {
	var c Counts
	for _, r := range resources {
		switch r.Action {
		case Create:
			c.Create++
		case Update:
			c.Update++
		case Replace:
			c.Replace++
		case Delete:
			c.Delete++
		case Forget:
			c.Forget++
		case Invoke:
			c.Invoke++
		case Import, Move:
		default:
			c.Unknown++
		}
		if r.Importing {
			c.Import++
		}
		if r.Previous != "" {
			c.Move++
		}
	}
	return c
}
