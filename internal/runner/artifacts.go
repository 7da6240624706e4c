package runner

import (
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/value"
)

// StoredArtifacts returns what a unit last published, keyed as among its outputs.
func StoredArtifacts(blobs source.Blobs, outputs source.Hash) (map[string]cty.Value, error) {
	if outputs == "" {
		return nil, nil
	}
	values, err := value.Get(blobs, outputs)
	maps.DeleteFunc(values, func(key string, _ cty.Value) bool { _, is := stack.ArtifactName(key); return !is })
	return values, err
}

// WithArtifacts returns an object of outputs with the artifacts added.
func WithArtifacts(outputs cty.Value, artifacts map[string]cty.Value) cty.Value {
	all := value.CloneMap(outputs.AsValueMap())
	maps.Copy(all, artifacts)
	return cty.ObjectVal(all)
}

// Publishing is what a step needs to make a unit's artifacts, which are the documents that a bundle offers to others.
type Publishing struct {
	// Last is the stored outputs that hold the artifacts of the last apply.
	Last source.Hash
	// Removes means that the unit is being destroyed, and so publishes nothing.
	Removes bool
	// Partial means that the run is targeted or only refreshes, and so leaves part of the module as it is.
	Partial bool
}

// makeArtifacts runs the unit's publisher. From then on, the secrets in the old and the new artifacts are hidden.
func (s *Session) makeArtifacts(p Publishing, outputs cty.Value, resources []stack.Resource) (map[string]cty.Value, diag.List) {
	t := s.Target
	last, err := StoredArtifacts(s.runner.host, p.Last)
	defer t.Hide.Add(value.SecretsIn(cty.ObjectVal(last), false)...)
	if err != nil || p.Removes {
		return nil, diag.From(err)
	}
	made, diags := t.Publish(outputs, resources)
	artifacts := map[string]cty.Value{}
	for name, v := range made {
		artifacts[stack.ArtifactKey(name)] = value.MarkCopies(v, t.Hide)
	}
	t.Hide.Add(value.SecretsIn(cty.ObjectVal(artifacts), false)...)
	if !diags.HasErrors() || !p.Partial {
		return artifacts, diags
	}
	// The artifacts may need parts of the module that this run leaves out, so the old ones stay until a complete run.
	for i := range diags {
		diags[i].Severity = diag.Warning
	}
	return last, diags
}

// stackResources converts resources to the type that a stack's publishers and stand-ins take. It passes err on.
func stackResources(managed []change.ManagedResource, err error) (resources []stack.Resource, _ error) {
	for _, r := range managed {
		resources = append(resources, stack.Resource(r))
	}
	return resources, err
}
