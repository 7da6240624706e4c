// Package ufw reads firewall rules in the syntax of Ubuntu's ufw, and numbers and checks lists of them.
// A rule has one number, so it has one protocol, one port range and one address family.
package ufw

import (
	"fmt"
	"net/netip"
	"strings"
	"unicode"

	"github.com/OneOfOne/xxhash"

	"github.com/terrace/terrace/internal/diag"
)

// Direction is the way that a list's traffic flows, spelled as the list's key.
type Direction string

// The directions.
const (
	Ingress Direction = "ingress"
	Egress  Direction = "egress"
)

// Action is what a rule does with the traffic that it matches.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Deny  Action = "deny"
)

// Proto is an IP protocol number, or All.
type Proto int

// The protocols that a rule can name.
const (
	All    Proto = -1
	ICMP   Proto = 1
	IGMP   Proto = 2
	TCP    Proto = 6
	UDP    Proto = 17
	IPv6   Proto = 41
	GRE    Proto = 47
	ESP    Proto = 50
	AH     Proto = 51
	ICMPv6 Proto = 58
	VRRP   Proto = 112
)

var protoNames = map[Proto]string{
	All: "all", ICMP: "icmp", IGMP: "igmp", TCP: "tcp", UDP: "udp", IPv6: "ipv6", GRE: "gre", ESP: "esp", AH: "ah", ICMPv6: "icmpv6", VRRP: "vrrp",
}

func (p Proto) String() string { return protoNames[p] }

// HasPorts reports whether the protocol is tcp or udp.
func (p Proto) HasPorts() bool { return p == TCP || p == UDP }

// IsICMP reports whether the protocol has ICMP types and codes.
func (p Proto) IsICMP() bool { return p == ICMP || p == ICMPv6 }

// Range is a span of ports, both ends included.
type Range struct{ First, Last int }

// AllPorts is the range of a tcp or udp rule that names no port.
var AllPorts = Range{0, maxPort}

const (
	maxPort = 65535
	// AnyICMP stands for every ICMP type or code.
	AnyICMP = -1
)

// Match is the traffic that a rule is about. Equal traffic gives equal values.
type Match struct {
	From, To           netip.Prefix
	Proto              Proto
	Ports              Range // the destination's; zero unless tcp or udp
	ICMPType, ICMPCode int
}

// Rule is one parsed rule.
type Rule struct {
	Match
	Action    Action
	Direction Direction
	Comment   string
	Text      string // as written, with each run of whitespace as one space
	ID        string // the xxHash32 of Text

	// These two are set for a rule in a List.
	Number int
	Pos    diag.Pos

	noAddress bool // to ufw, such a rule is about IPv6 as well
}

// IsIPv6 reports the rule's address family.
func (m Match) IsIPv6() bool { return m.From.Addr().Is6() }

// Remote returns the addresses outside the protected network: the source for ingress, and the destination for egress.
func (r Rule) Remote() netip.Prefix {
	if r.Direction == Egress {
		return r.To
	}
	return r.From
}

// Local returns the addresses at the protected end of the traffic.
func (r Rule) Local() netip.Prefix {
	if r.Direction == Egress {
		return r.From
	}
	return r.To
}

// collapse does not trim, since that would change the ids of existing rules.
func collapse(text string) string {
	var out strings.Builder
	inSpace := false
	for _, c := range text {
		space := unicode.IsSpace(c)
		if !space {
			out.WriteRune(c)
		} else if !inSpace {
			out.WriteByte(' ')
		}
		inSpace = space
	}
	return out.String()
}

func idOf(collapsed string) string {
	return fmt.Sprintf("%08x", xxhash.Checksum32([]byte(collapsed)))
}
