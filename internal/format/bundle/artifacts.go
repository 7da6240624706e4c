package bundle

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// payloadAttributes has, for each of the vendor's resource types that publishes, the attribute with the artifact.
var payloadAttributes = map[string]string{"massdriver_artifact": "artifact", "massdriver_resource": "resource"}

// publisher makes the artifacts of one step.
type publisher struct {
	*Instance
	step *Step
}

// draft is an artifact that has yet to be validated.
type draft struct {
	name, maker string
	value       cty.Value
	pos         diag.Pos
}

func (p publisher) publish(outputs cty.Value, resources []stack.Resource) (map[string]cty.Value, diag.List) {
	b, visible := p.bundle, maps.Clone(p.visible)
	visible["outputs"] = outputs
	input := cty.ObjectVal(visible)

	var diags diag.List
	budget := funcs.NewBudget()
	drafts, undecided := p.fromResources(resources)
	for _, name := range keys(p.step.templates) {
		template := p.step.templates[name]
		v, failed := template.run(input, budget)
		drafts, diags = append(drafts, draft{name, "The template", v, template.pos}), append(diags, failed...)
	}

	artifacts := map[string]cty.Value{}
	for _, d := range drafts {
		if _, twice := artifacts[d.name]; twice {
			diags = append(diags, diag.Errorf("Artifact is made twice", "%s makes %s, and so does a resource of this step. Remove one of the two.", d.maker, d.name).At(d.pos))
		}
		v, invalid := b.conform(d)
		artifacts[d.name], diags = v, append(diags, invalid...)
	}
	for name := range b.artifacts.properties {
		if _, made := artifacts[name]; undecided && !made {
			artifacts[name] = cty.DynamicVal
		}
	}
	return artifacts, append(diags, p.missingArtifacts(artifacts)...)
}

// missingArtifacts warns, in the last step, about the required artifacts that no step has made.
func (p publisher) missingArtifacts(made map[string]cty.Value) (diags diag.List) {
	b := p.bundle
	if p.step != b.Steps[len(b.Steps)-1] {
		return nil
	}
	for _, name := range keys(b.artifacts.properties) {
		mayMake := func(s *Step) bool {
			outputs, ran := p.Scope.Outputs[p.Address(s)]
			if !ran || !outputs.IsKnown() {
				return true
			}
			_, has := fieldsOf(outputs)[stack.ArtifactKey(name)]
			return has || s.templates[name] != nil
		}
		if _, has := made[name]; !has && requires(b.artifacts.node, name) && !slices.ContainsFunc(b.Steps[:len(b.Steps)-1], mayMake) {
			diags = append(diags, diag.Warnf("No step makes artifact "+name,
				"%s requires it. Add artifact_%s.jq to a step, or take it out of artifacts.required.", ManifestName, name).At(b.artifacts.nearest([]string{"properties", name})))
		}
	}
	return diags
}

// fromResources reads the artifacts that resources hold. undecided means that the name of one of them is not known yet.
func (p publisher) fromResources(resources []stack.Resource) (drafts []draft, undecided bool) {
	for _, r := range resources {
		attribute, publishes := payloadAttributes[r.Type]
		name, named := r.Text("field")
		undecided = undecided || publishes && !named
		if !publishes || !named {
			continue
		}
		d := draft{name, r.Address, cty.DynamicVal, p.bundle.artifacts.nearest([]string{"properties", name})}
		if payload, known := r.Text(attribute); known {
			d.value = cty.StringVal(payload)
		}
		drafts = append(drafts, d)
	}
	return drafts, undecided
}

// conform checks an artifact against its type, and marks its sensitive parts.
func (b *Bundle) conform(d draft) (cty.Value, diag.List) {
	v, summary := d.value, "Invalid artifact "+d.name
	if text, isText := scalarText(v); isText { // as from an output that uses jsonencode
		if decoded, ok := decodeObject(text); ok {
			v = decoded.WithSameMarks(v)
		}
	}
	switch {
	case b.artifacts.properties[d.name] == nil:
		return cty.DynamicVal, diag.List{b.undeclaredArtifact(d.name, d.maker).At(d.pos)}
	case !v.IsKnown():
		return cty.DynamicVal.WithSameMarks(v), nil
	case v.IsNull():
		return cty.DynamicVal, diag.List{diag.Errorf(summary, "%s gives null, not an object. Check the names of the outputs that it reads.", d.maker).At(d.pos)}
	case !isKeyed(v):
		return cty.DynamicVal, diag.List{diag.Errorf(summary, "%s must give an object, or a string that holds one as JSON.", d.maker).At(d.pos)}
	}
	var diags diag.List
	for _, f := range b.artifacts.validate(cty.ObjectVal(map[string]cty.Value{d.name: v})) {
		if len(f.path) > 0 && f.path[0] == d.name {
			diags = append(diags, diag.Errorf(summary, "%s gives a value that does not fit the artifact's type: %s", d.maker, f.sentence()).At(d.pos))
		}
	}
	return markSensitive(v, partSchemas(variants(b.artifacts.node), d.name)), diags
}

// Published returns each artifact that the bundle declares, given the address of each of its steps. An artifact that no step
// has made is unknown while any step's outputs are unknown, and otherwise null.
func (b *Bundle) Published(scope stack.Scope, address func(*Step) addr.Component) map[string]cty.Value {
	artifacts := map[string]cty.Value{}
	for name := range b.artifacts.properties {
		artifacts[name] = null
		for _, s := range slices.Backward(b.Steps) {
			outputs, ran := scope.Outputs[address(s)]
			if !ran || !outputs.IsKnown() {
				artifacts[name] = cty.DynamicVal
			} else if v, made := fieldsOf(outputs)[stack.ArtifactKey(name)]; made {
				artifacts[name] = v
				break
			}
		}
	}
	return artifacts
}
