package ufw

import (
	"fmt"
	"strings"
	"testing"
)

// spell writes a rule in full, in a form that Parse reads.
func spell(r Rule) string {
	text := fmt.Sprintf("%s from %s to %s", r.Action, r.From, r.To)
	switch {
	case !r.Proto.HasPorts() || r.Ports == AllPorts:
	case r.Ports.First == r.Ports.Last:
		text += fmt.Sprintf(" port %d", r.Ports.First)
	default:
		text += fmt.Sprintf(" port %d:%d", r.Ports.First, r.Ports.Last)
	}
	text += " proto " + r.Proto.String()
	if r.ICMPType != AnyICMP {
		text += fmt.Sprintf(" type %d", r.ICMPType)
	}
	if r.ICMPCode != AnyICMP {
		text += fmt.Sprintf(" code %d", r.ICMPCode)
	}
	return text
}

var accepted = map[string]string{
	"from 10.0.0.0/8 to any port 22 proto tcp":         "allow from 10.0.0.0/8 to 0.0.0.0/0 port 22 proto tcp",
	"deny in proto udp to any port 5:9 from 10.0.0.1":  "deny from 10.0.0.1/32 to 0.0.0.0/0 port 5:9 proto udp",
	"ufw allow 22/tcp comment 'port 23 from any'":      "allow from 0.0.0.0/0 to 0.0.0.0/0 port 22 proto tcp",
	"\tallow\u00a0ssh ":                                "allow from 0.0.0.0/0 to 0.0.0.0/0 port 22 proto tcp",
	"allow https":                                      "allow from 0.0.0.0/0 to 0.0.0.0/0 port 443 proto tcp",
	"deny domain/udp":                                  "deny from 0.0.0.0/0 to 0.0.0.0/0 port 53 proto udp",
	"from 2001:DB8::1 to any port ntp":                 "allow from 2001:db8::1/128 to ::/0 port 123 proto udp",
	"from 10.0.0.0/8":                                  "allow from 10.0.0.0/8 to 0.0.0.0/0 proto all",
	"from 10.0.0.0/8 proto tcp":                        "allow from 10.0.0.0/8 to 0.0.0.0/0 proto tcp",
	"from ::/0 proto icmp":                             "allow from ::/0 to ::/0 proto icmpv6",
	"from any proto icmp type 3 code 0":                "allow from 0.0.0.0/0 to 0.0.0.0/0 proto icmp type 3 code 0",
	`proto esp from 10.0.0.1 to 10.0.0.2 comment "it"`: "allow from 10.0.0.1/32 to 10.0.0.2/32 proto esp",
}

var refused = map[string]string{
	"":                                   `write "deleted"`,
	"allow":                              "It needs a port",
	"deleted # was ssh":                  "stands alone",
	"in allow ssh":                       "one action, at its start",
	"delted":                             `Did you mean "deleted"`,
	"allow 22":                           "means tcp and udp",
	"deny https":                         "means tcp and udp",
	"allow 80,443/tcp":                   "one rule for each",
	"allow 0/tcp":                        "not a port",
	"allow 65536/tcp":                    "not a port",
	"allow 9:5/tcp":                      "not a port",
	"allow 5-9/tcp":                      "1024:65535",
	"allow 22/":                          "not one of the protocols",
	"allow 22/tcp from 10.0.0.1":         "Only a comment",
	"allow ssh/udp":                      "is a tcp service",
	"allow out 22/tcp":                   "other list",
	"limit ssh":                          "cannot limit a rate",
	"reject 22/tcp":                      `Use "deny"`,
	"allow in on eth0 to any":            "no interfaces",
	"allow log 22/tcp":                   "flow logs",
	"allow to any app Samba":             "profiles",
	"route allow from any":               "not supported",
	"from 10.0.0.1 port 53 proto udp":    "source port",
	"port 53 proto udp to any":           "address before it",
	"to any port 22 proto gre":           "has no ports",
	"to any port 22 proto any":           "means tcp and udp",
	"to any port '' proto tcp":           "needs a value",
	"from 10.0.0.1 from 10.0.0.2":        "twice",
	"from 10.0.0.1/8":                    "Write 10.0.0.0/8",
	"from 010.0.0.1":                     "not an address",
	"from fe80::1%eth0":                  "not an address",
	"from 10.0.0.1 to ::1":               "mixes",
	"from 10.0.0.1 proto icmpv6":         "needs IPv6",
	"from any proto tcp type 8":          `need "proto icmp"`,
	"from any proto icmp code 1":         "ICMP type",
	"from any prot tcp":                  `Did you mean`,
	"from any comment two words":         "in quotes",
	"from any comment 'open":             "not closed",
	"from any comment '\x1b[2Jgone now'": "control character",
}

func TestParse(t *testing.T) {
	for text, want := range accepted {
		if r, err := Parse(text, Ingress); err != nil || spell(r) != want {
			t.Errorf("%q gives %q, %v; want %q", text, spell(r), err, want)
		}
	}
	for text, want := range refused {
		if _, err := Parse(text, Ingress); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want an error with %q", text, err, want)
		}
	}
}

func TestIDIsXXHash32(t *testing.T) {
	for text, want := range map[string]string{
		"":    "02cc5d05",
		"abc": "32d153ff",
		"allow \t from 1.1.1.1/32 to any port 22 proto tcp": "55a7259f",
	} {
		if got := idOf(collapse(text)); got != want {
			t.Errorf("%q has id %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, table := range []map[string]string{accepted, refused} {
		for text := range table {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse(text, Ingress)
		if err != nil {
			return
		}
		if again, err := Parse(spell(r), Ingress); err != nil || again.Match != r.Match || again.Action != r.Action {
			t.Fatalf("%q is read as %q, which gives %q, %v", text, spell(r), spell(again), err)
		}
		if spaced, err := Parse(strings.ReplaceAll(text, " ", " \t"), Ingress); err != nil || spaced != r {
			t.Fatalf("whitespace changes %q: %+v, %v", text, spaced, err)
		}
		if r.From != r.From.Masked() || r.To != r.To.Masked() || r.Ports.First > r.Ports.Last || r.Ports != (Range{}) && !r.Proto.HasPorts() {
			t.Fatalf("%q gives an unsound rule: %+v", text, r)
		}
		if strings.ContainsAny(r.Text, "\r\n") {
			t.Fatalf("%q could break out of a comment", r.Text)
		}
	})
}
