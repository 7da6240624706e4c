package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Stack is a stack with its connection.
type Stack struct {
	Name string `json:"name"`
	Connection
	// Local means that it has no connection. The command line made it, and the server only shows it.
	Local bool `json:"local"`
	// Repository names the connected repository that its folder is in, if any.
	Repository string `json:"repository,omitempty"`
	// Vanished is set while that repository no longer has the stack.
	Vanished *Vanished `json:"vanished,omitempty"`

	Store *store.Stack `json:"-"`
}

// StackName returns the name that a server shows for a stack. The stack of a folder's own store has none, so it gets one from its ID.
func StackName(id, name string) string { return cmp.Or(name, "local-"+id[:min(len(id), 6)]) }

// StackOf reads a stack's connection.
func StackOf(k *store.Stack) (*Stack, error) {
	c, found, err := Connections.Get(k, "")
	read := &Stack{Name: StackName(k.ID, k.Name), Connection: c, Local: !found, Store: k}
	if !found || read.IsRepository() {
		return read, err
	}
	r, err := RepositoryAround(k.Store, c)
	if r == nil {
		return read, err
	}
	folder, _, err := Folders.Get(k, "")
	read.Repository, read.Vanished = r.Name, folder.Vanished
	return read, err
}

// Connected returns the connected stack with an ID, or nil if there is none. A stack may be deleted while its jobs are queued.
func (c *Catalog) Connected(id string) (*Stack, error) { return Find(c.store, id) }

// Find is Connected for a caller that may be in a transaction.
func Find(s *store.Store, id string) (*Stack, error) {
	found, err := s.FindStack(id)
	if found == nil {
		return nil, err
	}
	k, err := StackOf(found)
	if err != nil || k.Local {
		return nil, err
	}
	return k, nil
}

// NeedBranch refuses to run the branch of a stack that has none.
func (k *Stack) NeedBranch() error {
	if !k.CLIDriven {
		return nil
	}
	return diag.Errorf(k.Name+" has no branch to run",
		"It is CLI-driven: its code comes with each run. Put the cloud block from the stack's page into the code, and run terraform apply or tofu apply there.")
}

// DeploymentsWithState returns the names of the deployments that have a unit with state.
func (k *Stack) DeploymentsWithState() ([]string, error) {
	units, err := k.Store.Units()
	var names []string
	for _, u := range units {
		names = append(names, u.Deployment)
	}
	return slices.Compact(names), err
}

// Awaited is Connection.Awaited, but names a person's lock first, since no worker helps against that.
func (k *Stack) Awaited(r *run.Run) string {
	for _, d := range r.With(run.Queued, run.Running) {
		// If the lock cannot be read, the run is only explained less well.
		if lock, held, _ := store.StateLocks.Get(k.Store, d.Name); held && r.Request.Kind.NeedsLock() {
			return "the lock that is held by " + lock.Purpose()
		}
	}
	return k.Connection.Awaited(r)
}

// Cursor is the last commit that the server saw on a stack's branch. Its JSON is stored.
type Cursor struct {
	Head string `json:"head"`
	// Inputs identifies the files that the stack may read at that commit. A commit that changes none of them starts no run.
	Inputs string `json:"reached"`
	// Problem says why the repository cannot be read, if it cannot.
	Problem diag.List `json:"problem,omitempty"`
}

// Flagged reports whether the repository cannot be read.
func (c Cursor) Flagged() bool { return len(c.Problem) > 0 }

// Drift is what the last drift check of a deployment found. Applying that check's run corrects it. Its JSON is stored.
type Drift struct {
	Deployment string    `json:"deployment"`
	Run        string    `json:"run"`
	Since      time.Time `json:"since"`
	Objects    int       `json:"objects"`
	Key        string    `json:"key"` // changes with the drift, so that each drift is announced once
}

// Flagged is always true, since drift is stored only until it is corrected.
func (Drift) Flagged() bool { return true }

// formerPath is a folder that a stack was once connected to. Its JSON is stored.
type formerPath struct {
	Path  string    `json:"path"`
	Until time.Time `json:"until"`
}

const formerPaths store.Collection[[]formerPath] = "former-paths"

// AddFormerPath records that a stack is no longer connected to a folder. Commits to that folder may not have been applied
// yet, and their authors still count as authors of the next run.
func AddFormerPath(tx *store.Stack, path string) error {
	moves, _, err := formerPaths.Get(tx, "")
	if err != nil {
		return err
	}
	moves = slices.DeleteFunc(moves, func(m formerPath) bool { return m.Path == path })
	return formerPaths.Put(tx, "", append(moves, formerPath{path, time.Now().UTC()}))
}

// FormerPaths returns the other folders that a stack has been connected to since a time.
func (k *Stack) FormerPaths(since time.Time) ([]string, error) {
	moves, _, err := formerPaths.Get(k.Store, "")
	var paths []string
	for _, m := range moves {
		if m.Until.After(since) && m.Path != k.Path {
			paths = append(paths, m.Path)
		}
	}
	return paths, err
}
