package change

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// ErrErrored is returned for a plan that the engine did not finish. Such a plan lists only some of the changes.
var ErrErrored = errors.New("the engine did not finish this plan, so it cannot be checked or applied; fix the errors that it reported and plan again")

type changeJSON struct {
	Actions         []string
	Before, After   document
	AfterUnknown    document     `json:"after_unknown"`
	BeforeSensitive document     `json:"before_sensitive"`
	AfterSensitive  document     `json:"after_sensitive"`
	ReplacePaths    [][]document `json:"replace_paths"`
	Importing       document
}

type resourceJSON struct {
	Address, Mode, Type, Deposed string
	Provider                     string `json:"provider_name"`
	Previous                     string `json:"previous_address"`
	Reason                       string `json:"action_reason"`
	Change                       changeJSON
}

type invocationJSON struct {
	Address, Type string
	Provider      string   `json:"provider_name"`
	Values        document `json:"config_values"`
	Unknown       document `json:"config_unknown"`
	Sensitive     document `json:"config_sensitive"`
	Trigger       struct {
		Resource string `json:"triggering_resource_address"`
		Event    string `json:"action_trigger_event"`
	} `json:"lifecycle_action_trigger"`
}

type moduleJSON struct {
	Resources []struct {
		Address   string
		Mode      Mode
		Needs     []string `json:"depends_on"`
		Deposed   string   `json:"deposed_key"`
		Tainted   bool
		Values    document
		Sensitive document `json:"sensitive_values"`
	}
	Children []moduleJSON `json:"child_modules"`
}

// addTainted notes the instances whose present object is tainted.
func (m moduleJSON) addTainted(tainted map[string]bool) {
	for _, r := range m.Resources {
		if r.Tainted && r.Deposed == "" {
			tainted[r.Address] = true
		}
	}
	for _, child := range m.Children {
		child.addTainted(tainted)
	}
}

// configJSON is a module's configuration.
type configJSON struct {
	Variables map[string]struct{ Sensitive bool }
	Resources []struct {
		Address      string
		Provisioners []struct{ Type string }
	}
	Calls map[string]struct{ Module configJSON } `json:"module_calls"`
}

// planJSON is the part of `show -json` that Terrace understands.
type planJSON struct {
	errored          bool
	resources, drift []resourceJSON
	invocations      []invocationJSON
	relevant         []relevantJSON
	checks           []planCheckJSON
	outputs          map[string]changeJSON
	variables        map[string]struct{ Value document }
	planned          struct{ Outputs map[string]typedValue }
	prior            struct {
		Values struct {
			Outputs map[string]typedValue
			Root    moduleJSON `json:"root_module"`
		}
	}
	config struct {
		Root configJSON `json:"root_module"`
	}
	unknown []*instance
}

// Parse reads the output of `show -json` for a saved plan. The JSON does not say whether it is refresh-only.
func Parse(planJSON []byte, refreshOnly bool) (*Plan, error) {
	doc, err := decodePlan(planJSON)
	if err != nil {
		return nil, err
	}
	if doc.errored {
		return nil, ErrErrored
	}
	p := &Plan{resources: doc.unknown, relevant: doc.relevant, outputs: map[string]*output{}, secrets: secrets{}, provisioners: map[string][]Provisioner{}}
	tainted := map[string]bool{}
	doc.prior.Values.Root.addTainted(tainted)
	for _, r := range doc.resources {
		i := p.newInstance(r)
		i.tainted = tainted[r.Address]
		p.resources = append(p.resources, i)
	}
	for _, a := range doc.invocations {
		p.resources = append(p.resources, p.newInvocation(a))
	}
	if slices.ContainsFunc(p.resources, func(i *instance) bool { return i.address == "" }) {
		return nil, errors.New("the plan has a change without an address")
	}
	p.listProvisioners("", doc.config.Root)
	for _, r := range doc.drift {
		i := p.newInstance(r)
		if refreshOnly && i.changes() {
			p.drift = append(p.drift, i)
		}
		if r.Mode != "data" && i.action != noAction {
			p.refreshed = append(p.refreshed, i)
		}
	}
	for _, c := range doc.checks {
		p.checks = append(p.checks, c.result())
	}
	p.readOutputs(doc)
	p.secrets.addModule(doc.prior.Values.Root)
	p.variables = map[string]string{}
	for name, v := range doc.variables {
		declaration, declared := doc.config.Root.Variables[name]
		text, isString := v.Value.data.(string)
		switch {
		case declaration.Sensitive:
			p.secrets.add(newValue(v.Value.data, nil, true))
		case declared && isString:
			p.variables[name] = text
		}
	}
	byName := func(a, b *instance) int {
		return cmp.Or(compareAddresses(a.address, b.address), cmp.Compare(a.deposed, b.deposed))
	}
	slices.SortStableFunc(p.resources, byName)
	slices.SortStableFunc(p.drift, byName)
	slices.SortStableFunc(p.refreshed, byName)
	return p, nil
}

var formatVersion = regexp.MustCompile(`^(\d{1,4})\.\d{1,4}$`)

