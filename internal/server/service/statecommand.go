package service

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/stateops"
)

// A state command is checked and stored here, and carried out by a worker, since it may need an engine and the deployment's
// credentials. Its caller chooses its ID. A request that is sent again gets the first one's command, and so is safe to repeat.

// MaxStateSize is the size of the largest state that can be pushed.
const MaxStateSize = 256 << 20

const maxFileName = 1000

// How long a command waits for a worker and for the deployment's lock.
const (
	defaultWait = time.Minute
	maxWait     = time.Hour
)

// Two of a state command's statuses, for clients.
const (
	CommandQueued = catalog.CommandQueued
	CommandDone   = catalog.CommandDone
)

// StateRequest asks for any state command but push. Its JSON is part of the API.
type StateRequest struct {
	Command stateops.Verb `json:"command" doc:"pull, show, restore, mv, rm, unlock or force-unlock."`
	// Deployment and Component may be left out if there is only one.
	Deployment    string   `json:"deployment,omitempty"`
	Component     string   `json:"component,omitempty"`
	Addresses     []string `json:"addresses,omitempty" doc:"One for show, the source and the destination for mv, one or more for rm."`
	DryRun        bool     `json:"dry_run,omitempty"`
	ShowSensitive bool     `json:"show_sensitive,omitempty"`
	Version       int      `json:"version,omitempty" doc:"The version to restore."`
	LockID        string   `json:"lock_id,omitempty"`
	IfVersion     int      `json:"if_version,omitempty" doc:"Refuse unless this is the current version of the state."`
	WaitSeconds   int      `json:"wait_seconds,omitempty" doc:"How long to wait for a worker and for locks. By default, 60."`
}

// StatePush asks for a file to become a unit's state. Its fields mean what those of StateRequest do.
type StatePush struct {
	Deployment, Component  string
	FileName               string
	Force                  bool
	IfVersion, WaitSeconds int
}

// StateCommand is a state command as its caller sees it. Its JSON is part of the API.
type StateCommand struct {
	ID      string        `json:"id"`
	Command stateops.Verb `json:"command"`
	addr.Unit
	Status catalog.CommandStatus `json:"status" doc:"queued, running, done, failed or interrupted."`
	// Waiting says which lock it waits for.
	Waiting string          `json:"waiting,omitempty"`
	Result  stateops.Result `json:"result"`
	// Errors say why it did not succeed.
	Errors diag.List `json:"-"`
}

// rightsFor returns what a command needs on its deployment. A change bypasses the gate, so it needs an admin. It also needs
// the right to read state, since whoever can write a state can have a plan show it.
func rightsFor(verb stateops.Verb) []auth.Right {
	switch {
	case verb.Reads():
		return []auth.Right{auth.ReadState}
	case verb.Unlocks():
		return []auth.Right{auth.Manage}
	}
	return []auth.Right{auth.Manage, auth.ReadState}
}

func needAll(p *auth.Principal, rights []auth.Right, k *Stack, deployment string) (err error) {
	for _, right := range rights {
		err = cmp.Or(err, need(p, right, k, deployment))
	}
	return err
}

// ImportAdvice says how to import on a server. The engine's import runs providers and data sources with the right to write
// the state, and on a server only code that has passed the gate may do that.
func ImportAdvice(address string) error {
	return diag.Errorf("A server imports through a run",
		"The import command would run code that nobody has approved, with the credentials for applying. "+
			"Commit this block to the root module or the component's module instead, and the next run plans the import:\n"+
			"  import {\n    to = %s\n    id = \"ID\"\n  }", address)
}

// StartStateCommand queues a command on a unit's state.
func (s *Service) StartStateCommand(ctx context.Context, stackName, id string, q StateRequest) (StateCommand, error) {
	a, err := s.commander(ctx, stackName, id, q)
	switch {
	case err != nil:
		return StateCommand{}, err
	case q.Command == stateops.VerbImport:
		return StateCommand{}, ImportAdvice("ADDRESS")
	case q.Command == stateops.VerbPush:
		return StateCommand{}, diag.Errorf("A push has a route of its own", "Send the file to /stacks/{name}/states/pushes/{id}.")
	}
	return s.queueCommand(ctx, a, stateops.Command{
		Verb: q.Command, Addresses: q.Addresses, DryRun: q.DryRun, ShowSensitive: q.ShowSensitive, Version: q.Version, LockID: q.LockID,
	})
}

// PushState queues a command that makes a file a unit's state. It reads the file only once it has authorised the caller.
func (s *Service) PushState(ctx context.Context, stackName, id string, q StatePush, file io.Reader) (StateCommand, error) {
	a, err := s.commander(ctx, stackName, id, StateRequest{
		Command: stateops.VerbPush, Deployment: q.Deployment, Component: q.Component, IfVersion: q.IfVersion, WaitSeconds: q.WaitSeconds,
	})
	if err != nil {
		return StateCommand{}, err
	}
	if len(q.FileName) > maxFileName || strings.ContainsFunc(q.FileName, unicode.IsControl) {
		return StateCommand{}, diag.Errorf("Invalid file name", "Give one line of up to %d bytes.", maxFileName)
	}
	content, err := readState(file)
	if err != nil {
		return StateCommand{}, err
	}
	return s.queueCommand(ctx, a, stateops.Command{
		Verb: stateops.VerbPush, File: content, FileName: cmp.Or(q.FileName, "the uploaded file"), Force: q.Force, NewerOnly: true,
	})
}

// StateCommand returns a command, to the person who sent it.
func (s *Service) StateCommand(ctx context.Context, stackName, id string) (StateCommand, error) {
	k, p, err := s.open(ctx, stackName)
	if err != nil {
		return StateCommand{}, err
	}
	if !validCommandID(id) {
		return StateCommand{}, notFound("state command", id)
	}
	c, found, err := k.StateCommand(id)
	if err != nil || !found || c.By != p.Name {
		return StateCommand{}, cmp.Or(err, notFound("state command", id))
	}
	if err := needAll(p, c.Rights, k, c.Unit.Deployment); err != nil {
		return StateCommand{}, err
	}
	if c.Command.Verb.Reads() && c.Status == CommandDone {
		c.Result.Contents, found, err = catalog.CommandContents.Get(k.Store, id)
		if !found {
			return StateCommand{}, cmp.Or(err, conflict("What that command read is no longer kept", "Send it again, with a new ID."))
		}
	}
	return StateCommand{c.ID, c.Command.Verb, c.Unit, c.Status, c.Waiting, c.Result, c.Diagnostics}, nil
}

func validCommandID(id string) bool {
	return id != "" && len(id) <= 64 && strings.Trim(strings.ToLower(id), "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}
