package term

import (
	"strings"

	"github.com/rivo/uniseg"
)

// Width returns how many terminal columns a line takes. The line must have no colour codes.
func Width(s string) int {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return uniseg.StringWidth(s)
		}
	}
	return len(s) // much faster, and a diff has many thousands of names
}

// Truncate shortens a line that is wider than columns, and ends it with an ellipsis. It never splits a character.
func Truncate(s string, columns int) string {
	if Width(s) <= columns {
		return s
	}
	var kept strings.Builder
	room := columns - 1 // for the ellipsis
	for characters := uniseg.NewGraphemes(s); characters.Next() && characters.Width() <= room; {
		kept.WriteString(characters.Str())
		room -= characters.Width()
	}
	return kept.String() + "…"
}
