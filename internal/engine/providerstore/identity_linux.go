package providerstore

import (
	"io/fs"
	"syscall"
)

// identity returns a file's inode and change time. Unlike the modification time, a program cannot set them back.
func identity(info fs.FileInfo) [2]uint64 {
	stat := info.Sys().(*syscall.Stat_t)
	return [2]uint64{stat.Ino, uint64(stat.Ctim.Nano())}
}
