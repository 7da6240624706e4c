package redact

import (
	"strings"
	"unicode/utf8"
)

const (
	// pieceLength bounds the work at each byte of a text and what a writer holds back.
	// A longer pattern is kept as pieces, which also hides most of a secret that was printed cut short.
	pieceLength = 256
	// filterWidth is how many leading bytes the filter looks at. No pattern is shorter.
	filterWidth = 4
	filterBits  = 20
)

// index finds patterns in a text: a radix tree, behind a filter that rules out most places at once.
type index struct {
	root   node
	filter []uint64
}

type node struct {
	label    string
	ends     bool   // a pattern ends here
	initials string // the first byte of each child's label
	children []*node
}

func slot(s string) (word uint32, bit uint64) {
	h := (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 2654435761 >> (32 - filterBits)
	return h / 64, 1 << (h % 64)
}

func (x *index) add(pattern string) {
	if x.filter == nil {
		x.filter = make([]uint64, 1<<filterBits/64)
	}
	for pattern != "" {
		n := len(pattern)
		if n >= 2*pieceLength {
			for n = pieceLength; n > pieceLength-utf8.UTFMax && !utf8.RuneStart(pattern[n]); {
				n--
			}
		}
		word, bit := slot(pattern)
		x.filter[word] |= bit
		x.root.insert(pattern[:n])
		pattern = pattern[n:]
	}
}

func (n *node) insert(s string) {
	for s != "" {
		i := strings.IndexByte(n.initials, s[0])
		if i < 0 {
			n.initials += s[:1]
			n.children = append(n.children, &node{label: s, ends: true})
			return
		}
		child, shared := n.children[i], 1
		for shared < min(len(s), len(child.label)) && s[shared] == child.label[shared] {
			shared++
		}
		if shared < len(child.label) {
			n.children[i] = &node{label: s[:shared], initials: child.label[shared : shared+1], children: []*node{child}}
			child.label = child.label[shared:]
		}
		n, s = n.children[i], s[shared:]
	}
	n.ends = true
}

// next returns the first place at or after from where a pattern starts, and the length of the longest there.
// With a length of 0 there is none: at is the end or, unless the text is final, where more text could make one.
func (x *index) next(text string, from int, final bool) (at, length int) {
	if x.filter == nil {
		return len(text), 0
	}
	for at = from; at < len(text); at++ {
		if len(text)-at >= filterWidth {
			if word, bit := slot(text[at:]); x.filter[word]&bit == 0 {
				continue
			}
		}
		length, open := x.root.longest(text[at:])
		if open && !final {
			return at, 0
		}
		if length > 0 {
			return at, length
		}
	}
	return len(text), 0
}

// longest returns the length of the longest pattern that s starts with, and whether a longer one starts with s.
func (n *node) longest(s string) (length int, open bool) {
	for at := 0; at < len(s); {
		i := strings.IndexByte(n.initials, s[at])
		if i < 0 {
			return length, false
		}
		n = n.children[i]
		if !strings.HasPrefix(s[at:], n.label) {
			return length, strings.HasPrefix(n.label, s[at:])
		}
		at += len(n.label)
		if n.ends {
			length = at
		}
	}
	return length, len(n.children) > 0
}
