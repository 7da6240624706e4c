//go:build !linux

package providerhost

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Supported reports whether this system can host providers.
const Supported = false

func hosted() *syscall.SysProcAttr { return nil }

func killGroup(p *os.Process) { _ = p.Kill() }

func peerID(net.Conn) (int64, error) { return 0, errors.ErrUnsupported }
