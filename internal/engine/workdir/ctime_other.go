//go:build !linux && !darwin

package workdir

import "io/fs"

// changeTime is not available here, so size, mode and modification time decide alone.
func changeTime(fs.FileInfo) int64 { return 0 }
