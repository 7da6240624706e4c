package pipeline

import (
	"testing"

	"github.com/terrace/terrace/internal/run"
)

func TestAdmitRespectsTurnsAndMemory(t *testing.T) {
	for _, c := range []struct {
		running int
		free    int64
		want    int // the gate step is always among them
	}{{0, 8 * unitMemory, 4}, {2, 8 * unitMemory, 2}, {3, 8 * unitMemory, 1}, {0, 1, 2}, {1, 1, 1}} {
		ready := []run.Step{{Kind: run.StepPlan}, {Kind: run.StepScan}, {Kind: run.StepApply}, {Kind: run.StepPlan}, {Kind: run.StepGate}}
		got := admit(ready, c.running, 3, func() (int64, bool) { return c.free, true })
		if len(got) != c.want || got[len(got)-1].Kind != run.StepGate {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
