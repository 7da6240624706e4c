package ci

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

// markers are commands, or forged log formatting, anywhere in a line and in any case.
var markers = []string{"##vso", "##[", "section_start:", "section_end:"}

// longestHold bounds how much of a line that starts with "::" is held back to see whether it is a command.
const longestHold = 4096

// Defuser passes text on with the second character of each CI command written as a \u escape. No CI acts on
// the result, and in a JSON or HCL string it has the same value. It holds back what may be the start of a command.
type Defuser struct {
	w       io.Writer
	held    []byte
	printed bool // the line so far has more than blanks
	open    bool // the last line has no newline yet
}

// NewDefuser returns a Defuser that writes to w. Call Flush after the last write.
func NewDefuser(w io.Writer) *Defuser { return &Defuser{w: w} }

// Defuse returns a whole text as a Defuser would write it.
func Defuse(text string) string {
	var b strings.Builder
	d := NewDefuser(&b)
	d.held = []byte(text)
	_ = d.Flush()
	return b.String()
}

func (d *Defuser) Write(p []byte) (int, error) {
	d.held = append(d.held, p...)
	return len(p), d.pass(false)
}

// Flush writes what is held back.
func (d *Defuser) Flush() error { return d.pass(true) }

type match int

const (
	no match = iota
	maybe
	yes
)

func (d *Defuser) pass(last bool) error {
	rest := d.held
	out := make([]byte, 0, len(rest))
	for len(rest) > 0 {
		m := d.command(rest)
		if m == maybe && !last {
			break
		}
		c := rest[0]
		out, rest = append(out, c), rest[1:]
		if m == yes {
			out, rest = fmt.Appendf(out, `\u%04x`, rest[0]), rest[1:]
		}
		switch {
		case c == '\n' || c == '\r':
			d.printed = false
		case c > ' ' && c < 0x7f: // any other byte may be part of a blank that GitHub trims
			d.printed = true
		}
	}
	d.held = append(d.held[:0], rest...)
	if len(out) == 0 {
		return nil
	}
	d.open = out[len(out)-1] != '\n'
	_, err := d.w.Write(out)
	return err
}

// command says whether text starts with a command.
func (d *Defuser) command(text []byte) match {
	switch text[0] {
	case ':':
		if !d.printed {
			return workflowCommand(text)
		}
	case '#', 's', 'S':
		for _, marker := range markers {
			if n := min(len(text), len(marker)); bytes.EqualFold(text[:n], []byte(marker[:n])) {
				if n < len(marker) {
					return maybe
				}
				return yes
			}
		}
	}
	return no
}

// workflowCommand looks for GitHub's "::name::", and lets an IPv6 address such as ::/0 through.
func workflowCommand(text []byte) match {
	if len(text) < 2 {
		return maybe
	}
	if text[1] != ':' {
		return no
	}
	line, ended := text[2:min(len(text), longestHold)], false
	if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
		line, ended = line[:end], true
	}
	switch {
	case bytes.Contains(line, []byte("::")), !ended && len(text) >= longestHold:
		return yes
	case ended:
		return no
	}
	return maybe
}
