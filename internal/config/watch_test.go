package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestTheNearestWatchWinsAndStartsAtItsFile(t *testing.T) {
	for own, want := range map[string]string{
		``:                            "[../../shared/** ../../terrace.hcl:1]",
		`watch = null`:                "none",
		`watch = []`:                  "[]",
		`watch = ["..\\db\\*.{a,b}"]`: "[../db/*.{a,b} terrace.hcl:1]",
	} {
		c, diags := Read(source.FromMap("live/app", map[string]string{FileName: `watch = ["shared/**"]`, "live/app/" + FileName: own}))
		got := "none"
		if c.Watch != nil {
			var parts []string
			for _, p := range c.Watch.Patterns {
				parts = append(parts, p.Glob, p.Pos.String())
			}
			got = fmt.Sprint(parts)
		}
		if len(diags) > 0 || got != want {
			t.Errorf("%s: got %s, %v", own, got, diags)
		}
	}
}

func TestBadWatchPatterns(t *testing.T) {
	for list, want := range map[string]string{
		`["/etc/**"]`: "not relative", `["!docs"]`: "leave files out", `["a/{b"]`: "not a valid pattern",
		`["*/../a"]`: "after a wildcard", `[""]`: "not empty", `"../shared"`: "list of strings",
	} {
		_, diags := Read(source.FromMap(".", map[string]string{FileName: "\nwatch = " + list}))
		if len(diags) != 1 || diags[0].Line != 2 || !strings.Contains(diags[0].Detail, want) {
			t.Errorf("%s: %v", list, diags)
		}
	}
}
