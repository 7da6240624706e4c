//go:build unix

package checkov

import (
	"os/exec"
	"syscall"
)

// killAsGroup makes cancellation reach what the command started, and keeps the terminal's Ctrl-C from it.
func killAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
