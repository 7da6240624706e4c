package change

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	contextLines = 2
	contextItems = 1
	// maxPairings bounds the search for which item of a list became which.
	maxPairings = 10000
)

// step is one row of two aligned sequences: a place in each, or -1 for none.
type step struct {
	before, after int
	same          bool
}

// align lines up two sequences. Where a run was replaced, pair says which item became which, if any.
func align(before, after []string, pair func(lcs.Diff) []step) []step {
	ids := map[string]rune{}
	number := func(items []string) []rune {
		out := make([]rune, len(items))
		for i, item := range items {
			id, ok := ids[item]
			if !ok {
				id = rune(len(ids)) //nolint:gosec // a plan holds far fewer than 2^31 items
				ids[item] = id
			}
			out[i] = id
		}
		return out
	}
	if len(before) == 0 || len(after) == 0 {
		return unpaired(lcs.Diff{End: len(before), ReplEnd: len(after)})
	}
	var steps []step
	i, j := 0, 0
	keepUntil := func(end int) {
		for ; i < end; i, j = i+1, j+1 {
			steps = append(steps, step{i, j, true})
		}
	}
	for _, run := range lcs.DiffRunes(number(before), number(after)) {
		keepUntil(run.Start)
		steps = append(steps, pair(run)...)
		i, j = run.End, run.ReplEnd
	}
	keepUntil(len(before))
	return steps
}

func unpaired(run lcs.Diff) []step {
	var steps []step
	for i := run.Start; i < run.End; i++ {
		steps = append(steps, step{before: i, after: -1})
	}
	for j := run.ReplStart; j < run.ReplEnd; j++ {
		steps = append(steps, step{before: -1, after: j})
	}
	return steps
}

// rows turns steps into nodes, folding those that stay unless they are near a change and show gives a node.
func (d *differ) rows(steps []step, context int, show func(at int) (Node, bool)) []Node {
	near := func(at int) bool {
		for _, s := range steps[max(at-context, 0):min(at+context+1, len(steps))] {
			if !s.same {
				return true
			}
		}
		return false
	}
	var nodes []Node
	left, removals := 0, 0
	for at, s := range steps {
		removals++
		if s.after >= 0 {
			removals = 0
		}
		switch {
		case d.room <= 0 && !s.same:
			left++
		case d.room <= 0:
		case removals > maxNodes/4: // leave room for what comes in their place
			nodes = appendCount(nodes, Cut, 1)
		case !near(at):
			nodes = appendCount(nodes, Folded, 1)
		default:
			if n, ok := show(at); ok {
				nodes = append(nodes, n)
			} else {
				nodes = appendCount(nodes, Folded, 1)
			}
		}
	}
	return appendCount(nodes, Cut, left)
}

func (d *differ) lines(before, after string) []Node {
	split := func(s string) []string {
		if s == "" {
			return nil
		}
		return strings.Split(strings.TrimSuffix(s, "\n"), "\n")
	}
	was, is := split(before), split(after)
	from := map[step]int{} // where to cut a long line that changes
	steps := align(was, is, func(run lcs.Diff) []step {
		for i, j := run.Start, run.ReplStart; i < run.End && j < run.ReplEnd; i, j = i+1, j+1 {
			if at := nearDifference(was[i], is[j]); at > 0 {
				from[step{before: i, after: -1}], from[step{before: -1, after: j}] = at, at
			}
		}
		return unpaired(run)
	})
	return d.rows(steps, contextLines, func(at int) (Node, bool) {
		d.room--
		switch s := steps[at]; {
		case s.same:
			return Node{Op: Kept, Shape: Line, After: cut(is[s.after], 0)}, true
		case s.after < 0:
			return Node{Op: Removed, Shape: Line, Before: cut(was[s.before], from[s])}, true
		default:
			return Node{Op: Added, Shape: Line, After: cut(is[s.after], from[s])}, true
		}
	})
}

func (d *differ) items(before, after *value) []Node {
	var was, is []*value
	if before != nil {
		was = before.items
	}
	if after != nil {
		is = after.items
	}
	steps, context := []step(nil), contextItems
	switch {
	case before == nil || after == nil:
		steps = unpaired(lcs.Diff{End: len(was), ReplEnd: len(is)})
	case after.order == unordered:
		steps, context = alignSet(was, is), 0
	default:
		steps = alignList(was, is, after.order == ordered || d.inJSON)
	}
	item := func(items []*value, i int) *value {
		if i < 0 {
			return nil
		}
		return items[i]
	}
	return d.rows(steps, context, func(at int) (Node, bool) {
		s := steps[at]
		a, b := item(was, s.before), item(is, s.after)
		switch {
		case !s.same:
			return d.node(a, b), true
		case b.kind == listKind || b.kind == objectKind || len(b.text) > maxInline:
			return Node{}, false
		}
		d.room--
		return Node{Op: Kept, Shape: Scalar, After: d.literal(b)}, true
	})
}

// alignList lines up the items of two lists. Unless they are sure to be lists, and not sets, only a name pairs two items.
func alignList(was, is []*value, sure bool) []step {
	identities := func(items []*value) []string {
		out := make([]string, len(items))
		for i, item := range items {
			out[i] = item.identity()
		}
		return out
	}
	steps := align(identities(was), identities(is), func(run lcs.Diff) []step { return pairItems(was, is, run, sure) })
	for at, s := range steps {
		steps[at].same = s.same && unchanged(was[s.before], is[s.after])
	}
	return steps
}

// pairItems pairs each removed item, in order, with the added one that is most like it.
func pairItems(was, is []*value, run lcs.Diff, sure bool) []step {
	removed, added := run.End-run.Start, run.ReplEnd-run.ReplStart
	least := 1.0 // which only a name exceeds
	if sure {
		least = 0.49
	}
	if sure && removed == 1 && added == 1 && !namedApart(was[run.Start], is[run.ReplStart]) {
		return []step{{before: run.Start, after: run.ReplStart}}
	}
	reach := max(maxPairings/max(removed, 1), 1)
	var steps []step
	rest := run
	for i := run.Start; i < run.End; i++ {
		best, score := -1, least
		for j := rest.ReplStart; j < min(rest.ReplStart+reach, run.ReplEnd); j++ {
			if s := likeness(was[i], is[j]); s > score {
				best, score = j, s
			}
		}
		if best >= 0 {
			steps = append(steps, unpaired(lcs.Diff{Start: rest.Start, End: i, ReplStart: rest.ReplStart, ReplEnd: best})...)
			steps = append(steps, step{before: i, after: best})
			rest.Start, rest.ReplStart = i+1, best+1
		}
	}
	return append(steps, unpaired(rest)...)
}

// sameName compares the first identifier that two objects both have.
func sameName(a, b *value) (same, named bool) {
	for _, key := range identifiers {
		if x, y := a.field(key), b.field(key); x.is(stringKind) && y.is(stringKind) && x.text != "" && y.text != "" {
			return x.text == y.text, true
		}
	}
	return false, false
}

func namedApart(a, b *value) bool {
	same, named := sameName(a, b)
	return named && !same && likeness(a, b) < 0.5
}

// likeness is 2 for objects with the same name, and otherwise the share of their set attributes that agree.
func likeness(a, b *value) float64 {
	if same, _ := sameName(a, b); same {
		return 2
	}
	agree, total := 0, 0
	for _, key := range keysOf(a, b) {
		x, y := a.field(key), b.field(key)
		if x.isZero() && y.isZero() || y.is(unknownKind) {
			continue
		}
		total++
		if equal(x, y) {
			agree++
		}
	}
	return float64(agree) / float64(max(total, 1))
}
