//go:build !linux

package isolate

import "os"

func self() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}

// confine leaves the memory limit to the child's own watch.
func confine(int64) {}
