package lfspointer

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	pointer := Pointer{Object: hashOf([]byte("x")), Size: 1}
	good := pointer.String()
	for text, want := range map[string]bool{
		good: true, strings.ReplaceAll(good, "\n", "\r\n"): true, strings.TrimSpace(good): true,
		good + "and more\n": false, strings.Replace(good, "size 1", "size -1", 1): false, strings.Replace(good, "sha256:2d", "sha256:..", 1): false,
	} {
		if p, ok := Parse([]byte(text)); ok != want || ok && p != pointer {
			t.Errorf("%q: %+v, %v", text, p, ok)
		}
	}
}
