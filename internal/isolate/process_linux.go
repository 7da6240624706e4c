package isolate

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// self returns a path to the running binary that works even after an upgrade has replaced its file.
func self() string { return "/proc/self/exe" }

// limitMemory asks the kernel to limit the child's memory too. Errors are ignored, because the child also checks its own
// memory.
func limitMemory(memory int64) {
	// On a machine with less memory than the limit, the kernel then kills this process and not its parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)

	var (
		pages uint64
		limit unix.Rlimit
	)
	sizes, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(sizes), &pages); err != nil || unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil {
		return
	}
	// A process needs more address space than memory: the heap has gaps, and the C library reserves some for each
	// thread.
	const reserved = 1 << 30
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+uint64(memory)*3/2+reserved)
	_ = unix.Setrlimit(unix.RLIMIT_AS, &limit)
}
