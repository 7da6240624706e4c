package pipeline

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/run"
)

// unitMemory is about what an engine and a large provider take at their peak.
const unitMemory = 1 << 30

// DefaultParallelism allows two units a core, since each spends much of its time waiting for a cloud,
// but no more than there is memory for. A container's limits count.
func DefaultParallelism() int {
	n := min(max(2*runtime.GOMAXPROCS(0), 4), 32)
	if free, known := freeMemory(); known {
		n = min(n, max(int(free/unitMemory), 1))
	}
	return n
}

// freeMemory is known on Linux only.
func freeMemory() (free int64, known bool) {
	number := func(file, label string) (int64, bool) {
		text, _ := os.ReadFile(file)
		_, rest, found := strings.Cut("\n"+string(text), "\n"+label)
		n, err := strconv.ParseInt(append(strings.Fields(rest), "")[0], 10, 64)
		return n, found && err == nil
	}
	kilobytes, known := number("/proc/meminfo", "MemAvailable:")
	free = kilobytes << 10
	if limit, limited := number("/sys/fs/cgroup/memory.max", ""); limited {
		used, _ := number("/sys/fs/cgroup/memory.stat", "anon ")
		free = min(free, limit-used)
	}
	return free, known
}

// heavy reports whether a step runs an engine or a scanner. Only those count against the parallelism.
func heavy(step run.Step) bool {
	return step.Kind == run.StepScan || step.Kind == run.StepPlan || step.Kind == run.StepApply
}

// admit returns the ready steps that may start beside the heavy ones that are running. While memory is short,
// only one heavy step runs at a time.
func admit(ready []run.Step, running, parallelism int, memory func() (int64, bool)) []run.Step {
	room := max(parallelism, 1) - running
	if room > 0 && slices.ContainsFunc(ready, heavy) {
		if free, known := memory(); known && free < unitMemory/2 {
			room = min(room, 1-running)
		}
	}
	return slices.DeleteFunc(ready, func(step run.Step) bool {
		if heavy(step) {
			room--
		}
		return heavy(step) && room < 0
	})
}
