package providerstore

import (
	"io/fs"
	"syscall"
)

// identity is what a program cannot set back after an edit.
func identity(info fs.FileInfo) [2]uint64 {
	stat := info.Sys().(*syscall.Stat_t)
	return [2]uint64{stat.Ino, uint64(stat.Ctim.Nano())}
}
