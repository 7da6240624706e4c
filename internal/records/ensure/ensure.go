// Package ensure creates a backend's storage when it is missing: private, versioned, and without touching what exists.
// The clouds' SDKs read credentials, proxies and certificates from the process's environment, so it works in a child process.
package ensure

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// Arg is the only argument of the child process. A program that calls Storage must answer it with Main.
const Arg = "__ensure"

const (
	timeLimit = 10 * time.Minute

	// unfinished is a tag that storage carries from its creation until it is private and versioned.
	// Storage without this tag is never changed.
	unfinished = "terrace-unfinished"
)

var makers = map[string]func(context.Context, *job) error{"s3": ensureBucket, "azurerm": ensureContainer}

// Supports reports whether Storage can create the storage of a type of backend.
func Supports(backendType string) bool { return makers[backendType] != nil }

// request goes to the child on standard input, since it may hold keys.
type request struct {
	Type   string
	Config ctyjson.SimpleJSONValue
	Ensure stack.Ensure
}

// reply is one line from the child.
type reply struct {
	Notice  string           `json:",omitempty"`
	Failure *diag.Diagnostic `json:",omitempty"`
}

// job is a request as the child works on it.
type job struct {
	stack.Ensure
	config settings
	notify func(format string, args ...any)
}

// Storage creates what is missing of a backend's storage, with the credentials that an engine would find in
// b.Config and environ. It calls notify, which may be nil, with a sentence for each thing that it creates.
func Storage(ctx context.Context, b stack.Backend, environ []string, notify func(string)) error {
	return StorageUnder(ctx, b, environ, notify, func(*exec.Cmd) error { return nil })
}

// StorageUnder is Storage with a hook, enclose, that can put the child process in a sandbox.
func StorageUnder(ctx context.Context, b stack.Backend, environ []string, notify func(string), enclose func(*exec.Cmd) error) error {
	if !Supports(b.Type) {
		return diag.Errorf("Cannot create storage for the "+b.Type+" backend", "ensure works with s3 and azurerm. Remove it, and create the storage yourself.").At(b.Pos)
	}
	config, _ := cty.ObjectVal(b.Config).UnmarkDeep()
	input, err := json.Marshal(request{b.Type, ctyjson.SimpleJSONValue{Value: config}, *b.Ensure})
	if err == nil {
		err = runChild(ctx, input, environ, notify, enclose)
	}
	var failure diag.Diagnostic
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &failure):
		return failure.At(b.Pos)
	}
	return diag.Errorf("Cannot check the backend's storage", "%v.", err).At(b.Pos)
}

func runChild(ctx context.Context, input []byte, environ []string, notify func(string), enclose func(*exec.Cmd) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, Arg)
	cmd.Env = append([]string{}, environ...) // nil would pass on this process's own
	cmd.Stdin = bytes.NewReader(input)
	if err := enclose(cmd); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	var failure *diag.Diagnostic
	for replies := json.NewDecoder(out); ; {
		var r reply
		if replies.Decode(&r) != nil {
			break
		}
		failure = r.Failure
		if failure == nil && notify != nil {
			notify(r.Notice)
		}
	}
	_, _ = io.Copy(io.Discard, out)
	err = cmd.Wait()
	if failure != nil {
		return *failure
	}
	return err
}

// Main is the child process. It returns the exit code.
func Main() int {
	var q request
	if json.NewDecoder(os.Stdin).Decode(&q) != nil || !Supports(q.Type) {
		return 2
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	replies := json.NewEncoder(os.Stdout)
	j := &job{Ensure: q.Ensure, config: settings{q.Config.Value, new([]string)}, notify: func(format string, args ...any) {
		_ = replies.Encode(reply{Notice: fmt.Sprintf(format, args...)})
	}}
	err := makers[q.Type](ctx, j)
	if err == nil {
		return 0
	}
	failure := diag.Errorf("Cannot check the backend's storage", "%v.", err)
	errors.As(err, &failure)
	failure.Detail = j.config.scrub(failure.Detail)
	_ = replies.Encode(reply{Failure: &failure})
	return 1
}

// retryWhileBusy repeats an attempt while it fails only because someone else is changing the same storage.
func retryWhileBusy(ctx context.Context, busy func(error) bool, attempt func() error) error {
	var last error // returned even if ctx ends, since it says what was busy
	pauses := &backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second}
	_, _ = backoff.Retry(ctx, func() (done struct{}, _ error) {
		last = attempt()
		if last != nil && !busy(last) {
			return done, backoff.Permanent(last)
		}
		return done, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(40), backoff.WithMaxElapsedTime(0))
	return last
}
