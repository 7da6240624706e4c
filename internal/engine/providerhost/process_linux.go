package providerhost

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Supported reports whether this system can host providers.
const Supported = true

// hosted puts a provider in its own process group, so that it gets none of the engine's signals, and has it killed if
// the host dies.
func hosted() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

func peerID(conn net.Conn) (int64, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var (
		peer    *syscall.Ucred
		failure error
	)
	err = raw.Control(func(fd uintptr) {
		peer, failure = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(err, failure); err != nil {
		return 0, err
	}
	return int64(peer.Pid), nil
}
