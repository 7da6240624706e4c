package engine

import (
	"strings"

	"github.com/terrace/terrace/internal/engine/progress"
)

// Line is a line of the engine's output that can be shown while its command still runs. Its secrets are not hidden yet.
type Line struct {
	Text string
	// Provisioned means that a provisioner printed it, so it may hold anything.
	Provisioned bool
}

// liveLine returns a message as a Line, if it says how a change is getting on. It leaves out the object's ID, which may be
// a secret that only the new state will mark as one.
func (m message) liveLine() (Line, bool) {
	switch m.Type {
	case "provision_progress":
		return Line{Text: strings.TrimSpace(m.Text), Provisioned: true}, true
	case "apply_progress", progress.ApplyComplete, progress.ApplyErrored, "provision_start", "provision_complete", "provision_errored":
		text := m.Text
		if m.Hook.IDValue != "" {
			text = strings.TrimSuffix(text, " ["+m.Hook.IDKey+"="+m.Hook.IDValue+"]")
		}
		if m.Hook.IDValue != "" && strings.Contains(text, "="+m.Hook.IDValue) { // the wording is not the one that we know
			text = m.Hook.Resource.Addr + ": " + strings.ReplaceAll(string(m.Type), "_", " ")
		}
		return Line{Text: text}, true
	}
	return Line{}, false
}
