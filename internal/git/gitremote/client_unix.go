//go:build unix

package gitremote

import (
	"os/exec"
	"syscall"
)

// stopAsGroup gives git no terminal to prompt on, and makes a cancellation end its helpers too.
func stopAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
