package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// ErrLost means that the keeper died. The engine may still be stopping.
var ErrLost = errors.New("the process that runs the engine was killed")

// Keeper is Terrace's end of a keeper process. It runs one command at a time.
type Keeper struct {
	Endpoint Endpoint
	process  *exec.Cmd
	in       io.WriteCloser
	requests *json.Encoder
	replies  *json.Decoder
	// singleUse means that it cannot serve another step: it had the terminal or a sandbox, or a command ended abruptly.
	singleUse bool
}

// Start starts a keeper from this process's own binary.
func Start(c Config) (*Keeper, error) {
	k, err := spawn(c.Attached)
	if err != nil {
		return nil, err
	}
	return k.begin(c)
}

func spawn(attached bool) (*Keeper, error) {
	cmd := exec.Command(self(), Arg)
	cmd.Args[0] = os.Args[0]
	cmd.Env = []string{"GOGC=400", "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")} // Windows needs that for sockets
	cmd.SysProcAttr = detached()
	if attached {
		cmd.ExtraFiles = []*os.File{os.Stdin, os.Stdout, os.Stderr}
	}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the keeper: %w", err)
	}
	return &Keeper{process: cmd, in: in, requests: json.NewEncoder(in), replies: json.NewDecoder(out)}, nil
}

// begin gives a new or an idle keeper its step. It closes one that cannot take it.
func (k *Keeper) begin(c Config) (_ *Keeper, err error) {
	var hello greeting
	err = k.requests.Encode(c)
	if err == nil {
		err = k.replies.Decode(&hello)
	}
	if err == nil && hello.Err != "" {
		err = errors.New(hello.Err)
	}
	if err != nil {
		k.Close()
		return nil, fmt.Errorf("starting the keeper: %w", err)
	}
	k.Endpoint, k.singleUse = hello.Endpoint, c.Attached
	return k, nil
}

// Run runs a command to its end. Cancelling ctx asks the engine to stop, and still waits for it.
func (k *Keeper) Run(ctx context.Context, c Command) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	if k.requests.Encode(request{Run: &c}) != nil {
		return Exit{}, ErrLost
	}
	asked := make(chan struct{})
	dismiss := context.AfterFunc(ctx, func() {
		_ = k.requests.Encode(request{Stop: true}) // a dead keeper shows in the reply
		close(asked)
	})
	var exit Exit
	err := k.replies.Decode(&exit)
	if !dismiss() {
		<-asked
	}
	k.singleUse = k.singleUse || c.Sandbox != nil || err != nil || ctx.Err() != nil || exit.Abrupt
	switch {
	case err != nil:
		return exit, ErrLost
	case exit.Stopped:
		return exit, context.Canceled
	case exit.Err != "":
		return exit, fmt.Errorf("starting %s: %s", c.Path, exit.Err)
	}
	return exit, nil
}

// Close ends the keeper and waits for it. Whether it ended well shows in its spool.
func (k *Keeper) Close() {
	_ = k.requests.Encode(request{Done: true})
	_ = k.in.Close()
	_ = k.process.Wait()
}
