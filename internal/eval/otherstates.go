package eval

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/value"
)

// LocalStates returns the outputs of the stack that would keep its state in a file of the repository, if Terrace did
// not hold it. It returns nil if there is no such stack, or if Terrace has no state for it.
type LocalStates func(tree *source.Tree, location string) (map[string]cty.Value, error)

// supplyStates gives a unit the states that its terraform_remote_state blocks cannot read by themselves: the planned
// outputs of upstream stacks, and the local state files that Terrace holds.
func (ev *Evaluator) supplyStates(t *Unit, scope stack.Scope) error {
	if t.Deployment.RemoteStates == nil && t.Unit.Tree == nil {
		return nil
	}
	for _, read := range format.RemoteStates(t.Tree, t.Deployment, []*stack.Unit{t.Unit}, scope) {
		if l, linked := LinkTo(t.Basis.Links, read.Location); linked {
			outputs, err := ev.plannedOutputs(l)
			if err != nil {
				return err
			}
			t.hideOutputs(outputs)
			if t.Basis.Preview && l.Changing {
				t.PlannedStates = append(t.PlannedStates, stack.PlannedState{RemoteState: read, Outputs: outputs})
				continue
			}
		}
		if err := ev.supplyFile(t, read.Location); err != nil {
			return err
		}
	}
	return nil
}

// hideOutputs hides another stack's sensitive outputs, which Terraform does not mark where they are read.
func (t *Unit) hideOutputs(outputs cty.Value) {
	if !outputs.IsKnown() {
		return
	}
	t.Hide.Add(value.SecretsIn(outputs, false)...)
	for name, v := range outputs.AsValueMap() {
		if v.HasMarkDeep(stack.Sensitive) {
			t.SecretOutputs = append(t.SecretOutputs, name)
		}
	}
}

// HideRead hides the sensitive outputs of the workspaces that a unit's engine has read.
func (ev *Evaluator) HideRead(t *Unit, reads []run.Read) error {
	for _, read := range reads {
		if read.By != t.Name.Component || read.State == "" {
			continue
		}
		raw, err := ev.store.Blob(read.State)
		if err != nil {
			return err
		}
		outline, _ := statefile.ReadOutline(raw) // the engine can read no output from such a state either
		secret := map[string]cty.Value{}
		for name, output := range outline.Outputs {
			var v ctyjson.SimpleJSONValue
			if output.Sensitive && v.UnmarshalJSON(output.Value) == nil {
				secret[name] = v.Mark(stack.Sensitive)
			}
		}
		t.hideOutputs(cty.ObjectVal(secret))
	}
	return nil
}

// HideEarlierOutputs hides the values that those outputs had when the unit's state last read them, which a diff would show.
func (t *Unit) HideEarlierOutputs(state statefile.File) error {
	if len(t.SecretOutputs) == 0 || state.Encrypted || state.IsBlank() {
		return nil
	}
	file, err := change.DecodeState(state.Raw)
	if err != nil {
		return err
	}
	reads, err := file.RemoteReads()
	for _, read := range reads {
		for _, name := range t.SecretOutputs {
			t.Hide.Add(value.SecretsIn(read.Output(name), true)...)
		}
	}
	return err
}

// LinkTo returns the link to the state at a location. It reports false if none fits, or if those of several states do.
func LinkTo(links []run.Link, location string) (run.Link, bool) {
	wanted := addr.ParseState(location)
	fitting := slices.DeleteFunc(slices.Clone(links), func(l run.Link) bool { return !addr.ParseState(l.Location).Fits(wanted) })
	if len(fitting) != 1 {
		return run.Link{}, false
	}
	return fitting[0], true
}

func (ev *Evaluator) plannedOutputs(l run.Link) (cty.Value, error) {
	if l.Outputs == "" { // the upstream cannot be planned yet
		return cty.DynamicVal, nil
	}
	outputs, err := value.Get(ev.store, l.Outputs)
	return cty.ObjectVal(outputs), err
}

// supplyFile adds a state file with another stack's outputs to the unit's copy, if the location is that of such a file.
// The outputs join the basis, so an apply sees what its plan saw, and a destroy what the last apply saw.
func (ev *Evaluator) supplyFile(t *Unit, location string) error {
	file, local := addr.LocalStatePath(location)
	if !local {
		return ev.checkHostFile(t, location)
	}
	key := addr.Component(location)
	if t.Basis.Upstream[key] == "" {
		outputs, err := ev.outputsAt(t, location)
		if err != nil || outputs == nil {
			return err
		}
		if err := ev.pin(&t.Basis, key, outputs); err != nil {
			return err
		}
	}
	outputs, err := value.Get(ev.store, t.Basis.Upstream[key])
	if err != nil {
		return err
	}
	t.hideOutputs(cty.ObjectVal(outputs))
	t.Files[t.Tree.Name(file)], err = statefile.WithOutputs(outputs)
	return err
}

// checkHostFile refuses to read a file by its absolute path if Terrace holds the state that belongs there. The engine
// would find an older one, and the unit's copy cannot stand in for that path. A destroy goes on, since it runs code that cannot be edited.
func (ev *Evaluator) checkHostFile(t *Unit, location string) error {
	file, onHost := strings.CutPrefix(location, addr.HostScheme)
	if !onHost || ev.opts.LocalStates == nil || t.Basis.Destroys {
		return nil
	}
	held, err := ev.opts.LocalStates(t.Tree, location)
	if held == nil {
		return err
	}
	return diag.Errorf("Terrace holds the state that belongs in "+file,
		"So that file is missing or out of date. In terraform_remote_state, and in the backend of the stack that owns it, give the path relative to the stack's folder.")
}

// outputsAt returns the outputs of the stack that owns a local state file, or nil if Terrace holds no such state.
func (ev *Evaluator) outputsAt(t *Unit, location string) (map[string]cty.Value, error) {
	if l, linked := LinkTo(t.Basis.Links, location); linked && l.Outputs != "" && !l.Changing {
		// They are still as planned if another machine has applied the upstream from the same run file.
		if outputs, err := value.Get(ev.store, l.Outputs); err != nil || cty.ObjectVal(outputs).IsWhollyKnown() {
			return outputs, err
		}
	}
	if ev.opts.LocalStates == nil {
		return nil, nil //nolint:nilnil // the engine reads the file itself
	}
	return ev.opts.LocalStates(t.Tree, location)
}

// pin stores another stack's outputs, and adds them to a basis.
func (ev *Evaluator) pin(b *Basis, key addr.Component, outputs map[string]cty.Value) error {
	h, err := value.Put(ev.store, outputs)
	grown := map[addr.Component]source.Hash{key: h} // the old map belongs to a run or a record
	maps.Copy(grown, b.Upstream)
	b.Upstream = grown
	return err
}
