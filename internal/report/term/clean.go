package term

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var colorCode = regexp.MustCompile(`\x1b\[[0-9;:]*m`)

// Clean makes text from users or the engine safe to print. It keeps newlines and tabs, drops colour codes and
// the CR of a CRLF, and escapes anything else that could move the cursor, control the terminal or reorder text. Dropping
// characters can join the halves of a secret, so redact afterwards.
func Clean(s string) string {
	if strings.Contains(s, "\x1b") {
		s = colorCode.ReplaceAllString(s, "")
	}
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t")
}

// oneLine is Clean for text in which every character counts, and which must not start a line of its own.
func oneLine(s string) string { return escape(s, "\t") }

// escape writes the unsafe characters of s as escapes, except those in keep.
func escape(s, keep string) string {
	var b strings.Builder
	done := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `%s\x%02x`, s[done:i], s[i])
			done = i + size
		case unsafe(r) && !strings.ContainsRune(keep, r):
			b.WriteString(s[done:i])
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return s
	}
	return b.String() + s[done:]
}

func unsafe(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d' // emoji and some scripts need these
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) && r != nonJoiner && r != joiner
}
