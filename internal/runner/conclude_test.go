package runner

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/spools"
)

func TestWithoutTheEnginesOutputEveryChangeIsInDoubt(t *testing.T) {
	parsed, err := change.Parse([]byte(`{"format_version": "1.2", "planned_values": {}, "resource_changes": [
		{"address": "terraform_data.a", "mode": "managed", "type": "terraform_data", "name": "a", "change": {"actions": ["create"], "after": {}}}]}`), false)
	must(t, err)
	for location, locked := range map[string]bool{"": false, "s3://bucket/key": true} {
		// The spool does not own the folder, as when another step has used it since.
		spool := &spools.Spool{Ticket: spools.Ticket{ID: "dead", Folder: t.TempDir(), Location: location}}
		var out Outcome
		_, err := out.Conclude(newMemoryHost(t), spool, Ending{}, &run.Plan{Summary: parsed.Summary()})
		must(t, err)
		if len(out.Resources) != 1 || out.Resources[0].Outcome != change.InDoubt || out.LeftKnown {
			t.Fatalf("location %q: got %+v", location, out)
		}
		if detail := out.Diagnostics[0].Detail; !strings.HasPrefix(detail, "The engine ended without saving what became of: terraform_data.a.") {
			t.Errorf("location %q: got %q", location, detail)
		}
		last := out.Diagnostics[len(out.Diagnostics)-1]
		if warned := last.Summary == "The backend may still be locked"; warned != locked {
			t.Errorf("location %q: got %v", location, out.Diagnostics)
		}
	}
}
