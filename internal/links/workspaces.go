package links

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// A server notes which of its workspaces an engine reads. This file keeps a reader true to those, in whichever repository they are.

// Sharing is implemented by the Neighbours of a server. Without it, a link to a workspace passes on no outputs.
type Sharing interface {
	// SharedBy reports whether another stack is shared with the one that asks.
	SharedBy(other *store.Stack) (bool, error)
}

// mayCopyOutputs reports whether the reader of a link may be given the outputs of its upstream, which is in there.
func mayCopyOutputs(others history.Neighbours, there *store.Stack, l run.Link) (bool, error) {
	if _, hosted := addr.WorkspaceIn(l.Location); !hosted {
		return true, nil
	}
	if sharing, knows := others.(Sharing); knows {
		return sharing.SharedBy(there)
	}
	return false, nil
}

// WorkspacesRead returns the names of the workspaces, on any host, that a deployment's configuration reads.
func WorkspacesRead(src *load.Source, deployment string) (names []string) {
	var s Stack
	s.ReadStates(src, []string{deployment}, nil)
	for _, read := range s.Reads {
		if name, hosted := addr.WorkspaceIn(read.Location); hosted {
			names = append(names, name)
		}
	}
	return names
}

// Reread returns the present state of a workspace that was read, and whether that may have other outputs.
func Reread(s *store.Store, read run.Read) (now store.StateVersion, changed bool, err error) {
	now, err = s.StackByID(read.Stack).CurrentState(read.Unit)
	if err != nil || now.Content == read.State {
		return now, false, err
	}
	was, wasKnown := outputsAsStored(s, read.State)
	is, isKnown := outputsAsStored(s, now.Content)
	return now, !wasKnown || !isKnown || !maps.EqualFunc(was, is, sameOutput), nil
}

// outputsAsStored reports false for a state that is missing, encrypted or unreadable.
func outputsAsStored(s *store.Store, state source.Hash) (map[string]statefile.Output, bool) {
	raw, err := s.Blob(state)
	if err != nil {
		return nil, false
	}
	outline, err := statefile.ReadOutline(raw)
	return outline.Outputs, err == nil && !outline.Encrypted
}

func sameOutput(a, b statefile.Output) bool {
	left, badLeft := json.Marshal(a) // which drops the spaces
	right, badRight := json.Marshal(b)
	return badLeft == nil && badRight == nil && bytes.Equal(left, right)
}

// WhyReadsStale names a workspace that has other outputs than a plan of the deployment has read, or returns "".
// It leaves out previews, which are planned again anyway.
func WhyReadsStale(s *store.Store, d *run.Deployment) (string, error) {
	for _, read := range d.Reads {
		u := d.Unit(read.By)
		if d.Previewing() || u == nil || u.Status != run.Planned && u.Status != run.NoChanges {
			continue
		}
		_, changed, err := Reread(s, read)
		if err != nil {
			return "", err
		}
		if changed {
			return "the outputs of the workspace " + read.Workspace + " have changed since the plan", nil
		}
	}
	return "", nil
}

// withReadHolds adds to holds a reason for each workspace that a deployment has read, and whose last apply has not succeeded.
// It passes over a reason that a link has given already.
func withReadHolds(s *store.Store, r *run.Run, d *run.Deployment, holds []string) ([]string, error) {
	linked := slices.Clone(holds)
	for _, read := range d.Reads {
		rec, err := s.StackByID(read.Stack).Deployment(read.Unit.Deployment)
		if err != nil {
			return nil, err
		}
		why := history.WhyUnsound(rec)
		if why == "" && rec.Ahead != nil && !r.IsOfPull(rec.Ahead.Pull) {
			why = "is ahead of its branch"
		}
		if why != "" && !d.Previewing() && !slices.ContainsFunc(linked, func(hold string) bool { return strings.HasSuffix(hold, why) }) {
			holds = append(holds, "it reads the workspace "+read.Workspace+", which "+why)
		}
	}
	return holds, nil
}
