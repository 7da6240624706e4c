package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// runWithBackend runs a command with the files and the endpoint through which its engine reaches the state.
func (k *process) runWithBackend(c Command) Exit {
	var (
		password string
		onRead   func() error
	)
	if len(c.Backend.Files) > 0 {
		// The folder is opened before the module's code runs, so that the module cannot redirect it with a symbolic
		// link.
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

// listenAgain listens on the port of an earlier keeper, and retries for a while, since another step may be using it. If
// it returns no listener, the Exit says why.
func (k *process) listenAgain(address string) (net.Listener, Exit) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, Exit{Err: "the saved plan is damaged"}
	}
	var listener net.Listener
	listen := func() (net.Listener, error) { return net.Listen("tcp", net.JoinHostPort("127.0.0.1", parsed.Port())) }
	stopped := k.untilStopped(func(ctx context.Context) {
		listener, err = backoff.Retry(ctx, listen,
			backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(2*time.Minute))
	})
	switch {
	case stopped:
		if err == nil {
			_ = listener.Close()
		}
		return nil, Exit{Stopped: true}
	case err != nil:
		return nil, Exit{Err: fmt.Sprintf("this encrypted plan can reach its state only on port %s (%v). Nothing was applied. Plan again", parsed.Port(), err)}
	}
	return listener, Exit{}
}
