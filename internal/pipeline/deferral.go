package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/stack"
)

// unknownProvider says why a unit's providers cannot be configured yet, or "" if they can.
// The engine would go ahead with unknown settings, and leave what follows to each provider.
func unknownProvider(u *stack.Unit) string {
	for _, p := range u.Providers {
		if config, _ := bodyValue(p.Config).UnmarkDeep(); !config.IsWhollyKnown() {
			return fmt.Sprintf("the configuration of provider %s is not known yet", providerName(p))
		}
	}
	return ""
}

// unknownInput says which input is not known yet, or "" if all are.
func unknownInput(u *stack.Unit) string {
	for _, name := range slices.Sorted(maps.Keys(u.Inputs)) {
		if value, _ := u.Inputs[name].Value.UnmarkDeep(); !value.IsWhollyKnown() {
			return fmt.Sprintf("input %s is not known yet", name)
		}
	}
	return ""
}

// deferral says why a failed preview must wait for its upstream, or "" if it has a fault that waiting will not mend.
// Deferring applies nothing: the unit is planned again with real values, and gated again.
func (s *session) deferral(r engine.Result) string {
	reason := ""
	for _, d := range r.Diagnostics {
		if d.Severity != diag.Error {
			continue
		}
		what, block := "", strings.SplitN(d.Context, " ", 2)[0]
		detail := strings.Join(strings.Fields(d.Detail), " ")
		switch {
		case strings.Contains(detail, "cannot be determined until apply"):
			what = "a count, for_each or import is not known yet"
		case block == "provider":
			what = "a provider cannot be configured yet"
		case block == "data" && (d.Address != "" || strings.Contains(d.Summary, "condition failed")), strings.Contains(detail, "no file exists at"):
			what = "it reads something that may not exist yet"
		default:
			return ""
		}
		if reason == "" {
			reason = what
			if at := s.dir.Locate(d.Diagnostic).Pos; at.File != "" {
				reason += " (" + at.String() + ")"
			}
		}
	}
	return reason
}

// reachedOutputs names the outputs that the engine refuses because an input that Terrace marked sensitive reaches them.
func (s *session) reachedOutputs(r engine.Result) []string {
	marked := false
	for name, in := range s.t.Inputs {
		marked = marked || in.Value.HasMarkDeep(stack.Sensitive) && !s.t.Module.Variables[name].Sensitive
	}
	var names []string
	for _, d := range r.Diagnostics {
		if !marked || d.Summary != "Output refers to sensitive values" {
			continue
		}
		at := s.dir.Locate(d.Diagnostic).Pos
		for name, out := range s.t.Module.Outputs {
			here := d.Context == fmt.Sprintf("output %q", name) || out.Pos.File == at.File && out.Pos.Line <= at.Line && at.Line <= out.LastLine
			if here && !slices.Contains(s.spec.SensitiveOutputs, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
