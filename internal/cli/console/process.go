// Package console is how a command talks to the person or program that started it: through the standard streams
// and the environment.
package console

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	xterm "golang.org/x/term"
)

// Process is what a command gets from the operating system. A test passes buffers and an environment of its own.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Env            Env
	// UserCacheDir and UserConfigDir work like the functions of those names in package os.
	UserCacheDir, UserConfigDir func() (string, error)
}

// Env is an environment, as NAME=VALUE entries.
type Env []string

// Get returns the value of a variable, or "" if it is not set. Of two entries with one name, the later wins.
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// terminalOf returns the file descriptor of a stream, if the stream is a terminal.
func terminalOf[Stream any](stream Stream) (fd int, ok bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, xterm.IsTerminal(fd)
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal[Stream any](stream Stream) bool {
	_, ok := terminalOf(stream)
	return ok
}
