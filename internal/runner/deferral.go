package runner

import (
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/stack"
)

// deferral says why a failed preview must wait for its upstream, or "" if it has a fault that waiting will not mend.
// Deferring applies nothing: the unit is planned again with real values, and gated again.
func (s *Session) deferral(r engine.Result) string {
	reason := ""
	for _, d := range r.Diagnostics {
		if d.Severity != diag.Error {
			continue
		}
		what, block := "", d.BlockType()
		switch {
		case d.NeedsKnownValue():
			what = "a count, for_each or import is not known yet"
		case block == "provider":
			what = "a provider cannot be configured yet"
		case block == "data" && (d.Address != "" || d.IsFailedCondition()), d.IsMissingFile():
			what = "it reads something that may not exist yet"
		default:
			return ""
		}
		if reason == "" {
			reason = what
			if at := s.Folder.Locate(d.Diagnostic).Pos; at.File != "" {
				reason += " (" + at.String() + ")"
			}
		}
	}
	return reason
}

// reachedOutputs names the outputs that the engine refuses because an input that Terrace marked sensitive reaches them.
func (s *Session) reachedOutputs(r engine.Result) []string {
	marked := false
	for name, in := range s.Target.Inputs {
		marked = marked || in.Value.HasMarkDeep(stack.Sensitive) && !s.Target.Module.Variables[name].Sensitive
	}
	var names []string
	for _, d := range r.Diagnostics {
		if !marked || !d.IsSensitiveOutput() {
			continue
		}
		at := s.Folder.Locate(d.Diagnostic).Pos
		for name, out := range s.Target.Module.Outputs {
			here := d.Context == fmt.Sprintf("output %q", name) || out.Pos.File == at.File && out.Pos.Line <= at.Line && at.Line <= out.LastLine
			if here && !slices.Contains(s.spec.SensitiveOutputs, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
