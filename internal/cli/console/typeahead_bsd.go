//go:build darwin || freebsd || netbsd || openbsd

package console

import "golang.org/x/sys/unix"

func dropTypeahead(fd int) { _ = unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) }
