//go:build !linux

package isolate

import "os"

func self() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}

// limitMemory does nothing here. The child's check of its own memory is the only limit.
func limitMemory(int64) {}
