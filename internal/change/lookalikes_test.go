package change

import (
	"fmt"
	"slices"
	"testing"
)

func TestLookAlikes(t *testing.T) {
	const (
		create  = `"actions": ["create"], "after": {"name": "a", "list": [null]}`
		pattern = `{"format_version": "1.2", "resource_changes": [
			{"address": "toy.a", "mode": "managed", "type": "toy", "change": {%s}},
			{"address": "toy.b", "mode": "managed", "type": %q, "change": {%s}}]}`
	)
	for name, c := range map[string]struct {
		resourceType, change string
		want                 []string
	}{
		"the same":       {"toy", create, []string{"toy"}},
		"a replace":      {"toy", `"actions": ["delete", "create"], "after": {"name": "a", "list": [null]}`, []string{"toy"}},
		"unknown values": {"toy", create + `, "after_unknown": {"id": true, "list": [true]}`, []string{"toy"}},
		"a mark":         {"toy", create + `, "after_sensitive": {"name": true}`, []string{"toy"}},
		"another type":   {"other", create, nil},
		"another value":  {"toy", `"actions": ["create"], "after": {"name": "b", "list": [null]}`, nil},
		"an update":      {"toy", `"actions": ["update"], "after": {"name": "a", "list": [null]}`, nil},
	} {
		p, err := Parse(fmt.Appendf(nil, pattern, create, c.resourceType, c.change), false)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.LookAlikes(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
