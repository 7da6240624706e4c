//go:build unix && !linux

package keeper

import "syscall"

// startTime cannot tell a process from a later one with the same ID here.
func startTime(pid int) (string, bool) { return "", syscall.Kill(pid, 0) == nil }
