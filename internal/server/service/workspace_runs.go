package service

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// This file has what is particular to a caller that is the engine of a run, or of a state command.

// AuthenticateRuns is auth's Authenticate for a route that engines need in order to read a workspace.
func (s *Service) AuthenticateRuns(next http.Handler) http.Handler {
	return s.Auth.AuthenticateRuns(s.working, next)
}

// working returns who a pass acts as, or nil unless its worker still has the work.
func (s *Service) working(pass auth.RunPass) (*auth.Principal, error) {
	k, err := s.catalog.Connected(pass.Stack)
	if k == nil {
		return nil, err
	}
	if alive, err := s.store.HasLease(pass.Lease); !alive {
		return nil, err
	}
	p := &auth.Principal{Name: "run " + pass.Run + " of " + k.Name, Service: true, Reader: &auth.Reader{RunPass: pass, StackName: k.Name}}
	if pass.Command != "" {
		c, _, err := catalog.StateCommands.Get(k.Store, pass.Command)
		if err != nil || c.Status != catalog.CommandRunning || c.Lease != pass.Lease {
			return nil, err
		}
		p.Name = "a state command of " + k.Name + " by " + c.By
		return p, nil
	}
	drives, err := s.store.Drives(pass.Run)
	if !slices.ContainsFunc(drives, func(d store.Drive) bool { return d.Deployment == pass.Unit.Deployment && d.Lease == pass.Lease }) {
		return nil, err
	}
	return p, nil
}

// allowsReader is allows for an engine.
func allowsReader(reader *auth.Reader, right auth.Right, w catalog.Workspace) error {
	if (right == auth.View || right == auth.ReadState) && w.Stack.SharesWith(reader.StackName) {
		return nil
	}
	return notShared(reader, w.Name)
}

// notShared is no 404, which an engine would take for an empty state. It does not tell whether the workspace exists.
func notShared(reader *auth.Reader, workspace string) error {
	return auth.Refuse(auth.ErrForbidden, "The workspace "+workspace+" is not shared with "+reader.StackName+", or does not exist",
		"Check its name. An administrator can add %[1]s to the stacks that it is shared with, in its stack's settings or by giving the whole list to: "+
			"terrace stack set STACK --share-with %[1]s", reader.StackName)
}

// noWorkspace is the error for a workspace that does not exist, or that the caller may not see.
func noWorkspace(p *auth.Principal, name string) error {
	if p.Reader != nil {
		return notShared(p.Reader, name)
	}
	return notFound("workspace", name)
}

// seenByReader is seen for an engine. A refusal is noted in the run, so that its plan fails and is not put off to a later round.
func (s *Service) seenByReader(p *auth.Principal, w *catalog.Workspace, name string) (*Workspace, error) {
	reader, oldest, err := p.Reader, 0, noWorkspace(p, name)
	if w != nil && allows(p, auth.View, *w) == nil {
		oldest, err = s.beginReading(reader, *w)
	}
	if err == nil {
		return &Workspace{Workspace: *w, oldest: oldest}, nil
	}
	if !errors.Is(err, auth.ErrForbidden) || reader.Run == "" {
		return nil, err
	}
	_, unnoted := s.store.StackByID(reader.Stack).UpdateRun(reader.Run, func(_ *store.Stack, r *run.Run) error {
		r.Deployment(reader.Unit.Deployment).NoteRefusal(reader.Unit.Component, reader.Step)
		return nil
	})
	return nil, cmp.Or(unnoted, err)
}

// beginReading admits an engine to a workspace that is shared with its stack, and notes the read in its run before
// anything is sent. It returns the oldest version of the state that the engine may have.
func (s *Service) beginReading(reader *auth.Reader, w catalog.Workspace) (oldest int, _ error) {
	current, err := w.Stack.Store.CurrentState(w.Unit)
	if err != nil || reader.Run == "" { // a state command has the branch's code, and makes no plan
		return current.Version, err
	}
	k, r, err := s.catalog.Run(reader.Run)
	if err != nil {
		return 0, err
	}
	read := run.Read{
		By: reader.Unit.Component, Step: reader.Step, At: run.Now(),
		Workspace: w.Name, Stack: w.Stack.Store.ID, Unit: w.Unit, State: current.Content, Version: current.Version,
	}
	name := reader.Unit.Deployment
	for _, earlier := range r.Deployment(name).Reads {
		if earlier.Same(read) && earlier.Step == read.Step {
			return earlier.Version, nil
		}
	}
	if err := s.launcher.CheckRead(k, r, name, w); err != nil {
		return 0, err
	}
	if read.Stack == reader.Stack && w.Deployment == name { // a module may read its own earlier outputs on purpose
		return current.Version, nil
	}
	_, err = k.Store.UpdateRun(r.ID, func(_ *store.Stack, r *run.Run) error {
		oldest = r.Deployment(name).NoteRead(read, reader.Planning).Version
		return nil
	})
	return oldest, err
}
