package pipeline

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// flags returns the options that select a unit on the command line.
func flags(u addr.Unit) string {
	if u.Component == addr.Main || u.Component == "" {
		return "-d " + u.Deployment
	}
	return fmt.Sprintf("-d %s -c %s", u.Deployment, diag.ShellWord(string(u.Component)))
}

// occupied lists the units whose state has resources.
func occupied(k *store.Stack, match func(addr.Unit) bool) ([]addr.Unit, error) {
	units, err := k.Units()
	if err != nil {
		return nil, err
	}
	return occupiedAmong(k, units, match)
}

func occupiedAmong(k *store.Stack, units []addr.Unit, match func(addr.Unit) bool) ([]addr.Unit, error) {
	var found []addr.Unit
	for _, u := range units {
		if !match(u) {
			continue
		}
		state, err := k.CurrentState(u)
		if err != nil {
			return nil, err
		}
		holds := state.Resources > 0
		if state.Encrypted || state.Unsure {
			rec, err := k.Unit(u)
			if err != nil {
				return nil, err
			}
			holds = rec.Snapshot != ""
		}
		if holds {
			found = append(found, u)
		}
	}
	return found, nil
}

func orphanedDeployment(name string) diag.Diagnostic {
	return diag.Errorf("Deployment "+name+" has resources, but is no longer in the files",
		"Nothing is planned until they have a home. Put it back, or:\n"+
			"  destroy them:  terrace destroy -d %[1]s\n"+
			"  rename it:     terrace state rename %[1]s NEW_NAME", name)
}

func orphanedUnit(u addr.Unit) diag.Diagnostic {
	return diag.Errorf(fmt.Sprintf("Component %s has resources in %s, but is no longer in the files", u.Component, u.Deployment),
		"Nothing is planned until they have a home. Put it back, or:\n"+
			"  remove it in the files:  add a removed block for it\n"+
			"  destroy them:            terrace destroy %s\n"+
			"  rename it:               terrace state rename %s NEW_NAME -d %s", flags(u), diag.ShellWord(string(u.Component)), u.Deployment)
}

// guardStrays refuses to plan beside a state file that the bare engine would have used, until it is brought in.
func (p *Pipeline) guardStrays(u addr.Unit, strays []string) error {
	for _, name := range strays {
		file := name
		if !filepath.IsAbs(file) {
			file = filepath.Join(p.Dir, name)
		}
		raw, err := p.readBeside(file)
		if os.IsNotExist(err) {
			continue
		}
		state, unreadable := parseState(raw)
		err = cmp.Or(err, unreadable)
		if err != nil {
			return diag.Errorf("Cannot read a state file beside the module", "%v. Mend it, or move it away if it is of no use.", err).At(diag.Pos{File: name})
		}
		if state.Managed() == 0 && !state.Encrypted {
			continue
		}
		if adopted, err := p.adopted(source.HashOf(raw)); err != nil {
			return err
		} else if !adopted {
			return diag.Errorf("This state file has not been brought in",
				"Terrace does not use the file, so a plan would create its resources again. Bring it in with:\n"+
					"  terrace state push %s %s\nName the deployment that it belongs to. If it is of no use, move it away.",
				diag.ShellWord(name), flags(u)).At(diag.Pos{File: name})
		}
	}
	return nil
}

func (p *Pipeline) adopted(file source.Hash) (bool, error) {
	units, err := p.Store.Units()
	if err != nil {
		return false, err
	}
	for _, u := range units {
		history, err := p.Store.StateHistory(u, -1)
		if err != nil || slices.ContainsFunc(history, func(v store.StateVersion) bool { return v.From == file || v.Content == file }) {
			return err == nil, err
		}
	}
	return false, nil
}

func place(location string) string { return cmp.Or(location, "the store") }

