package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
)

// commander is a person who sends a state command, with what they asked for.
type commander struct {
	*auth.Principal
	stack   *Stack
	id      string
	request StateRequest
	rights  []auth.Right
}

// commander authorises a request as far as that is possible before its deployment is known.
func (s *Service) commander(ctx context.Context, stackName, id string, q StateRequest) (*commander, error) {
	k, p, err := s.open(ctx, stackName)
	if err != nil {
		return nil, err
	}
	a := &commander{p, k, id, q, rightsFor(q.Command)}
	if q.Deployment != "" || slices.ContainsFunc(a.rights, func(right auth.Right) bool { return !p.CanSome(right, k.Name) }) {
		if err := needAll(p, a.rights, k, q.Deployment); err != nil {
			return nil, err
		}
	}
	switch {
	case !validCommandID(id):
		return nil, diag.Errorf("Invalid command ID", "Make up a new one for each command, from up to 64 letters, digits, dashes and underscores.")
	case q.WaitSeconds < 0 || q.WaitSeconds > int(maxWait.Seconds()):
		return nil, diag.Errorf("Invalid time to wait", "A state command may wait for up to an hour.")
	}
	return a, needConnected(k)
}

func (s *Service) queueCommand(ctx context.Context, a *commander, command stateops.Command) (StateCommand, error) {
	if err := command.Validate(); err != nil {
		return StateCommand{}, err
	}
	command.LockTimeout = time.Duration(a.request.WaitSeconds) * time.Second
	asked, err := json.Marshal([]any{a.Name, a.request, command, source.HashOf(command.File)})
	if err != nil {
		return StateCommand{}, err
	}
	c := catalog.StateCommand{ID: a.id, Request: source.HashOf(asked), By: a.Name, Rights: a.rights, Command: command, Status: catalog.CommandQueued}
	repeated, err := isRepeated(a.stack.Store, c)
	if err == nil && !repeated {
		err = s.addCommand(ctx, a, c)
	}
	if err != nil {
		return StateCommand{}, err
	}
	return s.StateCommand(ctx, a.stack.Name, a.id)
}

// isRepeated reports whether a command has been stored already. It fails if another one has its ID.
func isRepeated(k *store.Stack, c catalog.StateCommand) (bool, error) {
	first, found, err := catalog.StateCommands.Get(k, c.ID)
	if found && first.Request != c.Request {
		return false, conflict("That ID belongs to another command", "Make up a new ID for each command.")
	}
	return found, err
}

func (s *Service) addCommand(ctx context.Context, a *commander, c catalog.StateCommand) error {
	warnings, err := s.withConfiguration(ctx, a, func(p *pipeline.Pipeline, src *load.Source) (err error) {
		c.Snapshot = src.Manifest
		c.Unit, err = a.unit(p, src, c.Command)
		return err
	})
	if err != nil {
		return err
	}
	wait := cmp.Or(c.Command.LockTimeout, defaultWait)
	c.Deadline, c.Result.Warnings = run.Now().Add(wait), warnings
	return a.stack.Store.Update(func(tx *store.Stack) error {
		if repeated, err := isRepeated(tx, c); repeated || err != nil {
			return err
		}
		if _, connected, err := catalog.Connections.Get(tx, ""); !connected {
			return cmp.Or(err, notFound("stack", a.stack.Name))
		}
		current, err := tx.CurrentState(c.Unit)
		if err != nil {
			return err
		}
		if a.request.IfVersion != 0 && a.request.IfVersion != current.Version {
			moved := catalog.StateMovedOn(c.Unit, a.request.IfVersion, current.Version)
			return conflict(moved.Summary, "%s", moved.Detail)
		}
		if c.Command.Verb == stateops.VerbUnlock {
			if err := freeAnyLock(tx, c.Unit.Deployment, a.Principal); err != nil {
				return err
			}
		}
		// A change that has waited for an apply must not undo it, since nobody has seen what that apply wrote.
		if !c.Command.Verb.Reads() && !c.Command.Verb.Unlocks() {
			c.Base = &current.Version
		}
		if c.Command.Verb == stateops.VerbPush {
			c.File, err = tx.PutBlob(c.Command.File)
		}
		job := jobs.StateCommand{Stack: tx.ID, ID: c.ID}
		return errors.Join(err, catalog.StateCommands.Put(tx, c.ID, c), c.Audit(tx, "requested:"),
			s.queue.AddStateCommand(tx.Store, job, a.stack.Label(c.Unit.Deployment)), s.queue.AddIn(tx.Store, jobs.TidyStateCommand(job), wait))
	})
}

