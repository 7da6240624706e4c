package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/statefile"
)

// State fails if the state that a step has found is of the wrong workspace, or lacks resources that the unit is known to have.
// It also fails if the step has found other remote modules than its snapshot was taken for.
func (gd *Guard) State(t *eval.Unit, found runner.Found) error {
	if err := checkModules(t, found.Modules); err != nil {
		return err
	}
	if err := gd.workspace(t, found.State); err != nil {
		return err
	}
	if err := gd.missingState(t, found); err != nil || t.Backend == nil {
		return err
	}
	if found.Known.Version == 0 && found.State.Managed() == 0 {
		if err := gd.Strays(t.Name, []string{"terraform.tfstate"}); err != nil {
			return err
		}
	}
	return gd.Unrestored(t.Name, t.Location(), found.State)
}

// Unrestored fails if the store has a newer state than a backend's, which did not reach that backend.
func (gd *Guard) Unrestored(u addr.Unit, location string, state statefile.File) error {
	newest, err := gd.store.StateHistory(u, 1)
	if len(newest) == 1 && newest[0].Aside && newest[0].Location == location && newest[0].Serial > state.Serial {
		return statefile.NotCurrent(u, newest[0])
	}
	return err
}

// missingState compares the state that was found with the store's last version of it.
func (gd *Guard) missingState(t *eval.Unit, found runner.Found) error {
	known, empty, at := found.Known, len(found.State.Raw) == 0, t.Module.BackendPos
	if t.Backend.Generated() {
		at = t.Backend.Pos
	}
	hasResources := known.Resources > 0
	if known.Encrypted {
		rec, err := gd.store.Unit(t.Name)
		if err != nil {
			return err
		}
		hasResources = rec.Snapshot != ""
	}
	subject := "The state of " + t.Name.String()
	switch {
	case hasResources && known.Location != t.Location() && known.Lineage != found.State.Lineage:
		moved := ""
		if t.Basis.Run != found.Run { // a destroy runs an earlier source, which still names the old backend
			moved = "\nIf it has been moved already, add --from-files."
		}
		if t.Unit.Tree != nil {
			moved += "\nIf get_env chooses between environments, do not move it. Give each a block in a terrace.hcl in this unit's folder, such as " +
				`deployment "prd" { env = { STAGE = "prd" } }. Then name the one that exists with: terrace state rename default NAME`
		}
		return diag.Errorf(subject+" is somewhere else",
			"Its resources are in %s, but the configuration now points to %s. Put the backend back, or move the state with:\n  terrace state migrate %s%s",
			statefile.Place(known.Location), statefile.Place(t.Location()), addr.Flags(t.Name), moved).At(at)
	case known.Resources > 0 && empty && known.Stub:
		return diag.Errorf(subject+" is gone",
			"%s is empty, but had resources at the last apply. Check the credentials, or restore an earlier version of that object.", statefile.Place(t.Location())).At(at)
	case known.Stub && t.Backend == nil && known.Location == "" && known.Resources > 0:
		return diag.Errorf(subject+" is in another store", "Run terrace state migrate on the machine that has it.").At(at)
	case known.Resources > 0 && empty:
		return diag.Errorf(subject+" is gone",
			"%s is empty, but had resources at the last apply. Check the credentials, or put Terrace's copy back with:\n  terrace state restore %d %s",
			t.Location(), known.Version, addr.Flags(t.Name)).At(at)
	case empty && (t.Backend == nil || t.Backend.Generated()) && (t.Deployment.Adopts || t.Adopts) && !gd.namesThisServer(t):
		return diag.Errorf(subject+" has not been imported",
			"The configuration says that the state is kept elsewhere, so Terrace will not plan without it. "+
				"Download it, for example with terraform state pull > old.json, then run:\n"+
				"  terrace state push old.json %s\nIf there is nothing to import, remove that setting.", addr.Flags(t.Name)).At(cmp.Or(at, t.Pos))
	}
	return nil
}

// namesThisServer reports whether a unit's cloud block says that its state is on the server that runs it.
func (gd *Guard) namesThisServer(t *eval.Unit) bool {
	return t.Module.BackendHost != "" && strings.EqualFold("https://"+t.Module.BackendHost, gd.opts.ServerURL)
}

// LateState warns of a state version that was saved but is not the current state, so that the plan does not know its resources.
// The warning repeats until a plan that showed it has been applied.
func (gd *Guard) LateState(t *eval.Unit) diag.List {
	rec, err := gd.store.Deployment(t.Name.Deployment)
	if err != nil || t.Backend != nil {
		return diag.From(err)
	}
	const maxVersions = 100 // that one apply may have written
	versions, err := gd.store.StateHistory(t.Name, 1)
	if len(versions) == 1 && rec.Overlapped != "" && versions[0].Run == rec.Overlapped {
		versions, err = gd.store.StateHistory(t.Name, maxVersions)
	}
	i := slices.IndexFunc(versions, func(v statefile.Version) bool { return v.Aside || v.Run != rec.Overlapped })
	if i < 0 || !versions[i].Aside || versions[i].Location != "" {
		return diag.From(err)
	}
	warning := statefile.NotCurrent(t.Name, versions[i])
	warning.Severity = diag.Warning
	return diag.List{warning}
}

// Engine fails if the state was written by the other engine (OpenTofu or Terraform), unless the command or the configuration
// names this one. src is the command's own source, because a destroy or a drift check evaluates the unit from an earlier one.
func (gd *Guard) Engine(src *load.Source, t *eval.Unit, found runner.Found) error {
	if gd.loader.NamesEngine(src) {
		return nil
	}
	rec, err := gd.store.Unit(t.Name)
	if err != nil {
		return err
	}
	// Remote modules may spell out a provider's host too, and init has now read those.
	spelled := choice.Spelled(t.Stack.Engine.Modules)
	for _, address := range found.Providers {
		if !strings.HasPrefix(address, found.Engine.Registry()+"/") {
			spelled = append(spelled, address)
		}
	}
	state := found.State
	u := choice.Unit{Name: t.Name.String(), State: choice.OfState(state.Raw, spelled)}
	if last := rec.Success; last != nil && last.Lineage == state.Lineage && last.Serial == state.Serial {
		u.AppliedBy, u.Unchanged = last.Fingerprint.Engine.Name, true
	}
	return choice.Guard(found.Engine, u)
}
