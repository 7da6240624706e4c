package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func (p *Pipeline) installOptions() install.Options {
	return install.Options{Cache: p.Cache, Env: p.Env, Notify: p.Observer.Notice}
}

// Chooser returns what chooses the engine for the pipeline's stack.
func (p *Pipeline) Chooser() EngineChooser {
	c := EngineChooser{Named: p.Engine, Dir: p.Dir, Store: p.RealStore, Given: p.Given, Install: p.installOptions(), ReadFile: p.readBeside}
	if c.Store == nil {
		c.Store = func() *store.Stack { return p.Store }
	}
	return c
}

// engineFor finds or installs the engine that a source was read for.
func (p *Pipeline) engineFor(ctx context.Context, src *Source) (install.Binary, error) {
	want := src.Stack.Engine
	want.Name = cmp.Or(p.Engine, src.engine())
	if want.Name == "" { // an earlier release stored it
		chosen, _ := p.Chooser().Choose(ctx, src, src.Stack.DeploymentNames()) // guardEngine stops a write to the other's state
		want.Name = chosen.Engine
	}
	return p.ensureEngine(ctx, want)
}

func (p *Pipeline) ensureEngine(ctx context.Context, want stack.Engine) (install.Binary, error) {
	bin, err := install.Ensure(ctx, want, p.installOptions())
	if err != nil {
		return bin, err
	}
	return p.engines.get(run.Engine{Name: bin.Name, Version: bin.Version}, func() (install.Binary, error) { return bin, nil })
}

// engineAtHand is engineFor for work that changes no unit's state, such as reading a record.
// What that finds may change the choice, so it takes the other engine sooner than download the chosen one.
func (p *Pipeline) engineAtHand(ctx context.Context, src *Source) (install.Binary, error) {
	want := src.Stack.Engine
	if p.namesEngine(src) || install.Has(ctx, src.engine(), p.installOptions()) {
		return p.engineFor(ctx, src)
	}
	want.Name = install.Default(ctx, p.installOptions())
	if !install.Has(ctx, want.Name, p.installOptions()) {
		return p.engineFor(ctx, src)
	}
	return p.ensureEngine(ctx, want)
}

func (p *Pipeline) namesEngine(src *Source) bool {
	return cmp.Or(p.Engine, src.Stack.Engine.Name) != ""
}

// engineOf finds or installs the very engine that made a run's plans.
func (p *Pipeline) engineOf(ctx context.Context, r *run.Run) (install.Binary, error) {
	return p.engines.get(r.Engine, func() (install.Binary, error) {
		return install.Exact(ctx, r.Engine.Name, r.Engine.Version, p.installOptions())
	})
}

// ForDeployments returns the source as read for the engine of some deployments, by what the store now knows of them.
func (p *Pipeline) ForDeployments(ctx context.Context, src *Source, names []string) (*Source, error) {
	chosen, _ := p.Chooser().Choose(ctx, src, names) // settleEngine stops what would write to states that disagree
	return p.readFor(src, chosen.Engine)
}

// readFor returns a stored source of the same files, read for an engine.
func (p *Pipeline) readFor(src *Source, engine stack.EngineName) (*Source, error) {
	if src.engine() == engine {
		return src, nil
	}
	manifest, err := source.PutJSON(p.Store, module.For(src.Tree, engine).Snapshot)
	if err != nil {
		return nil, err
	}
	read, err := p.source(manifest)
	if err == nil && p.shared.src == src {
		p.shared.src = read
	}
	return read, err
}

// settleEngine makes the final choice for a command that may write the states of some deployments, and says why if that may surprise.
func (p *Pipeline) settleEngine(ctx context.Context, src *Source, names []string) (*Source, install.Binary, error) {
	chooser := p.Chooser()
	chosen, err := chooser.Choose(ctx, src, names)
	if err == nil && p.mayBeWrong(ctx, chosen) {
		chosen, err = chooser.Choose(ctx, src, names, p.peekAtBackends(ctx, src, names)...)
	}
	if err != nil {
		return src, install.Binary{}, err
	}
	read, err := p.readFor(src, chosen.Engine)
	if err != nil {
		return src, install.Binary{}, err
	}
	bin, err := p.engineFor(ctx, read)
	switch {
	case chosen.Basis == choice.Named || chosen.Basis == choice.Default:
	case err != nil:
		err = errors.Join(err, diag.Warnf("The engine is "+chosen.Engine.Title(), "That is since %s. To use the other, name it with --engine or in terrace.hcl.", chosen.Reason))
	case chosen.Despite != "":
		p.Observer.Notice(fmt.Sprintf("Using %s %s, since %s, although %s. To settle it, name the engine in terrace.hcl.", bin.Name, bin.Version, chosen.Reason, chosen.Despite))
	case chosen.Engine != install.Default(ctx, p.installOptions()):
		p.Observer.Notice(fmt.Sprintf("Using %s %s, since %s", bin.Name, bin.Version, chosen.Reason))
	}
	return read, bin, err
}