// guardState refuses to plan from a state that lacks what the unit is known to have.
func (s *session) guardState(state stateFile) error {
	t, known, at := s.t, s.base, s.t.Module.BackendPos
	if t.Backend.Generated() {
		at = t.Backend.Pos
	}
	if err := s.guardWorkspace(state); err != nil {
		return err
	}
	holds := known.Resources > 0
	if known.Encrypted {
		rec, err := s.p.Store.Unit(t.name)
		if err != nil {
			return err
		}
		holds = rec.Snapshot != ""
	}
	switch {
	case holds && known.Location != t.location() && known.Lineage != state.Lineage:
		return diag.Errorf("The state of "+t.name.String()+" is somewhere else",
			"Its resources are in %s, but the files now point to %s. Put the backend back, or move the state with:\n  terrace state migrate %s%s",
			place(known.Location), place(t.location()), flags(t.name), s.afterMigration()).At(at)
	case known.Resources > 0 && len(state.raw) == 0 && known.Stub:
		return diag.Errorf("The state of "+t.name.String()+" is gone",
			"%s is empty, but had resources at the last apply. Check the credentials, or restore an earlier version of that object.", place(t.location())).At(at)
	case known.Stub && t.Backend == nil && known.Location == "" && known.Resources > 0:
		return diag.Errorf("The state of "+t.name.String()+" is in another store", "Run terrace state migrate on the machine that has it.").At(at)
	case known.Resources > 0 && len(state.raw) == 0:
		return diag.Errorf("The state of "+t.name.String()+" is gone",
			"%s is empty, but had resources at the last apply. Check the credentials, or put Terrace's copy back with:\n  terrace state restore %d %s",
			t.location(), known.Version, flags(t.name)).At(at)
	case len(state.raw) == 0 && (t.Backend == nil || t.Backend.Generated()) && s.adopts():
		return diag.Errorf("The state of "+t.name.String()+" has not been brought in",
			"The files say that it is kept elsewhere, so Terrace will not plan from none. Download it, as with terraform state pull > old.json, then run:\n"+
				"  terrace state push old.json %s\nIf there is nothing to bring in, remove that setting.", flags(t.name)).At(cmp.Or(at, t.Pos))
	}
	if t.Backend != nil && known.Version == 0 && state.Managed() == 0 {
		if err := s.p.guardStrays(t.name, []string{"terraform.tfstate"}); err != nil {
			return err
		}
	}
	if t.Backend == nil {
		return nil
	}
	newest, err := s.p.Store.StateHistory(t.name, 1)
	if len(newest) == 1 && newest[0].Aside && newest[0].Location == t.location() && newest[0].Serial > state.Serial {
		return keptAside(t.name, newest[0])
	}
	return err
}

// warnOfLateState tells whoever reads a plan of state that it does not build on, until a plan that told of it has been applied.
func (s *session) warnOfLateState() diag.List {
	rec, err := s.p.Store.Deployment(s.t.name.Deployment)
	if err != nil || s.t.Backend != nil {
		return diag.From(err)
	}
	const overlapping = 100 // versions that one apply may have written
	history, err := s.p.Store.StateHistory(s.t.name, 1)
	if len(history) == 1 && rec.Overlapped != "" && history[0].Run == rec.Overlapped {
		history, err = s.p.Store.StateHistory(s.t.name, overlapping)
	}
	i := slices.IndexFunc(history, func(v store.StateVersion) bool { return v.Aside || v.Run != rec.Overlapped })
	if i < 0 || !history[i].Aside || history[i].Location != "" {
		return diag.From(err)
	}
	warning := keptAside(s.t.name, history[i])
	warning.Severity = diag.Warning
	return diag.List{warning}
}

// afterMigration adds a remedy for a destroy, whose earlier source still names the old backend.
func (s *session) afterMigration() string {
	if s.t.basis.Run == s.spool.Run {
		return ""
	}
	return "\nIf it has been moved already, add --from-files."
}

func (s *session) adopts() bool {
	return s.t.src.Stack.Defined(s.t.basis.Name.Deployment).Adopts || s.t.Adopts
}

// keptAside says what to do about a version that is not the unit's state. One that came late must not simply
// be restored, whatever its serial: that would lose what has been applied since.
func keptAside(u addr.Unit, v store.StateVersion) diag.Diagnostic {
	if v.Location == "" {
		return diag.Errorf("A state of "+u.String()+" was kept aside",
			"It came too late, or too damaged, to be used. Import or delete any resource that only it has. Read it with:\n  terrace state pull --version %d %s",
			v.Version, flags(u))
	}
	return diag.Errorf("The newest state of "+u.String()+" did not reach its backend",
		"Terrace has kept it as version %[1]d. Put it in place with:\n  terrace state restore %[1]d %[2]s", v.Version, flags(u))
}
