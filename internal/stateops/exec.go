package stateops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// Exec runs any engine command in a unit's folder, on this process's standard streams, and returns its exit code.
func (op *Ops) Exec(ctx context.Context, src *load.Source, u addr.Unit, args []string, ungated bool) (code int, err error) {
	command := ""
	if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && arg != "" }); i >= 0 {
		command = args[i]
	}
	applies, phase := command == "apply" || command == "destroy" || command == "test", stack.Planning
	switch {
	case slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, "-"), "chdir=") }):
		return 0, diag.Errorf("exec runs in the unit's own folder", "Leave out -chdir, and choose the unit with -C, -d and -c.")
	case applies && !ungated:
		return 0, diag.Errorf("That would bypass the gate",
			"The engine's own %s changes real resources with no checks and no approval. To run it all the same, add --ungated; it is recorded.", command)
	case applies, writesState(args):
		phase = stack.Applying
	}
	onlyState := slices.Contains([]string{"state", "output", "show", "force-unlock"}, command)
	if err := op.guard.Unsupported(src, []string{u.Deployment}, onlyState).Err(); err != nil {
		return 0, err
	}
	if err := op.hold(ctx, store.ExecLock, "terrace exec", u.Deployment); err != nil {
		return 0, err
	}
	src, _, err = op.ChooseEngine(ctx, src, []string{u.Deployment})
	if err != nil {
		return 0, err
	}
	t, err := op.eval.Current(src, u, phase)
	if err != nil {
		return 0, err
	}
	if command == "fmt" {
		return op.execInPlace(ctx, src, t, args)
	}
	if reason := cmp.Or(value.UnknownInput(t.Unit), value.UnknownProvider(t.Unit)); reason != "" {
		return 0, diag.Errorf(u.String()+" cannot run yet", "Apply the components that it needs first: %s.", reason).At(t.Pos)
	}
	if err := op.guard.Strays(u, t.Strays); err != nil {
		return 0, err
	}
	named := pathsIn(args, t.Tree.Name(t.Tree.Resolve(t.Module.Dir)))
	// The snapshot has only what the stack's files lead to, and a command may name any other file.
	unseen, err := op.checkout.LedgerFile().Tree.Take(named, t.Tree.Snapshot.Dir, t.Tree.Blobs)
	if err != nil {
		return 0, err
	}
	err = op.withSession(ctx, src, t, runner.Job{Purpose: spools.Exec, Attached: true, Kept: unseen}, func(s *runner.Session) error {
		found, err := s.Find(ctx)
		before := found.State
		if err == nil {
			err = cmp.Or(op.guard.State(t, found), op.guard.Engine(src, t, found))
		}
		if err == nil && t.Backend != nil {
			err = s.KeepCopy(statefile.FoundInBackend, before)
		}
		if err != nil {
			return err
		}
		// Recorded first, so that a kill does not leave the command off the record.
		line := commandLine(args, t.Hide)
		if applies {
			line = "ungated: " + line
		}
		if err := history.Audit(op.store, run.ActionExec, u, line, op.actor()); err != nil {
			return err
		}
		files, err := op.watchFiles(s, t, named)
		if err != nil {
			return err
		}
		code, err = s.Engine.Attach(ctx, args)
		after := context.WithoutCancel(ctx)
		err = errors.Join(err, op.afterExec(after, files, before, command), s.Stop())
		err = errors.Join(err, files.deliver(after, applies, code == 0 && isOneOf(args, "init", "providers lock")))
		if applies && (s.Collected == nil || !s.Collected.Orderly || s.Collected.NotCurrent.Aside) { // the state may lack what it did
			err = errors.Join(err, history.MarkInterrupted(op.store, u.Deployment))
		}
		return err
	})
	return code, err
}

// writesState reports whether an engine command changes a state or its lock, which a plan's identity may not.
func writesState(args []string) bool {
	return isOneOf(args, "import", "refresh", "taint", "untaint", "force-unlock",
		"state mv", "state move", "state rm", "state remove", "state push", "state replace-provider", "workspace new", "workspace delete")
}

// isOneOf reports whether the engine's arguments start with one of some commands, options aside.
func isOneOf(args []string, commands ...string) bool {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	line := strings.Join(words, " ") + " "
	return slices.ContainsFunc(commands, func(command string) bool { return strings.HasPrefix(line, command+" ") })
}

// afterExec takes in what a command did to the state, so that later runs and a destroy know of it.
func (op *Ops) afterExec(ctx context.Context, files *execFiles, before statefile.File, command string) error {
	s, t := files.session, files.unit
	u := t.Name
	if t.Backend != nil {
		after, err := s.Pull(ctx)
		if err == nil {
			err = s.KeepCopy(string(spools.Exec), after)
		}
		if err != nil {
			return err
		}
	}
	if err := s.Stop(); err != nil {
		return err
	}
	if s.Collected.NotCurrent.Aside {
		return statefile.NotCurrent(u, s.Collected.NotCurrent)
	}
	current, err := op.store.CurrentState(u)
	if err != nil || current.Lineage == before.Lineage && current.Serial == before.Serial {
		return err
	}
	values, err := value.OfUnit(t.Unit)
	if err != nil {
		return err
	}
	return op.store.Repeatable(func(tx *store.Stack) error {
		rec, err := tx.Unit(u)
		if err != nil {
			return err
		}
		if rec.Snapshot == "" || command == "apply" {
			rec.Origin, rec.Upstream, rec.Needs = t.Basis.Origin, t.Basis.Upstream, t.Source.Upstream(u.Component)
			rec.Values, err = source.PutJSON(tx, values)
			if err != nil {
				return err
			}
			if err := history.PutUnit(tx, rec); err != nil {
				return err
			}
		}
		return errors.Join(files.keep(tx), history.StateEdited(tx, u, fmt.Sprintf("changed by exec %s, as version %d", command, current.Version), op.actor()))
	})
}

// commandLine leaves out the values of options that often hold secrets.
func commandLine(args []string, hide *redact.Redactor) string {
	words := slices.Clone(args)
	for i, word := range args {
		for _, option := range []string{"var", "backend-config"} {
			value, joined := strings.CutPrefix(strings.TrimLeft(word, "-"), option+"=")
			if name, _, assigns := strings.Cut(value, "="); assigns && (joined || i > 0 && strings.TrimLeft(args[i-1], "-") == option) {
				words[i] = strings.TrimSuffix(word, value) + name + "=" + redact.Mask
			}
		}
	}
	return hide.String(strings.Join(words, " "))
}
