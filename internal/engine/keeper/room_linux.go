package keeper

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// reserveOutputSpace reserves disk space for an engine's output. An engine ignores a write that fails, and empty output
// would look like an empty state, or like an apply that started nothing. Output that outgrows the space is cut short,
// and Terrace can detect that.
func reserveOutputSpace(f *os.File) error {
	err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 256<<10)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("%s: %w", f.Name(), err)
	}
	return nil // not every file system can
}
