package catalog

import (
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// everyStack is the entry of SharedWith that selects all stacks.
const everyStack = "*"

// SharesWith reports whether the runs of a stack may read this one's outputs and state.
func (c Connection) SharesWith(reader string) bool {
	return slices.ContainsFunc(c.SharedWith, func(entry string) bool { return entry == everyStack || addr.Selects(entry, reader) })
}

// SharedBy reports whether another stack is shared with the one that asks. It implements links.Sharing.
func (n Neighbours) SharedBy(other *store.Stack) (bool, error) {
	c, _, err := Connections.Get(other, "")
	return err == nil && c.SharesWith(n.Of.Name), err
}

// NamedReaders returns the entries of SharedWith that are meant to select some stack in particular.
func (c Connection) NamedReaders() []string {
	return slices.DeleteFunc(slices.Clone(c.SharedWith), func(entry string) bool { return entry == everyStack })
}

func (c *Connection) checkSharing() (err error) {
	for _, entry := range c.SharedWith {
		// A deleted stack's name may be longer than a valid one.
		name, _, _ := strings.Cut(entry, "-deleted-")
		if entry != everyStack && !addr.ValidStacks(entry) && !addr.ValidName(name) {
			err = errors.Join(err, diag.Errorf("Invalid stack to share with",
				"%q is neither a stack's name nor a pattern. Write a name, REPOSITORY.* for the stacks of a repository, or * for all.", entry))
		}
	}
	for _, name := range c.RunAfter {
		if !addr.ValidWorkspace(name) {
			err = errors.Join(err, diag.Errorf("Invalid workspace to run after", "%q is not the name of a workspace. Write one such as network or network-prd.", name))
		}
	}
	return err
}

// RenameReader renames a stack wherever another is shared with it by name.
func RenameReader(whole *store.Store, from, to string) error {
	connections, err := Connections.ByStack(whole, "")
	for id, c := range connections {
		if !slices.Contains(c.SharedWith, from) {
			continue
		}
		for i, entry := range c.SharedWith {
			if entry == from {
				c.SharedWith[i] = to
			}
		}
		err = errors.Join(err, Connections.Put(whole.StackByID(id), "", c))
	}
	return err
}

// Readings has, for each stack, the workspaces that its deployments rest on.
const Readings store.Collection[[]Reading] = "readings"

// Reading says for which state of a workspace a deployment was last run. Its JSON is stored.
type Reading struct {
	Deployment string `json:"deployment"`
	run.Read
}

// Is reports whether it is a deployment's reading of the same workspace as another read.
func (r Reading) Is(deployment string, read run.Read) bool {
	return r.Deployment == deployment && r.Same(read)
}

// NoteReadings brings a stack's readings up to date with a deployment that has stopped, and reports whether it has any.
// A run that does not bring the whole deployment up to what it has read leaves them as they are.
func NoteReadings(tx *store.Stack, r *run.Run, d *run.Deployment) (some bool, _ error) {
	before, _, err := Readings.Get(tx, "")
	q, succeeded := r.Request, d.Status.Succeeded() && !d.Previewing()
	partial := len(q.Targets)+len(q.Components) > 0 || d.Mode == stack.RefreshOnly
	if err != nil || partial || !succeeded && (q.Kind != run.KindApply || d.Mode == stack.Destroy) {
		return len(before) > 0, err
	}
	after := slices.DeleteFunc(slices.Clone(before), func(old Reading) bool {
		u := d.Unit(old.By)
		return old.Deployment == d.Name && succeeded && (u == nil || !u.Unchanged)
	})
	for _, read := range d.Reads {
		switch i := slices.IndexFunc(after, func(old Reading) bool { return old.Is(d.Name, read) }); {
		case d.Mode == stack.Destroy:
		case i < 0:
			after = append(after, Reading{d.Name, read})
		case read.At.After(after[i].At):
			after[i].Read = read
		}
	}
	if slices.Equal(before, after) {
		return len(after) > 0, nil
	}
	return len(after) > 0, Readings.Put(tx, "", after)
}

// WorkspaceName returns the name of a unit's workspace. Several says whether its deployment has more than one component.
func (k *Stack) WorkspaceName(u addr.Unit, several bool) string { return k.workspace(u, several).Name }
