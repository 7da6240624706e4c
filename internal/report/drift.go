package report

import (
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
)

// driftLines names each object that has drifted, without values. Quote makes a name safe for where it is shown.
func driftLines(d *run.Deployment, quote func(string) string) (lines []string) {
	for _, drifted := range d.Drift() {
		line := string(drifted.Kind) + " outside Terraform: " + quote(drifted.Address)
		if drifted.Component != addr.Main {
			line += " in " + quote(string(drifted.Component))
		}
		if len(drifted.Attributes) > 0 {
			line += " (" + quote(strings.Join(drifted.Attributes, ", ")) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

// driftOf is nil unless the run looked for drift.
func driftOf(r *run.Run, d *run.Deployment) []run.Drifted {
	if !r.Request.Kind.FromLastApply() {
		return nil
	}
	return List(d.Drift())
}
