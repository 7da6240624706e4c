package ufw

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/diag"
)

func parseList(texts ...string) (List, diag.List) {
	var lines []Line
	for i, text := range texts {
		lines = append(lines, Line{text, diag.Pos{File: "rules", Line: i + 1}})
	}
	return ParseList(lines, Ingress)
}

func brief(diags diag.List) (out []string) {
	for _, d := range diags {
		out = append(out, fmt.Sprintf("%d %s %s", d.Line, d.Severity, d.Summary))
	}
	return out
}

func TestListErrors(t *testing.T) {
	for _, c := range []struct{ rules, want []string }{
		{[]string{"allow ssh", "deleted", "deleted", "from any to any port 22 proto tcp comment 'x'"}, []string{"4 error Duplicate rule"}},
		{[]string{"allow ssh", "deny ssh"}, []string{"2 warning Rule is shadowed"}},
		{[]string{"deny from 10.0.0.1", "allow from 10.0.0.0/8", "allow from ::/0"}, nil},
		{[]string{"deny ssh", "allow from ::/0"}, []string{"1 error Rule would deny IPv4 only"}},
		{[]string{"deny from 0.0.0.0/0 to any port ssh", "allow from ::/0"}, nil},
		{[]string{"allow from ::/0", "deny ssh"}, nil},
	} {
		if _, diags := parseList(c.rules...); !slices.Equal(brief(diags), c.want) {
			t.Errorf("%q gives %q, want %q", c.rules, brief(diags), c.want)
		}
	}
}

func TestCompare(t *testing.T) {
	before, _ := parseList("1/tcp", "deleted", "3/tcp", "4/tcp")
	for _, c := range []struct{ rules, want []string }{
		{[]string{"deleted", "deleted", "3/tcp", "4/tcp", "5/tcp"}, nil},
		{[]string{"1/tcp", "deleted", "3/tcp"}, nil},
		{[]string{"1/tcp", "3/tcp", "4/tcp"}, []string{"2 warning Rules are renumbered"}},
		{[]string{"9/tcp", "deleted", "3/tcp", "4/tcp"}, []string{"1 warning Rule number is reused"}},
		{[]string{"1/tcp", "2/tcp", "3/tcp", "4/tcp"}, []string{"2 warning Rule number is reused"}},
	} {
		after, _ := parseList(c.rules...)
		if got := brief(after.Compare(before.Slots)); !slices.Equal(got, c.want) {
			t.Errorf("%q gives %q, want %q", c.rules, got, c.want)
		}
	}
}

func covers(a, b Match) bool {
	return a.From.Bits() <= b.From.Bits() && a.From.Overlaps(b.From) && a.To.Bits() <= b.To.Bits() && a.To.Overlaps(b.To) &&
		(a.Proto == All || a.Proto == b.Proto && a.Ports.First <= b.Ports.First && a.Ports.Last >= b.Ports.Last &&
			(a.ICMPType == AnyICMP || a.ICMPType == b.ICMPType) && (a.ICMPCode == AnyICMP || a.ICMPCode == b.ICMPCode))
}

func TestCoverageAgreesWithComparingEveryPair(t *testing.T) {
	address := rapid.SampledFrom([]string{"any", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "192.0.2.0/24", "2001:db8::/32"})
	traffic := rapid.SampledFrom([]string{
		"", "proto tcp", "port 1 proto tcp", "port 22 proto tcp", "port 22 proto udp", "port 20:30 proto tcp", "port 22:65535 proto tcp",
		"port 65535 proto tcp", "proto icmp", "proto icmp type 0", "proto icmp type 255", "proto icmp type 255 code 255", "proto gre",
	})
	rapid.Check(t, func(t *rapid.T) {
		index := newCoverage()
		var earlier []Match
		for range 20 {
			r, err := Parse(fmt.Sprintf("from %s to %s %s", address.Draw(t, "from"), address.Draw(t, "to"), traffic.Draw(t, "traffic")), Ingress)
			if err != nil {
				continue
			}
			found := index.find(r.Match)
			if want := slices.ContainsFunc(earlier, func(m Match) bool { return covers(m, r.Match) }); want != (found != nil) || want && !covers(found.Match, r.Match) {
				t.Fatalf("%q: found %v, but shadowed is %t", r.Text, found, want)
			}
			index.add(&r)
			earlier = append(earlier, r.Match)
		}
	})
}
