package change

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// compareAddresses orders addresses as text, except that [2] comes before [10].
func compareAddresses(a, b string) int {
	for a != "" && b != "" {
		var headA, headB string
		headA, a, _ = strings.Cut(a, "[")
		headB, b, _ = strings.Cut(b, "[")
		if c := cmp.Or(cmp.Compare(leadingDigits(headA), leadingDigits(headB)), cmp.Compare(headA, headB)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a, b)
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

var identifier = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// attributePath extends a path such as rule[0].ports by a key.
func attributePath(path, key string) string {
	switch {
	case !identifier.MatchString(key):
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}
