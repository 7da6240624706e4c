//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// giteaUser says how to start Gitea, and as whom. It is not meant to run as root, so root hands it to nobody.
func giteaUser(t testing.TB, program, dir, config string) (path string, attributes *syscall.SysProcAttr, name string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return program, nil, os.Getenv("USER")
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	must(t, os.Chown(dir, uid, gid))
	must(t, os.Chown(config, uid, gid))
	attributes = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	reach := exec.Command("test", "-x", program)
	reach.SysProcAttr = attributes
	if reach.Run() != nil { // as in a checkout in root's home
		content, err := os.ReadFile(program)
		must(t, err)
		program = filepath.Join(dir, "gitea")
		must(t, os.WriteFile(program, content, 0o755))
	}
	return program, attributes, nobody.Username
}
