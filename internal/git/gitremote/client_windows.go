package gitremote

import "os/exec"

// stopAsGroup leaves the default, which ends git alone; its helpers end when their pipes close.
func stopAsGroup(*exec.Cmd) {}
