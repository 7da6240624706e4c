package console

import "golang.org/x/sys/unix"

func dropTypeahead(fd int) { _ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) }
