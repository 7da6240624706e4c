package addr

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// State is the location of a state, such as s3://bucket/key, taken apart. Parts of it may be placeholders.
type State struct {
	Address string
	// Named means that something is known of the name of the state, beyond its bucket or server.
	Named bool

	// endpoint is the server or cluster, if the configuration names one. Otherwise the environment may name any.
	endpoint string
	// pattern is the address with a wildcard for each placeholder.
	pattern string
}

// The wildcards of a pattern. Neither byte occurs in UTF-8.
const (
	anyText = "\xff"
	anyName = "\xfe" // text without a slash
)

// inBuckets are the schemes whose addresses start with a bucket, an account or a host, which has no slash in its name.
var inBuckets = []string{"s3", "gs", "oss", "cos", "oci", "azurerm", "remote"}

// localScheme starts the location of a state file in the repository.
const localScheme = "repository:///"

// HostScheme starts the location of a state file that is named by its absolute path.
const HostScheme = "file://"

// LocalState returns the location of the state file at a path from the top of the repository.
func LocalState(path string) string { return localScheme + path }

// LocalStatePath is the inverse of LocalState. It reports false for any other location.
func LocalStatePath(location string) (string, bool) { return strings.CutPrefix(location, localScheme) }

// placeholder matches a part of a location that is not known: a word in parentheses, or the name of an environment variable.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\([^()]*\)|\$[A-Z_]+`) })

// ParseState takes a location apart.
func ParseState(location string) (s State) {
	if _, local := LocalStatePath(location); local || strings.HasPrefix(location, HostScheme) {
		return State{Address: location, Named: true, pattern: strings.ToValidUTF8(location, "?")}
	}
	s.Address, s.endpoint, _ = strings.Cut(location, " at ")
	if placeholder().MatchString(s.endpoint) {
		s.endpoint = ""
	}
	s.pattern = placeholder().ReplaceAllLiteralString(strings.ToValidUTF8(s.Address, "?"), anyText)
	scheme, rest, _ := strings.Cut(s.pattern, "://")
	bucket, key, hasKey := strings.Cut(rest, "/")
	s.Named = strings.Trim(strings.ReplaceAll(key, anyText, ""), "/") != ""
	if hasKey && slices.Contains(inBuckets, scheme) {
		s.pattern = scheme + "://" + strings.ReplaceAll(bucket, anyText, anyName) + "/" + key
	}
	return s
}

// End returns what follows the last placeholder in the address, or all of it if there is none.
func (s State) End() string {
	return s.pattern[max(strings.LastIndex(s.pattern, anyText), strings.LastIndex(s.pattern, anyName))+1:]
}

// SameEndpoint reports whether two locations can be on the same server.
func (s State) SameEndpoint(other State) bool {
	return s.endpoint == other.endpoint || s.endpoint == "" || other.endpoint == ""
}

// MayBe reports whether two locations can turn out to be the same.
func (s State) MayBe(other State) bool {
	return s.SameEndpoint(other) && (s.pattern == other.pattern || overlap(s.pattern, other.pattern))
}

// Fits is MayBe for two locations that both say something of their state's name.
func (s State) Fits(other State) bool { return s.Named && other.Named && s.MayBe(other) }

// overlap reports whether some text matches both patterns.
func overlap(a, b string) bool {
	wild := func(c byte) bool { return c == anyText[0] || c == anyName[0] }
	takes := func(wildcard, c byte) bool { return wildcard == anyText[0] || wildcard == anyName[0] && c != '/' }
	// In round i, reached[j] says that some text matches both a[:i] and b[:j].
	reached, next := make([]bool, len(b)+1), make([]bool, len(b)+1)
	reached[0] = true
	for i := 0; ; i++ {
		for j := range len(b) {
			if reached[j] && (wild(b[j]) || i < len(a) && takes(a[i], b[j])) {
				reached[j+1] = true
			}
		}
		if i == len(a) {
			return reached[len(b)]
		}
		clear(next)
		for j, is := range reached {
			switch {
			case !is:
			case wild(a[i]) || j < len(b) && takes(b[j], a[i]):
				next[j] = true
			case j < len(b) && a[i] == b[j]:
				next[j+1] = true
			}
		}
		reached, next = next, reached
	}
}
