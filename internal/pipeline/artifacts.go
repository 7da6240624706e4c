package pipeline

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// storedArtifacts returns what a unit last published, keyed as among its outputs.
func storedArtifacts(blobs source.Blobs, rec store.UnitRecord) (map[string]cty.Value, error) {
	if rec.Artifacts == "" {
		return nil, nil
	}
	values, err := getValues(blobs, rec.Artifacts)
	maps.DeleteFunc(values, func(key string, _ cty.Value) bool { _, is := stack.ArtifactName(key); return !is })
	return values, err
}

// withArtifacts returns an object of outputs with the artifacts added.
func withArtifacts(outputs cty.Value, artifacts map[string]cty.Value) cty.Value {
	all := cloned(outputs.AsValueMap())
	maps.Copy(all, artifacts)
	return cty.ObjectVal(all)
}

// outputsOf returns the outputs in a unit's state, with the artifacts that it has published.
func (p *Pipeline) outputsOf(u addr.Unit, state stateFile) (cty.Value, error) {
	rec, err := p.Store.Unit(u)
	if err != nil {
		return cty.NilVal, err
	}
	if state.Encrypted {
		return lastOutputs(p.Store, rec)
	}
	outputs, err := state.Outputs(sensitive)
	if err != nil {
		return outputs, err
	}
	artifacts, err := storedArtifacts(p.Store, rec)
	return withArtifacts(outputs, artifacts), err
}

// makeArtifacts runs the unit's publisher, and hides from then on what the old and the new artifacts call sensitive.
func (t *target) makeArtifacts(blobs source.Blobs, r *run.Run, rec store.UnitRecord, removal stack.Removal, outputs cty.Value, resources []stack.Resource) (map[string]cty.Value, diag.List) {
	last, err := storedArtifacts(blobs, rec)
	defer t.hide.Add(secretsIn(cty.ObjectVal(last), false)...)
	if err != nil || removal != "" {
		return nil, diag.From(err)
	}
	made, diags := t.Publish(outputs, resources)
	artifacts := map[string]cty.Value{}
	for name, v := range made {
		artifacts[stack.ArtifactKey(name)] = markCopies(v, t.hide)
	}
	t.hide.Add(secretsIn(cty.ObjectVal(artifacts), false)...)
	if !diags.HasErrors() || len(r.Request.Targets) == 0 && r.Request.Mode != stack.RefreshOnly {
		return artifacts, diags
	}
	// Such a run leaves part of the module as it is, so the artifacts may have to wait for a whole one.
	for i := range diags {
		diags[i].Severity = diag.Warning
	}
	return last, diags
}

// previewArtifacts makes the artifacts as far as the plan knows them, so that a bad one stops the run before the apply.
func (s *planning) previewArtifacts(planJSON []byte) error {
	if s.t.Publish == nil {
		return nil
	}
	plan, err := s.parse(planJSON)
	if err != nil {
		return err
	}
	outputs, err := plan.Outputs(sensitive)
	if err != nil {
		return err
	}
	resources, err := plannedResources(planJSON)
	if err != nil {
		return err
	}
	var diags diag.List
	s.artifacts, diags = s.t.makeArtifacts(s.Store, s.r, s.rec, s.u.Removal, outputs, resources)
	s.Diagnostics = append(s.Diagnostics, diags.Only(diag.Warning)...)
	return diags.Only(diag.Error).Err()
}

// publishArtifacts stores the outputs of a finished apply with its artifacts. The state is safe whatever happens here.
func (s *applying) publishArtifacts(rec store.UnitRecord, state stateFile) (source.Hash, error) {
	if s.t.Publish == nil {
		return s.putOutputs(state)
	}
	outputs, err := state.Outputs(sensitive)
	if err != nil {
		return "", err
	}
	resources, err := stateResources(state.raw)
	if err != nil {
		return "", err
	}
	artifacts, diags := s.t.makeArtifacts(s.Store, s.r, rec, s.u.Removal, outputs, resources)
	if diags.HasErrors() {
		return "", append(diags, diag.Errorf("The artifacts of "+s.name.String()+" were not published",
			"Its changes are applied and its state is saved. Mend the fault and run terrace apply again, which publishes them even if nothing else changes."))
	}
	s.Diagnostics = append(s.Diagnostics, diags...)
	return putValues(s.Store, withArtifacts(outputs, artifacts).AsValueMap())
}

// currentArtifacts says where a unit's artifacts are as its record is renewed.
// With nothing to apply, those of the plan are real. Otherwise the old ones stand until the apply has made new ones.
func currentArtifacts(k *store.Stack, name addr.Unit, u *run.Unit) (source.Hash, error) {
	if u.Status == run.NoChanges {
		return u.Outputs, nil
	}
	rec, err := k.Unit(name)
	return rec.Artifacts, err
}

// keepArtifacts records the outputs that hold a unit's artifacts; "" withdraws them.
func keepArtifacts(k *store.Stack, name addr.Unit, outputs source.Hash) error {
	rec, err := k.Unit(name)
	if err != nil || rec.Snapshot == "" {
		return err
	}
	rec.Artifacts = outputs
	return k.PutUnit(rec)
}

// withdrawRetained withdraws the artifacts of the units that a finished destroy has left standing.
func withdrawRetained(k *store.Stack, r *run.Run, d *run.Deployment) error {
	if d.Mode != stack.Destroy {
		return nil
	}
	units, err := k.Units()
	if err != nil {
		return err
	}
	for _, u := range slices.DeleteFunc(units, func(u addr.Unit) bool { return u.Deployment != d.Name || !r.Request.Selects(u.Component) }) {
		if err := keepArtifacts(k, u, ""); err != nil {
			return err
		}
	}
	return nil
}
