package term

import "testing"

func TestWidthAndTruncate(t *testing.T) {
	for _, c := range []struct {
		text      string
		width     int
		truncated string // to four columns
	}{
		{"abcd", 4, "abcd"},
		{"abcde", 5, "abc…"},
		{"東京都", 6, "東…"},
		{"⌚⌚⌚", 6, "⌚…"},
		{"abe\u0301cd", 5, "abe\u0301…"},
	} {
		if width, truncated := Width(c.text), Truncate(c.text, 4); width != c.width || truncated != c.truncated {
			t.Errorf("%q: got %d and %q", c.text, width, truncated)
		}
	}
}
