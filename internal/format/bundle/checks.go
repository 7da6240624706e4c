package bundle

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// The settings of a step. Terrace always reads the engine's JSON, so the first changes nothing.
const (
	settingJSON   = "json"
	settingEnable = "checkov.enable"
	settingQuiet  = "checkov.quiet"
	settingHalt   = "checkov.halt_on_failure"
)

var settingNames = []string{settingJSON, settingEnable, settingQuiet, settingHalt}

func (s *Step) loadConfig(config *node) diag.List {
	s.config = map[string]*program{}
	if !config.isNull() && !config.isObject() {
		return diag.List{diag.Errorf("Invalid step config", "It must be a mapping, such as checkov: {halt_on_failure: true}.").At(config.pos)}
	}
	diags := s.addSettings("", config)
	for _, name := range []string{settingEnable, settingQuiet, settingHalt} {
		if p := s.config[name]; p != nil {
			s.Guards.Checks += name + ": " + p.canonical + "\n"
		}
	}
	return diags
}

// addSettings accepts checkov.enable both as one key and as nested keys.
func (s *Step) addSettings(prefix string, parent *node) (diags diag.List) {
	for _, key := range parent.keys() {
		switch name, n := prefix+key, parent.get(key); {
		case n.isNull():
		case slices.Contains(settingNames, name):
			p, invalid := compileSetting(n, name)
			s.config[name], diags = p, append(diags, invalid...)
		case n.isObject():
			diags = append(diags, s.addSettings(name+".", n)...)
		default:
			diags = append(diags, diag.Warnf("Unknown step setting", "%s has no effect. The settings are %s.%s",
				name, strings.Join(settingNames, ", "), diag.Suggest(name, settingNames)).At(n.pos))
		}
	}
	return diags
}

// checkov joins the step's settings with the stack's. Where both set a check, the stricter wins.
func (s *Step) checkov(k stack.Checkov, input cty.Value) (*stack.Checkov, diag.List) {
	var diags diag.List
	set, budget := map[string]bool{}, funcs.NewBudget()
	for _, name := range keys(s.config) {
		p := s.config[name]
		v, failed := p.run(input, budget)
		v, _ = v.UnmarkDeep()
		v, err := convert.Convert(v, cty.Bool)
		diags = append(diags, failed...)
		switch {
		case err != nil:
			diags = append(diags, diag.Errorf("Invalid step setting", "%s must give true or false.", name).At(p.pos))
		case v.IsKnown() && !v.IsNull():
			set[name] = v.True()
		}
	}
	if len(s.config) == 0 {
		return nil, diags
	}
	enable, asked := set[settingEnable]
	switch {
	case asked && !enable:
		k.Enable = k.Required // terrace.hcl has asked for it too
	case enable || set[settingHalt]:
		k.Enable, k.Pos = true, s.Pos
	}
	if quiet, ok := set[settingQuiet]; ok {
		k.Quiet = k.Quiet && quiet
	}
	k.HaltOnFailure = k.Enable && (k.HaltOnFailure || set[settingHalt])
	k.Required = k.Required || k.HaltOnFailure || enable
	return &k, diags
}
