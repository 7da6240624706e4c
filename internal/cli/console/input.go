package console

import (
	"context"
	"fmt"
	"io"
	"strings"

	xterm "golang.org/x/term"
)

// Interactive reports whether a person is at a terminal, and so can be asked a question.
func (c *Console) Interactive() bool { return !c.JSON && IsTerminal(c.Stdin) && IsTerminal(c.Stdout) }

// ReadLine returns the next line of input, without the space around it. It returns "" at the end of input and on Ctrl-C.
func (c *Console) ReadLine(ctx context.Context) string {
	line, _ := readUntilCancelled(ctx, func() ([]byte, error) { return c.keyboard.ReadBytes('\n') })
	return strings.TrimSpace(string(line))
}

// DiscardInput drops what has been typed but not read yet.
func (c *Console) DiscardInput() {
	c.keyboard.Reset(c.Stdin)
	fd, onTerminal := terminalOf(c.Stdin)
	if onTerminal {
		dropTypeahead(fd)
	}
}

// ReadHidden reads a secret. On a terminal it prints the prompt and reads one line without showing it.
// Otherwise it reads standard input to its end, or up to limit bytes.
func (c *Console) ReadHidden(ctx context.Context, prompt string, limit int64) ([]byte, error) {
	fd, onTerminal := terminalOf(c.Stdin)
	if !onTerminal {
		return readUntilCancelled(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(c.Stdin, limit)) })
	}
	if saved, err := xterm.GetState(fd); err == nil {
		defer func() { _ = xterm.Restore(fd, saved) }() // Ctrl-C must not leave the echo off
	}
	fmt.Fprint(c.Stderr, prompt)
	defer fmt.Fprintln(c.Stderr)
	return readUntilCancelled(ctx, func() ([]byte, error) { return xterm.ReadPassword(fd) })
}

// readUntilCancelled calls read in a goroutine, since a blocked read does not notice that ctx has ended.
func readUntilCancelled(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	type result struct {
		text []byte
		err  error
	}
	results := make(chan result, 1)
	go func() {
		text, err := read()
		results <- result{text, err}
	}()
	select {
	case r := <-results:
		return r.text, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
