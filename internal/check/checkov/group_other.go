//go:build !unix

package checkov

import "os/exec"

// killAsGroup keeps the default where there are no process groups: cancellation kills the command itself.
func killAsGroup(*exec.Cmd) {}
