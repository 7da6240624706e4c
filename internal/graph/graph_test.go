package graph

import (
	"fmt"
	"strings"
	"testing"
)

func TestSort(t *testing.T) {
	for name, c := range map[string]struct {
		nodes        string
		needs        map[rune]string
		want, cycles string
	}{
		"no nodes":             {},
		"ties keep order":      {nodes: "cab", want: "cab"},
		"diamond":              {nodes: "abcd", needs: map[rune]string{'a': "cb", 'b': "d", 'c': "d"}, want: "dcba"},
		"only named by a need": {nodes: "a", needs: map[rune]string{'a': "x"}, want: "xa"},
		"repeats":              {nodes: "aab", needs: map[rune]string{'a': "bb"}, want: "ba"},
		"needs itself":         {nodes: "a", needs: map[rune]string{'a': "a"}, want: "a", cycles: "a/0"},
		"two cycles":           {nodes: "abcd", needs: map[rune]string{'a': "b", 'b': "c", 'c': "dba"}, want: "dcba", cycles: "bc/1 abc/2"},
	} {
		var cycles []string
		needs := func(node rune) []rune { return []rune(c.needs[node]) }
		got := Sort([]rune(c.nodes), needs, func(cycle []rune, edge int) {
			cycles = append(cycles, fmt.Sprintf("%s/%d", string(cycle), edge))
		})
		if string(got) != c.want || strings.Join(cycles, " ") != c.cycles {
			t.Errorf("%s: got %q with cycles %q", name, string(got), cycles)
		}
		if got := Sort([]rune(c.nodes), needs, nil); string(got) != c.want {
			t.Errorf("%s: got %q with no onCycle", name, string(got))
		}
	}
}
