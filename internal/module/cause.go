package module

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

const bareReturns = "Lines end in a bare carriage return here. Save the file with LF or CRLF."

// causes are common mistakes that the parser's own message does not name. Most are invisible in an editor.
var causes = []struct {
	mistake *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile(`\x00.\x00|\x00\x00`), "This looks like UTF-32, or UTF-16 without a byte order mark. Save the file as UTF-8."},
	{regexp.MustCompile(`=\s*<[\pL][\pL\pN _-]*>`), "This line still has a <placeholder>. Put your own value there, in quotes."},
	{regexp.MustCompile(`<<-?[\w-]+[ \t]+\r?$`), "This line has a space after the heredoc's marker. Remove it."},
	{regexp.MustCompile(`\r[^\r]`), bareReturns},
	{regexp.MustCompile(`[^\P{Zs} ]|\p{Cf}`), "This line has a non-breaking space or an invisible character, as from a web page. Type it again."},
	{regexp.MustCompile(`[\x00-\x08\x0e-\x1f]`), "This line has a control character, as from a terminal's colours. Type it again."},
}

// endsInMarker reports whether the last line, which lacks its line break, would close a heredoc.
func endsInMarker(text []byte) bool {
	last := string(bytes.TrimSpace(text[bytes.LastIndexByte(text, '\n')+1:]))
	return last != "" && (bytes.Contains(text, []byte("<<"+last)) || bytes.Contains(text, []byte("<<-"+last)))
}

// likelyCause returns a sentence to add to a syntax error on a line, or "".
func likelyCause(text []byte, line int) string {
	for content := range bytes.SplitSeq(text, []byte("\n")) {
		line--
		if line != 0 {
			continue
		}
		if !utf8.Valid(content) {
			return " This line has a character in another encoding, such as Windows-1252. Save the file as UTF-8."
		}
		for _, c := range causes {
			if c.mistake.Match(content) {
				return " " + c.remedy
			}
		}
		break
	}
	return ""
}