// withConfiguration calls use with the head of the stack's branch. If that cannot be read, it takes the configuration of the
// last apply and warns, so that a state can be repaired even while the branch is broken.
func (s *Service) withConfiguration(ctx context.Context, a *commander, use func(*pipeline.Pipeline, *load.Source) error) (warnings diag.List, _ error) {
	o, err := s.launcher.Options(a.stack, a.Name)
	if err != nil {
		return nil, err
	}
	if a.stack.CLIDriven {
		return nil, s.withLastApply(ctx, a, o, use)
	}
	read := false
	headErr := s.launcher.AtHead(ctx, a.stack, o, func(head launch.Head) error {
		src, err := head.Snapshot(ctx)
		if err != nil {
			return err
		}
		read = true
		return use(head.Pipeline, src)
	})
	if read || ctx.Err() != nil {
		return nil, headErr
	}
	warnings = diag.List{diag.Warnf("The stack's branch cannot be read, so the configuration of the last apply is used", "See why with: terrace apply")}
	return warnings, launch.WithOptions(a.stack, o, func(p *pipeline.Pipeline) error {
		src, applied, err := p.Loader.Applied()
		if slices.Contains(applied, a.request.Deployment) {
			src, _, err = p.Loader.LastApplied(a.request.Deployment)
		} else if len(applied) != 1 || a.request.Deployment != "" {
			return cmp.Or(err, headErr)
		}
		if err != nil {
			return err
		}
		return use(p, src)
	})
}

// withLastApply is withConfiguration for a CLI-driven stack. It never takes an upload that was only planned, since a state
// command runs its code with the credentials for applying.
func (s *Service) withLastApply(ctx context.Context, a *commander, o pipeline.Options, use func(*pipeline.Pipeline, *load.Source) error) error {
	name := a.request.Deployment
	if name == "" && len(a.stack.Only) == 1 {
		name = a.stack.Only[0]
	}
	rec, err := a.stack.Store.Deployment(name)
	if err != nil {
		return err
	}
	if rec.Last.Snapshot == "" {
		return s.launcher.WithBlankModule(ctx, a.stack, o, use)
	}
	return launch.WithOptions(a.stack, o, func(p *pipeline.Pipeline) error {
		src, _, err := p.Loader.LastApplied(name)
		if err != nil {
			return err
		}
		return use(p, src)
	})
}

// unit finds the unit that the request means, and checks the caller's rights on it.
func (a *commander) unit(p *pipeline.Pipeline, src *load.Source, command stateops.Command) (addr.Unit, error) {
	name := a.request.Deployment
	var named []string
	if name != "" {
		named = []string{name}
	}
	known, err := p.Composer.Deployments(src, named)
	if err != nil {
		return addr.Unit{}, err
	}
	visible := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !a.Can(auth.View, a.stack.Name, name) })
	switch {
	case name == "" && len(known) == 1 && len(visible) == 1:
		name = known[0]
	case name == "":
		return addr.Unit{}, diag.Errorf("Say which deployment", "Add -d with one of: %s.", diag.Names(visible))
	case !slices.Contains(known, name):
		return addr.Unit{}, load.NoSuchDeployment(name, visible)
	}
	if err := needAll(a.Principal, a.rights, a.stack, name); err != nil {
		return addr.Unit{}, err
	}
	return p.State.UnitFor(src, name, addr.Component(a.request.Component), command)
}
