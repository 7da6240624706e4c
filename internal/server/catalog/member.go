package catalog

import (
	"maps"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/store"
)

// Member is a stack in a connected repository.
type Member struct {
	*Stack
	Folder Folder
}

// Folders has, for a member of a repository, what following the repository has found out about it.
const Folders store.Collection[Folder] = "folder"

// Folder is a member's standing in its repository. Its JSON is stored.
type Folder struct {
	// Automatic means that the server made the stack, which takes its settings from the repository. Otherwise a person connected it.
	Automatic bool `json:"automatic,omitempty"`
	// Own are the settings that were changed for this stack alone. A change to the repository's leaves them as they are.
	Own []Setting `json:"own,omitempty"`
	// Discovered means that the folder counts as a stack by itself. A person may also connect one that is left out.
	Discovered bool `json:"discovered,omitempty"`
	// SharedName is the name that its files give it, by which an upstream_input refers to it.
	SharedName string `json:"shared_name,omitempty"`
	// LeftOut is why its folder was not a stack before it became one, such as "a module of net"; "" for a new folder.
	LeftOut  string    `json:"left_out,omitempty"`
	Vanished *Vanished `json:"vanished,omitempty"`
}

// Flagged reports whether the stack has left its repository.
func (f Folder) Flagged() bool { return f.Vanished != nil }

// Vanished says that a repository no longer has a stack. Its JSON is stored, and is part of the API.
type Vanished struct {
	Commit string    `json:"commit"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// Setting names one of the settings that a repository passes on to its stacks. The names are stored.
type Setting string

type setting struct {
	name Setting
	same func(a, b Connection) bool
	copy func(to *Connection, from Connection)
}

func settings() []setting {
	return []setting{
		{"paused", func(a, b Connection) bool { return a.Paused == b.Paused }, func(to *Connection, from Connection) { to.Paused = from.Paused }},
		{"no_pull_requests", func(a, b Connection) bool { return a.NoPulls == b.NoPulls }, func(to *Connection, from Connection) { to.NoPulls = from.NoPulls }},
		{"forks", func(a, b Connection) bool { return a.Forks == b.Forks }, func(to *Connection, from Connection) { to.Forks = from.Forks }},
		{"status_prefix", func(a, b Connection) bool { return a.StatusPrefix == b.StatusPrefix }, func(to *Connection, from Connection) { to.StatusPrefix = from.StatusPrefix }},
		{"apply_before_merge", func(a, b Connection) bool { return a.ApplyBeforeMerge == b.ApplyBeforeMerge }, func(to *Connection, from Connection) { to.ApplyBeforeMerge = from.ApplyBeforeMerge }},
		{"automerge", func(a, b Connection) bool { return a.Automerge == b.Automerge }, func(to *Connection, from Connection) { to.Automerge = from.Automerge }},
		{"comment_diff", func(a, b Connection) bool { return a.CommentDiff == b.CommentDiff }, func(to *Connection, from Connection) { to.CommentDiff = from.CommentDiff }},
		{"command_word", func(a, b Connection) bool { return a.CommandWord == b.CommandWord }, func(to *Connection, from Connection) { to.CommandWord = from.CommandWord }},
		{"drift_every", func(a, b Connection) bool { return a.DriftEvery == b.DriftEvery }, func(to *Connection, from Connection) { to.DriftEvery = from.DriftEvery }},
		{"labels", func(a, b Connection) bool { return maps.Equal(a.Labels, b.Labels) }, func(to *Connection, from Connection) { to.Labels = from.Labels }},
		{"only_deployments", func(a, b Connection) bool { return slices.Equal(a.Only, b.Only) }, func(to *Connection, from Connection) { to.Only = from.Only }},
		{"varsets", func(a, b Connection) bool { return slices.Equal(a.Varsets, b.Varsets) }, func(to *Connection, from Connection) { to.Varsets = from.Varsets }},
		{"shared_with", func(a, b Connection) bool { return slices.Equal(a.SharedWith, b.SharedWith) }, func(to *Connection, from Connection) { to.SharedWith = from.SharedWith }},
		{"run_after", func(a, b Connection) bool { return slices.Equal(a.RunAfter, b.RunAfter) }, func(to *Connection, from Connection) { to.RunAfter = from.RunAfter }},
		{"notify", func(a, b Connection) bool { return slices.Equal(a.Notify, b.Notify) }, func(to *Connection, from Connection) { to.Notify = from.Notify }},
	}
}

// NoteChange records that a stack's settings were changed by themselves. One that is set to the repository's value follows the repository again.
func (f *Folder) NoteChange(before, after, repository Connection) {
	var own []Setting
	for _, s := range settings() {
		changed := !s.same(before, after)
		if changed && !s.same(after, repository) || !changed && slices.Contains(f.Own, s.name) {
			own = append(own, s.name)
		}
	}
	f.Own = own
}

// Following returns the member's connection after its repository's has changed.
func (m Member) Following(repository Connection) Connection {
	c := m.Connection
	c.Repo, c.Branch = repository.Repo, repository.Branch
	for _, s := range settings() {
		if m.Folder.Automatic && !slices.Contains(m.Folder.Own, s.name) {
			s.copy(&c, repository)
		}
	}
	return c
}

// VanishedError says what to do about a stack that has resources but has left its repository.
func (k *Stack) VanishedError(reason string) diag.Diagnostic {
	return diag.Errorf("No longer managed: "+reason,
		"Nothing was destroyed. If the folder comes back, the stack goes on as before. Otherwise:\n"+
			"  if it has moved:           terrace stack set %[1]s --path FOLDER\n"+
			"  to destroy its resources:  terrace destroy --stack %[1]s\n"+
			"  to leave them running:     terrace stack rm %[1]s --force", k.Name)
}

// UpstreamNamed returns the server's name for the stack that an upstream_input names.
// Within a repository, that is the stack whose files give it that name.
func (k *Stack) UpstreamNamed(name string) (string, error) {
	r, err := RepositoryAround(k.Store.Store, k.Connection)
	if r == nil {
		return name, err
	}
	members, err := r.Members()
	members = slices.DeleteFunc(members, func(m Member) bool { return m.Folder.SharedName != name || m.Vanished != nil })
	switch {
	case err != nil || len(members) == 0:
		return name, err
	case len(members) == 1:
		return members[0].Name, nil
	case slices.ContainsFunc(members, func(m Member) bool { return m.Name == name }):
		return name, nil
	}
	return "", diag.Errorf("Two stacks are named "+name, "They are in %s and %s. Set name in the terrace.hcl of one of them.", members[0].Path, members[1].Path)
}
