package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropTypeahead() { _ = unix.IoctlSetInt(int(os.Stdin.Fd()), unix.TCFLSH, unix.TCIFLUSH) }
