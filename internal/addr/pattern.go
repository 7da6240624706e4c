package addr

import (
	"regexp"
	"strings"
)

// Pattern selects resource addresses. Only * is special, and it crosses dots.
type Pattern string

var moduleStep = regexp.MustCompile(`^module\.[^.\[]+(?:` + key.String() + `)?\.`)

// patternPart matches an instance key, or else one character.
var patternPart = regexp.MustCompile(`(?s)` + key.String() + `|.`)

// partExpression lets a step without a key, or with [*], stand for every instance, whatever keys the other steps have.
func partExpression(part string) string {
	anyKey := `(?:` + key.String() + `)?`
	switch part {
	case ".":
		return anyKey + `\.`
	case "[*]":
		return `(?:\[.*\])?`
	}
	return strings.ReplaceAll(regexp.QuoteMeta(part), `\*`, `.*`)
}

// Matches reports whether the pattern names the resource, in any module and with or without instance keys.
// A pattern that names a module covers everything in it.
func (p Pattern) Matches(address string) bool {
	valid := string([]rune(p)) // regexp reads a stray byte in an address the same way, and refuses one in a pattern
	re := regexp.MustCompile(`(?s)^` + patternPart.ReplaceAllStringFunc(valid, partExpression) + `(?:$|[.\[])`)
	for {
		if re.MatchString(address) || re.MatchString(WithoutKeys(address)) {
			return true
		}
		step := moduleStep.FindString(address)
		if step == "" {
			return false
		}
		address = address[len(step):]
	}
}
