package providerhost

import (
	"bytes"
	"regexp"
	"strconv"
)

// Words collects every word that could be the name of a resource type. An extra word does no harm, but a missing one
// fails a plan.
type Words map[string]bool

var escape = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}`)

// Add takes the words of a configuration or state file, in either syntax.
func (w Words) Add(text []byte) {
	w.scan(text)
	if bytes.Contains(text, []byte(`\u`)) || bytes.Contains(text, []byte(`\U`)) {
		w.scan(escape.ReplaceAllFunc(text, func(e []byte) []byte {
			code, _ := strconv.ParseInt(string(e[2:]), 16, 32)
			return []byte(string(rune(code)))
		}))
	}
}

func (w Words) scan(text []byte) {
	const longest = 200
	for word := range bytes.FieldsFuncSeq(text, isSeparator) {
		if len(word) <= longest && !w[string(word)] {
			w[string(word)] = true
		}
	}
}

func isSeparator(r rune) bool {
	inWord := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
	return !inWord
}
