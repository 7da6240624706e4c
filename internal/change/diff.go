package change

// Diff is a plan made ready for display. It holds no sensitive value, and it is bounded in size for each
// attribute. Its texts come from users and providers, so whatever shows them must escape them.
type Diff struct {
	Resources []ResourceDiff `json:"resources,omitempty"` // by action in the order of DisplayOrder, then by address
	Drift     []ResourceDiff `json:"drift,omitempty"`     // in a refresh-only plan, what changed outside the engine
	Reads     []string       `json:"reads,omitempty"`     // data sources that are read only at apply
	Outputs   []Node         `json:"outputs,omitempty"`
	// Provisioners are those that the changes to Resources run.
	Provisioners []Provisioner `json:"provisioners,omitempty"`
}

// DisplayOrder returns the actions as they are shown: destroys first.
func DisplayOrder() []Action {
	return []Action{Unknown, Delete, Forget, Replace, Invoke, Update, Create, Import, Move}
}

// ResourceDiff is the change to one resource instance.
type ResourceDiff struct {
	Resource
	ImportID    string   `json:"import_id,omitempty"`
	Reason      string   `json:"reason,omitempty"`       // in words, such as "tainted"
	ForcedBy    []string `json:"forced_by,omitempty"`    // the attribute paths that force a replace
	CreateFirst bool     `json:"create_first,omitempty"` // a replace that creates before it destroys
	Attributes  []Node   `json:"attributes,omitempty"`   // those that identify it, then those that change
	Computed    []string `json:"computed,omitempty"`     // the attributes of a new object that are known after apply
	Unchanged   int      `json:"unchanged,omitempty"`    // how many attributes are folded away
}

// Op is what happens to a value.
type Op string

// The operations.
const (
	Added   Op = "added"
	Removed Op = "removed"
	Changed Op = "changed"
	Kept    Op = "kept" // shown only for orientation
)

// Shape is how a node is laid out.
type Shape string

// The shapes.
const (
	Scalar Shape = "scalar" // Before and After are literals, or say why there is none
	Object Shape = "object" // Children have names
	List   Shape = "list"
	Text   Shape = "text"   // a string of several lines; Children are lines
	Line   Shape = "line"   // Before or After is the line as it is
	Folded Shape = "folded" // stands for Count siblings that do not change
	Cut    Shape = "cut"    // stands for Count siblings that there is no room for
)

// Node is the change to one value. A removed one has only Before, and an added or kept one only After.
type Node struct {
	Name     string `json:"name,omitempty"` // quoted unless it is an identifier; empty in a list or text
	Op       Op     `json:"op"`
	Shape    Shape  `json:"shape"`
	Before   string `json:"before,omitempty"`
	After    string `json:"after,omitempty"`
	Children []Node `json:"children,omitempty"`
	Count    int    `json:"count,omitempty"`
	JSON     bool   `json:"json,omitempty"`   // an object or list that is encoded in a string
	Forces   bool   `json:"forces,omitempty"` // this change forces the replace
	Note     string `json:"note,omitempty"`   // what changes, where the values do not show it
}

// Empty reports whether there is nothing to show.
func (d Diff) Empty() bool { return len(d.Resources)+len(d.Drift)+len(d.Reads)+len(d.Outputs) == 0 }
