package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

const noteExec = "exec"

// Exec runs any engine command in a unit's folder, on this process's standard streams, and returns its exit code.
func (p *Pipeline) Exec(ctx context.Context, src *Source, u addr.Unit, args []string, ungated bool) (code int, err error) {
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
	if err := p.guardDoubts(src, []string{u.Deployment}, onlyState).Err(); err != nil {
		return 0, err
	}
	if err := p.hold(ctx, purposeExec, u.Deployment); err != nil {
		return 0, err
	}
	src, _, err = p.settleEngine(ctx, src, []string{u.Deployment})
	if err != nil {
		return 0, err
	}
	t, err := p.current(src, u, phase)
	if err != nil {
		return 0, err
	}
	if command == "fmt" {
		return p.execInPlace(ctx, src, t, args)
	}
	if reason := cmp.Or(unknownInput(t.Unit), unknownProvider(t.Unit)); reason != "" {
		return 0, diag.Errorf(u.String()+" cannot run yet", "Apply the components that it needs first: %s.", reason).At(t.Pos)
	}
	if err := p.guardStrays(u, t.Strays); err != nil {
		return 0, err
	}
	named := pathsIn(args, t.src.Tree.Name(t.src.Tree.Resolve(t.Module.Dir)))
	// The snapshot has only what the stack's files lead to, and a command may name any other file.
	unseen, err := p.book().Tree.Take(named, t.src.Tree.Snapshot.Dir, t.src.Tree.Blobs)
	if err != nil {
		return 0, err
	}
	err = p.withSession(ctx, src, t, sessionOptions{note: noteExec, attached: true, kept: unseen}, func(s *session) error {
		before, err := s.state(ctx)
		if err == nil {
			err = cmp.Or(s.guardState(before), s.guardEngine(src, before))
		}
		if err == nil && t.Backend != nil {
			err = keepCopy(p.Store, u, s.copyOf("found in the backend"), before)
		}
		if err != nil {
			return err
		}
		// Recorded first, so that a kill does not leave the command off the record.
		line := commandLine(args, t.hide)
		if applies {
			line = "ungated: " + line
		}
		if err := p.record(p.Store, run.ActionExec, u, line); err != nil {
			return err
		}
		files, err := s.watchFiles(named)
		if err != nil {
			return err
		}
		code, err = s.Attach(ctx, args)
		after := context.WithoutCancel(ctx)
		err = errors.Join(err, p.afterExec(after, files, before, command), s.stop())
		err = errors.Join(err, files.deliver(after, applies, code == 0 && isOneOf(args, "init", "providers lock")))
		if applies && (s.intake == nil || !s.intake.orderly || s.intake.aside.Aside) { // the state may lack what it did
			err = errors.Join(err, markInterrupted(p.Store, u.Deployment))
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
func (p *Pipeline) afterExec(ctx context.Context, s *execFiles, before stateFile, command string) error {
	u := s.t.name
	if s.t.Backend != nil {
		after, err := s.pull(ctx)
		if err == nil {
			err = keepCopy(p.Store, u, s.copyOf(noteExec), after)
		}
		if err != nil {
			return err
		}
	}
	if err := s.stop(); err != nil {
		return err
	}
	if s.intake.aside.Aside {
		return keptAside(u, s.intake.aside)
	}
	current, err := p.Store.CurrentState(u)
	if err != nil || current.Lineage == before.Lineage && current.Serial == before.Serial {
		return err
	}
	values, err := valuesOf(s.t.Unit)
	if err != nil {
		return err
	}
	return p.Store.Repeatable(func(tx *store.Stack) error {
		rec, err := tx.Unit(u)
		if err != nil {
			return err
		}
		if rec.Snapshot == "" || command == "apply" {
			rec.Origin, rec.Upstream, rec.Needs = s.t.basis.Origin, s.t.basis.upstream, s.t.src.upstream(u.Component)
			rec.Values, err = source.PutJSON(tx, values)
			if err != nil {
				return err
			}
			if err := putRecord(tx, rec); err != nil {
				return err
			}
		}
		return errors.Join(s.keep(tx), p.stateEdited(tx, u, fmt.Sprintf("changed by exec %s, as version %d", command, current.Version)))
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
