package catalog

import (
	"errors"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
)

// CommandStatus says how far a state command has got. Its values are stored, and are part of the API.
type CommandStatus string

// The statuses.
const (
	CommandQueued  CommandStatus = "queued"
	CommandRunning CommandStatus = "running"
	CommandDone    CommandStatus = "done"
	CommandFailed  CommandStatus = "failed"
	// CommandInterrupted means that its worker was lost, so that it may or may not have changed the state. It is never repeated.
	CommandInterrupted CommandStatus = "interrupted"
)

// Active reports whether the command has not ended yet.
func (s CommandStatus) Active() bool { return s == CommandQueued || s == CommandRunning }

// StateCommand is a person's command on a unit's state, which a worker carries out. Its JSON is stored.
type StateCommand struct {
	ID string `json:"id"`
	// Request identifies what was asked for, to tell a repeated request from another with the same ID.
	Request source.Hash `json:"request"`
	By      string      `json:"by"`
	// Rights are those that By must still have on the deployment when a worker starts.
	Rights   []auth.Right     `json:"rights"`
	Unit     addr.Unit        `json:"unit"`
	Command  stateops.Command `json:"command"`
	Snapshot source.Hash      `json:"snapshot"` // the configuration to use
	// File is what a push is to store, until it ends.
	File source.Hash `json:"file,omitempty"`
	// Base, if set, is the version of the state that the person means to change.
	Base *int `json:"base,omitempty"`
	// Deadline is when it fails if it has not started.
	Deadline time.Time `json:"deadline"`

	Status CommandStatus `json:"status"`
	// Waiting says which lock a queued command waits for.
	Waiting string    `json:"waiting,omitempty"`
	Lease   string    `json:"lease,omitempty"` // of the worker that started it
	Ended   time.Time `json:"ended,omitzero"`
	// Result has no Contents; those are in CommandContents.
	Result      stateops.Result `json:"result,omitzero"`
	Diagnostics diag.List       `json:"diagnostics,omitempty"`
}

// The records of state commands, by the command's ID. Their names are stored.
const (
	// StateCommands are never deleted, so that no request is carried out twice.
	StateCommands store.Collection[StateCommand] = "state-command"
	// CommandContents has what a command has read, for a few minutes.
	CommandContents store.Collection[stateops.Contents] = "state-command-contents"
)

// Audit adds an event about the command to the audit record.
func (c StateCommand) Audit(tx *store.Stack, what string) error {
	return history.Audit(tx, run.ActionState, c.Unit, what+" "+c.Command.String(), run.Actor{By: c.By, At: run.Now()})
}

// End stores how the command ended, unless its status has changed since c was read.
// The audit record gets a change that did not succeed here; the command itself records one that did.
func (c StateCommand) End(k *store.Stack, status CommandStatus, result stateops.Result, diags diag.List) error {
	return k.Repeatable(func(tx *store.Stack) error {
		now, found, err := StateCommands.Get(tx, c.ID)
		if !found || now.Status != c.Status {
			return err
		}
		now.Status, now.Waiting, now.Result, now.Diagnostics = status, "", result, diags
		now.Ended, now.Result.Contents, now.File = run.Now(), stateops.Contents{}, ""
		switch reads := c.Command.Verb.Reads(); {
		case reads && status == CommandDone:
			err = CommandContents.Put(tx, c.ID, result.Contents)
		case !reads && status != CommandDone:
			err = c.Audit(tx, string(status)+":")
		}
		return errors.Join(err, StateCommands.Put(tx, c.ID, now))
	})
}

// StateCommand returns a command. It first ends one that did not start in time, or whose worker is lost.
func (k *Stack) StateCommand(id string) (c StateCommand, found bool, err error) {
	c, found, err = StateCommands.Get(k.Store, id)
	switch {
	case !found || !c.Status.Active():
		return c, found, err
	case c.Status == CommandQueued:
		if run.Now().Before(c.Deadline) {
			return c, true, nil
		}
		err = c.End(k.Store, CommandFailed, stateops.Result{}, diag.List{k.notStarted(c)})
	default:
		if alive, err := k.Store.HasLease(c.Lease); alive || err != nil {
			return c, true, err
		}
		err = c.End(k.Store, CommandInterrupted, stateops.Result{}, diag.List{diag.Errorf("The worker was lost during the command",
			"It is not repeated. See whether the state has changed with: terrace state history %s", addr.Flags(c.Unit))})
	}
	if err != nil {
		return c, true, err
	}
	return StateCommands.Get(k.Store, id)
}

func (k *Stack) notStarted(c StateCommand) diag.Diagnostic {
	if c.Waiting != "" {
		return diag.Errorf(c.Waiting, "Nothing was changed. Wait for it, as with --lock-timeout 10m, or stop a run with terrace cancel.")
	}
	return diag.Errorf("No worker took the command in time",
		"Nothing was changed. It needs a worker with the label %s. Start one, or wait longer, as with --lock-timeout 10m.", k.Label(c.Unit.Deployment))
}

// StateMovedOn is the error for a command that was meant for another version of the state than the current one.
func StateMovedOn(u addr.Unit, meant, current int) diag.Diagnostic {
	return diag.Errorf("The state of "+u.String()+" has changed",
		"The command was for version %d, and the state is now version %d. Nothing was changed. "+
			"If you still want it, send it again. See what happened with: terrace state history %s", meant, current, addr.Flags(u))
}
