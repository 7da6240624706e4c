// Package change classifies what a plan would do, and holds what checks found in it.
// It reads the engine's JSON only, never its prose.
package change

// Action is what a plan does to one resource instance.
type Action string

// The actions. A resource that is also imported or moved keeps its stronger action.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	Import  Action = "import"
	Move    Action = "move"
	Invoke  Action = "invoke"  // of a Terraform action, which has an address but is no resource
	Unknown Action = "unknown" // something that this version of Terrace has not heard of
)

// Harmless reports whether the action is known to lose nothing. An invoked action may do anything.
func (a Action) Harmless() bool { return a == Create || a == Update || a == Import || a == Move }

// Destroys reports whether the action can lose its resource. Whatever Terrace does not know can.
func (a Action) Destroys() bool { return !a.Harmless() && a != Invoke }

// Counts tallies resources by action. An imported or moved resource that also changes is counted twice.
type Counts struct {
	Create  int `json:"create"`
	Update  int `json:"update"`
	Replace int `json:"replace"`
	Delete  int `json:"delete"`
	Forget  int `json:"forget"`
	Import  int `json:"import"`
	Move    int `json:"move"`
	Invoke  int `json:"invoke,omitempty"`
	Unknown int `json:"unknown,omitempty"`
}

// Plus returns the sum of two tallies.
func (c Counts) Plus(o Counts) Counts {
	return Counts{
		c.Create + o.Create, c.Update + o.Update, c.Replace + o.Replace, c.Delete + o.Delete,
		c.Forget + o.Forget, c.Import + o.Import, c.Move + o.Move, c.Invoke + o.Invoke, c.Unknown + o.Unknown,
	}
}

// Destroys returns how many resources can be lost.
func (c Counts) Destroys() int { return c.Replace + c.Delete + c.Forget + c.Unknown }
