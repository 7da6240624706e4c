package keeper

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// self names this very binary, even after an upgrade has replaced its file.
func self() string { return "/proc/self/exe" }

// startTime tells a process from a later one with the same ID.
func startTime(pid int) (string, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const state, started = 0, 19
	if err != nil || len(fields) <= started {
		return "", false
	}
	return fields[started], fields[state] != "Z"
}

func allocate(f *os.File, size int64) { _ = syscall.Fallocate(int(f.Fd()), 0, 0, size) }
