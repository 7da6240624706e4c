package ufw

import (
	"net/netip"
	"slices"
)

// coverage finds a rule that matches all that another does, in a time that does not grow with the number of rules.
// Rules are grouped by addresses and protocol. Each group is a sparse Fenwick tree over the start of the port range,
// which keeps the rule that reaches furthest.
type coverage struct {
	lengths [][2]int // the pairs of prefix lengths in use
	groups  map[scope]map[int]*Rule
}

type scope struct {
	from, to netip.Prefix
	proto    Proto
}

func newCoverage() *coverage { return &coverage{groups: map[scope]map[int]*Rule{}} }

// span puts ports, and ICMP types with their codes, on one scale.
func (m Match) span() Range {
	switch {
	case m.Proto.HasPorts():
		return m.Ports
	case m.ICMPType == AnyICMP:
		return AllPorts
	case m.ICMPCode == AnyICMP:
		return Range{m.ICMPType << 8, m.ICMPType<<8 + 255}
	}
	return Range{m.ICMPType<<8 + m.ICMPCode, m.ICMPType<<8 + m.ICMPCode}
}

func (c *coverage) add(r *Rule) {
	key, span := scope{r.From, r.To, r.Proto}, r.span()
	if c.groups[key] == nil {
		c.groups[key] = map[int]*Rule{}
		if pair := [2]int{r.From.Bits(), r.To.Bits()}; !slices.Contains(c.lengths, pair) {
			c.lengths = append(c.lengths, pair)
		}
	}
	group := c.groups[key]
	for i := span.First + 1; i <= maxPort+1; i += i & -i {
		if group[i] == nil || group[i].span().Last < span.Last {
			group[i] = r
		}
	}
}

func (c *coverage) find(m Match) *Rule {
	span := m.span()
	for _, pair := range c.lengths {
		if pair[0] > m.From.Bits() || pair[1] > m.To.Bits() {
			continue
		}
		from, to := netip.PrefixFrom(m.From.Addr(), pair[0]).Masked(), netip.PrefixFrom(m.To.Addr(), pair[1]).Masked()
		for _, proto := range []Proto{All, m.Proto} {
			group := c.groups[scope{from, to, proto}]
			for i := span.First + 1; i > 0 && group != nil; i -= i & -i {
				if r := group[i]; r != nil && r.span().Last >= span.Last {
					return r
				}
			}
		}
	}
	return nil
}
