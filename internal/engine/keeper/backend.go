package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"time"
)

// runWithBackend runs a command with the files and the endpoint that lead its engine to the state.
func (k *process) runWithBackend(c Command) Exit {
	var (
		password string
		onRead   func() error
	)
	if len(c.Backend.Files) > 0 {
		// Opened before the module's code runs, so that no link of its making leads elsewhere.
		dir, err := os.OpenRoot(c.Dir)
		if err != nil {
			return Exit{Err: err.Error()}
		}
		defer func() { _ = dir.Close() }()
		withdraw := func() error { return removeFiles(dir, c.Backend.Files) }
		defer func() { _ = withdraw() }() // Terrace clears the folder too
		if err := errors.Join(withdraw(), writeFiles(dir, c.Backend.Files)); err != nil {
			return Exit{Err: err.Error()}
		}
		if c.Backend.UntilRead {
			onRead = withdraw
		}
	}
	if planned := c.Backend.Planned; planned != nil {
		password = planned.Password
		if planned.URL != k.state.endpoint.URL {
			listener, exit := k.listenAgain(planned.URL)
			if listener == nil {
				return exit
			}
			server := k.state.serve(listener)
			defer func() { _ = server.Close() }()
		}
	}
	k.state.expect(password, onRead)
	defer k.state.expect("", nil)
	return k.runSandboxed(c)
}

func writeFiles(dir *os.Root, files map[string][]byte) error {
	for name, content := range files {
		if err := dir.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := dir.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func removeFiles(dir *os.Root, files map[string][]byte) error {
	for name := range files {
		if err := dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// listenAgain waits a while for the port of an earlier keeper, which another step may have by now.
// Without a listener, the exit says why.
func (k *process) listenAgain(address string) (net.Listener, Exit) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, Exit{Err: "the saved plan is damaged"}
	}
	limit := time.After(2 * time.Minute)
	for {
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", parsed.Port()))
		if err == nil {
			return listener, Exit{}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-k.signals:
			return nil, Exit{Stopped: true}
		case <-k.requests:
			return nil, Exit{Stopped: true}
		case <-limit:
			return nil, Exit{Err: fmt.Sprintf("this encrypted plan can reach its state only on port %s (%v). Nothing was applied. Plan again", parsed.Port(), err)}
		}
	}
}