// mayBeWrong reports whether a state that the store has not seen could well be the other engine's.
// A server composes runs outside its sandbox, so it runs no engine here and relies on guardEngine.
func (p *Pipeline) mayBeWrong(ctx context.Context, chosen choice.Choice) bool {
	switch {
	case p.Confine || chosen.Basis == choice.Named || chosen.Basis == choice.OwnState:
		return false
	case chosen.Basis == choice.Default:
		return install.Has(ctx, chosen.Engine.Other(), p.installOptions())
	}
	return chosen.Basis == choice.Files && chosen.Engine != install.Default(ctx, p.installOptions())
}

// peekAtBackends reads the states of a module's own backend until one tells its engine. A fault is left for the plan to report.
func (p *Pipeline) peekAtBackends(ctx context.Context, src *Source, names []string) (found []choice.Unit) {
	for _, name := range names {
		u := addr.Unit{Deployment: name, Component: addr.Main}
		dep := src.Stack.Deployment(name)
		if dep == nil || ownState(src, dep, offline(p.Given)) == nil {
			continue
		}
		bin, err := p.engineAtHand(ctx, src)
		if err != nil {
			return found
		}
		t, err := p.current(src, u, stack.Planning)
		if err != nil {
			return found
		}
		var state stateFile
		err = p.withSessionOf(ctx, t, sessionOptions{bin: bin, note: "pull"}, func(s *session) (err error) {
			state, err = s.pull(ctx)
			return err
		})
		if err != nil {
			return found
		}
		found = append(found, choice.Unit{Name: u.String(), State: choice.OfState(state.raw, choice.Spelled(src.Stack.Engine.Modules))})
		if found[len(found)-1].Engine != "" {
			break
		}
	}
	return found
}

// guardRunEngine is guardEngine by the run's own files, since a destroy or a drift check plans from earlier ones.
func (s *planning) guardRunEngine(session *session, state stateFile) error {
	src, err := s.source(s.r.Snapshot)
	if err != nil {
		return err
	}
	return session.guardEngine(src, state)
}

// guardEngine stops a step whose state turns out to be the other engine's, unless the user has named this one.
func (s *session) guardEngine(src *Source, state stateFile) error {
	if s.p.namesEngine(src) {
		return nil
	}
	rec, err := s.p.Store.Unit(s.t.name)
	if err != nil {
		return err
	}
	// Remote modules may spell out a provider's host too, and init has now read those.
	spelled := choice.Spelled(s.t.src.Stack.Engine.Modules)
	for _, address := range s.providers {
		if !strings.HasPrefix(address, s.Binary.Name.Registry()+"/") {
			spelled = append(spelled, address)
		}
	}
	u := choice.Unit{Name: s.t.name.String(), State: choice.OfState(state.raw, spelled)}
	if last := rec.Settled; last != nil && last.Lineage == state.Lineage && last.Serial == state.Serial {
		u.AppliedBy, u.Unchanged = last.Fingerprint.Engine.Name, true
	}
	return choice.Guard(s.Binary.Name, u)
}

// guardReading stops a destroy or a drift check whose engine would read other files than the last apply did.
func (s *session) guardReading() error {
	read := s.t.src
	if read.engine() != s.Binary.Name.Other() || len(choice.TofuFiles(read.Tree, read.Stack)) == 0 {
		return nil
	}
	return diag.Errorf(s.t.name.String()+" was last applied with "+read.engine().Title(),
		"Its module has .tofu files, so %s would read other code than that apply did. Use --engine %s, or first apply with %[1]s.",
		s.Binary.Name.Title(), read.engine())
}

// engine returns the engine that the source was read for; "" if an earlier release stored it.
func (s *Source) engine() stack.EngineName { return stack.EngineName(s.Tree.Snapshot.Engine) }

// reader reads other versions of the stack for the same engine.
func (s *Source) reader(tree *source.Tree) (*stack.Stack, diag.List) {
	return format.Read(module.For(tree, s.engine()))
}
