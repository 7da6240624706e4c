//go:build !linux

package keeper

import "os"

func self() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}

func allocate(f *os.File, size int64) { _, _ = f.Write(make([]byte, size)) }