// decodePlan never passes on the decoder's errors, which can quote the plan.
func decodePlan(raw []byte) (*planJSON, error) {
	const notPlan = "this is not the output of `show -json` for a plan"
	var sections map[string]json.RawMessage
	if json.Unmarshal(raw, &sections) != nil {
		return nil, errors.New(notPlan + ": it is not a complete JSON object")
	}
	var version string
	if json.Unmarshal(sections["format_version"], &version) != nil || !formatVersion.MatchString(version) {
		return nil, errors.New(notPlan + ": it has no format_version")
	}
	if !strings.HasPrefix(version, "1.") {
		return nil, fmt.Errorf("the plan has format version %s, and Terrace reads only 1.x; upgrade Terrace or use another version of the engine", version)
	}
	doc := &planJSON{}
	targets := map[string]any{
		"errored": &doc.errored, "resource_changes": &doc.resources, "resource_drift": &doc.drift,
		"output_changes": &doc.outputs, "variables": &doc.variables, "planned_values": &doc.planned,
		"prior_state": &doc.prior, "configuration": &doc.config, "relevant_attributes": &doc.relevant,
		"action_invocations": &doc.invocations, "checks": &doc.checks,
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		if target, ok := targets[name]; ok {
			if json.Unmarshal(sections[name], target) != nil {
				return nil, fmt.Errorf("%s: its %s has another shape", notPlan, name)
			}
		} else if strings.HasSuffix(name, "_changes") || strings.HasSuffix(name, "_invocations") {
			doc.unknown = append(doc.unknown, unknownChanges(name, sections[name])...)
		}
	}
	if !doc.errored && sections["planned_values"] == nil && sections["resource_changes"] == nil && sections["output_changes"] == nil {
		return nil, errors.New(notPlan + ": it has no planned_values")
	}
	return doc, nil
}

// unknownChanges turns a plan section that Terrace does not understand, such as deferred_changes, into Unknown changes.
func unknownChanges(section string, raw json.RawMessage) []*instance {
	all := newValue(Decoded(raw), nil, true)
	entries := all.items
	if all.kind != listKind && !all.isZero() {
		entries = []*value{all}
	}
	var work []*instance
	for n, entry := range entries {
		i := &instance{address: fmt.Sprintf("%s[%d]", section, n), action: Unknown, verbs: section, after: entry}
		for _, holder := range []*value{entry, entry.field("resource_change"), entry.field("action_invocation")} {
			if address := holder.field("address"); address.is(stringKind) {
				i.address = address.text
			}
		}
		work = append(work, i)
	}
	return work
}

func classify(verbs []string) Action {
	if len(verbs) == 2 && slices.Contains(verbs, "create") && (slices.Contains(verbs, "delete") || slices.Contains(verbs, "forget")) {
		return Replace
	}
	if len(verbs) != 1 {
		return Unknown
	}
	switch action := Action(verbs[0]); action {
	case "no-op":
		return noAction
	case Create, Update, Delete, Forget, readAction:
		return action
	default:
		return Unknown
	}
}

func (c changeJSON) values() (before, after *value) {
	return newValue(c.Before.data, nil, c.BeforeSensitive.data), newValue(c.After.data, c.AfterUnknown.data, c.AfterSensitive.data)
}

func (p *Plan) newInstance(r resourceJSON) *instance {
	i := &instance{
		address: r.Address, deposed: r.Deposed, reason: r.Reason,
		action: classify(r.Change.Actions), verbs: strings.Join(r.Change.Actions, ", "),
		subject: Subject{Mode: Mode(r.Mode), Address: r.Address, Provider: r.Provider, Type: r.Type},
	}
	switch {
	case r.Mode == "ephemeral" && i.verbs == "open": // OpenTofu lists these in every plan; they leave nothing behind
		i.action = noAction
	case r.Mode != "data" && i.action == readAction:
		i.action = Unknown
	}
	if r.Previous != r.Address {
		i.previous = r.Previous
	}
	if r.Change.Importing.data != nil {
		i.importing = newValue(r.Change.Importing.data, nil, nil)
	}
	i.before, i.after = r.Change.values()
	for _, v := range []*value{i.before, i.after} {
		if r.Type == "terraform_data" { // it copies the value, but not the marks
			v.field("output").markLike(v.field("input"))
		}
		p.secrets.add(v)
	}
	for _, steps := range r.Change.ReplacePaths {
		path := make([]string, len(steps))
		for n, step := range steps {
			path[n] = fmt.Sprint(step.data)
		}
		i.forcedBy = append(i.forcedBy, path)
		i.before.force(path)
		i.after.force(path)
	}
	return i
}

func (p *Plan) newInvocation(a invocationJSON) *instance {
	i := &instance{
		address: a.Address, action: Invoke, trigger: NewTrigger(a.Trigger.Resource, a.Trigger.Event),
		subject: Subject{Mode: ActionMode, Address: a.Address, Provider: a.Provider, Type: a.Type},
		after:   newValue(a.Values.data, a.Unknown.data, a.Sensitive.data),
	}
	p.secrets.add(i.after)
	return i
}

// force flags the place that a replace path names or, if that is hidden or unknown, the value around it.
func (v *value) force(path []string) {
	switch {
	case v == nil:
	case len(path) == 0 || v.sensitive || v.kind == unknownKind:
		v.forces = true
	default:
		v.child(path[0]).force(path[1:])
	}
}

func (p *Plan) readOutputs(doc *planJSON) {
	// A targeted plan leaves the other outputs as they are, and does not list them.
	for name, typed := range doc.prior.Values.Outputs {
		v := typed.value()
		p.secrets.add(v)
		p.outputs[name] = &output{before: v, after: v, typed: typed, leftOut: true}
	}
	for name, c := range doc.outputs {
		o := &output{action: classify(c.Actions), typed: doc.planned.Outputs[name]}
		if !slices.Contains([]Action{noAction, Create, Update, Delete}, o.action) {
			o.action = Unknown
			p.resources = append(p.resources, &instance{address: "output." + name, action: Unknown, verbs: strings.Join(c.Actions, ", ")})
		}
		o.before, o.after = c.values()
		if o.typed.Sensitive {
			o.after.mark()
		}
		if ty, err := ctyjson.UnmarshalType(o.typed.Type); err == nil { // only a wholly known output has one
			o.after.setType(ty)
		}
		p.secrets.add(o.before)
		p.secrets.add(o.after)
		p.outputs[name] = o
	}
}
