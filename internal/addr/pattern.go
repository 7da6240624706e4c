package addr

import (
	"regexp"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Pattern selects resource addresses. Only * is special, and it also matches dots.
type Pattern string

// Matches reports whether the pattern names the resource, in any module and with or without instance keys.
// A pattern that names a module covers everything in it.
func (p Pattern) Matches(address string) bool {
	re := p.compiled()
	for inModule := true; inModule; address, inModule = cutModule(address) {
		if re.MatchString(address) || re.MatchString(WithoutKeys(address)) {
			return true
		}
	}
	return false
}

// cutModule removes the outermost module call from an address, and reports whether there was one.
func cutModule(address string) (rest string, found bool) {
	call, found := strings.CutPrefix(address, "module.")
	end := strings.IndexAny(call, ".[")
	if !found || end <= 0 {
		return address, false
	}
	return strings.CutPrefix(call[end+keyLength(call[end:]):], ".")
}

// compiledPatterns is a cache, because each pattern is matched against every resource in a plan.
var compiledPatterns = sync.OnceValue(func() *lru.Cache[Pattern, *regexp.Regexp] {
	cache, _ := lru.New[Pattern, *regexp.Regexp](256) // it fails only for a size below 1
	return cache
})

// optionalKey is the regular expression for any instance key, or for none.
const optionalKey = `(?:\[(?:"(?:[^"\\]|\\.)*"|[^\]"]*)\])?`

// compiled returns the pattern as a regular expression.
// A step with no key, or with [*], stands for every instance, whatever keys the other steps have.
func (p Pattern) compiled() *regexp.Regexp {
	if re, cached := compiledPatterns().Get(p); cached {
		return re
	}
	var expr strings.Builder
	// An invalid byte becomes U+FFFD. The regexp package reads one in an address that way, and refuses one in an expression.
	for rest := string([]rune(p)); rest != ""; {
		part := rest[:max(keyLength(rest), 1)]
		rest = rest[len(part):]
		switch part {
		case ".":
			expr.WriteString(optionalKey + `\.`)
		case "[*]":
			expr.WriteString(`(?:\[.*\])?`)
		default:
			expr.WriteString(strings.ReplaceAll(regexp.QuoteMeta(part), `\*`, `.*`))
		}
	}
	re := regexp.MustCompile(`(?s)^` + expr.String() + `(?:$|[.\[])`)
	compiledPatterns().Add(p, re)
	return re
}
