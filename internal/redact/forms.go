package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MinLength is the length in bytes of the shortest secret that is hidden. Shorter ones, such as true, 443
// or admin, occur in ordinary text: hiding them would make it unreadable, and the gaps would reveal the value.
const MinLength = 6

// Hides reports whether a redactor can hide the secret: without the space around it, it has at least
// MinLength bytes, is more than brackets and separators, and is not part of the mask itself.
func Hides(secret string) bool {
	s := strings.TrimSpace(secret)
	return len(s) >= MinLength && strings.Trim(s, "{}[](),:\"' \t\r\n") != "" && !strings.Contains(Mask, s)
}

// maxEncoded is the size above which a secret is a whole file, and is hidden only as it is, in JSON and by line.
// All of its forms together would take some fifty times its size.
const maxEncoded = 1 << 20

// scaffolding matches the lines of a document that hold no value: PEM armour, and a key that opens a block.
var scaffolding = regexp.MustCompile(`^(-----(BEGIN|END) [A-Z0-9 ]+-----|(- )?"?[\w.-]+"?: ?[{\[|]?)$`)

// forms returns every encoding of the secret that would reveal it.
func forms(secret string) []string {
	if !Hides(secret) {
		return nil
	}
	core := strings.TrimSpace(secret)
	var all []string
	switch {
	case len(core) > maxEncoded:
		all = []string{core, inJSON(core, true)}
	case core != secret:
		all = inBase64(secret)
		fallthrough
	default:
		all = slices.Concat(all, escaped(core), urlEncoded(core), inBase64(core))
	}
	if strings.ContainsAny(core, "\r\n") {
		for line := range strings.FieldsFuncSeq(core, func(r rune) bool { return r == '\n' || r == '\r' }) {
			line = strings.TrimSpace(line)
			if Hides(line) && !scaffolding.MatchString(line) {
				all = append(all, escaped(line)...)
			}
		}
	}
	return distinct(all)
}

func distinct(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

var templateEscaper = strings.NewReplacer("${", "$${", "%{", "%%{")

// escaped returns s as it is and as JSON, Go and HCL quote it. Each is also quoted as JSON once more,
// as happens when a message that quotes a value is itself logged as JSON.
func escaped(s string) []string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&{`, r) }) {
		return []string{s}
	}
	once := distinct([]string{
		s, inJSON(s, true), inJSON(s, false), asciiOnly(inJSON(s, false)),
		unwrap(strconv.Quote(s)), unwrap(strconv.QuoteToASCII(s)), inHCL(s),
	})
	all := slices.Clone(once)
	for _, form := range once {
		all = append(all, inJSON(form, true), inJSON(form, false))
	}
	return distinct(all)
}

func unwrap(quoted string) string { return quoted[1 : len(quoted)-1] }

func inJSON(s string, escapeHTML bool) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(escapeHTML)
	_ = enc.Encode(s) // a string always encodes
	return unwrap(strings.TrimSuffix(b.String(), "\n"))
}

// asciiOnly escapes the rest of a JSON string as Python does, and so Checkov.
func asciiOnly(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < utf8.RuneSelf-1 {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

func inHCL(s string) string {
	var b strings.Builder
	for _, r := range templateEscaper.Replace(s) {
		switch {
		case strings.ContainsRune("\"\\\n\r\t", r):
			b.WriteString(unwrap(strconv.Quote(string(r))))
		case strconv.IsPrint(r):
			b.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// urlEncoded returns s as it is written in a query, a path and a URL's password.
func urlEncoded(s string) []string {
	query := url.QueryEscape(s)
	return []string{
		query, strings.ReplaceAll(query, "+", "%20"),
		url.PathEscape(s), (&url.URL{Path: s}).EscapedPath(), url.User(s).String(),
	}
}

// inBase64 returns s encoded alone and as part of something longer, such as "user:password".
// There, the characters that depend on s alone differ with its offset modulo three.
func inBase64(s string) []string {
	var all []string
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for offset := range 3 {
			text := enc.EncodeToString(append(make([]byte, offset, offset+len(s)), s...))
			first, end := (offset*8+5)/6, (offset+len(s))*8/6
			all = append(all, text[first:end], text[first:], strings.TrimRight(text[first:], "="))
		}
	}
	return all
}
