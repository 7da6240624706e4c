package ufw

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/terrace/terrace/internal/diag"
)

// unsupported has the words of ufw that a cloud's rule cannot express, and what to do instead.
var unsupported = map[string]string{
	"limit":   `Cloud rules cannot limit a rate. Use "allow" if unlimited connections are acceptable.`,
	"reject":  `Cloud rules never answer the sender. Use "deny".`,
	"on":      "Cloud rules know no interfaces. Remove it and narrow the addresses.",
	"log":     "Remove it, and use the cloud's flow logs.",
	"log-all": "Remove it, and use the cloud's flow logs.",
	"app":     "Application profiles are files on a host. Give the port and protocol.",
	"route":   "Put the rule in the ingress or egress list without it.",
	"delete":  `Replace the rule that you want to remove with "deleted".`,
	"insert":  "A rule's place in the list is its order.",
	"prepend": "A rule's place in the list is its order.",
}

var (
	clauseWords = []string{"from", "to", "port", "proto", "type", "code", "comment"}
	leadWords   = []string{"allow", "deny", "deleted"}
)

func invalid(detail string, args ...any) error { return diag.Errorf("Invalid rule", detail, args...) }

func inexpressible(detail string, args ...any) error {
	return diag.Errorf("Rule cannot be expressed", detail, args...)
}

// Parse reads one rule of a list. Its error is a diag.Diagnostic without a place.
func Parse(text string, direction Direction) (Rule, error) {
	r := Rule{Action: Allow, Direction: direction, Text: collapse(text)}
	r.ID = idOf(r.Text)
	words, err := split(r.Text)
	if err != nil {
		return Rule{}, err
	}
	take := func(choices ...string) (word string) {
		if len(words) > 0 && slices.Contains(choices, words[0]) {
			word, words = words[0], words[1:]
		}
		return word
	}
	take("ufw")
	take("rule")
	if take("allow", "deny") == "deny" {
		r.Action = Deny
	}
	if way := take("in", "out"); way != "" && (way == "in") != (direction == Ingress) {
		return Rule{}, invalid("It says %q but is in the %s list. Move it to the other list.", way, direction)
	}
	c, err := readClauses(words)
	if err != nil {
		return Rule{}, err
	}
	r.Comment = c["comment"]
	if err := r.setAddresses(c); err != nil {
		return Rule{}, err
	}
	if err := r.setTraffic(c); err != nil {
		return Rule{}, err
	}
	return r, nil
}

// split cuts a rule into words. Quotes keep a comment together.
func split(text string) ([]string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return nil, invalid("It has a control character. Remove it.")
	}
	var words []string
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var word string
		if quote := text[:1]; quote == `"` || quote == "'" {
			var closed bool
			word, text, closed = strings.Cut(text[1:], quote)
			if !closed {
				return nil, invalid("A %s quote is not closed.", quote)
			}
		} else {
			word, text, _ = strings.Cut(text, " ")
		}
		words = append(words, word)
	}
	return words, nil
}

// clauses holds each keyword's value. The short form, such as 22/tcp, is spelled out in it.
type clauses map[string]string

func readClauses(words []string) (clauses, error) {
	c, side := clauses{}, ""
	if len(words) > 0 && isShortForm(words[0]) {
		port, proto, hasProto := strings.Cut(words[0], "/")
		words = words[1:]
		if len(words) > 0 && words[0] != "comment" && unsupported[words[0]] == "" {
			return nil, invalid(`Only a comment may follow a bare port. Write it in full: "from ADDRESS to any port PORT proto tcp".`)
		}
		c["to"], c["port"] = "any", port
		if hasProto {
			c["proto"] = proto
		}
	}
	for ; len(words) > 0; words = words[2:] {
		key := words[0]
		_, repeated := c[key]
		switch {
		case unsupported[key] != "":
			return nil, inexpressible("%q is not supported. %s", key, unsupported[key])
		case !slices.Contains(clauseWords, key):
			return nil, unexpected(key, c)
		case len(words) == 1 || words[1] == "" && key != "comment":
			return nil, invalid("%q needs a value after it.", key)
		case key == "port" && side == "from":
			return nil, inexpressible(`A port after "from" is a source port, which is not supported. For the destination's port, write "to any port %s".`, words[1])
		case key == "port" && side == "":
			return nil, invalid(`A port belongs to the address before it. Write "to any port %s".`, words[1])
		case repeated:
			return nil, invalid("%q appears twice. Write one rule for each.", key)
		case key == "from" || key == "to":
			side = key
		}
		c[key] = words[1]
	}
	if c["from"] == "" && c["to"] == "" {
		return nil, invalid(`It needs a port, "from" or "to", as in "from 10.0.0.0/8 to any port 22 proto tcp". To keep an empty slot, write "deleted".`)
	}
	return c, nil
}

func isShortForm(word string) bool {
	name, _, _ := strings.Cut(word, "/")
	_, isService := services[name]
	return isService || name != "" && strings.Trim(name, "0123456789:,-") == ""
}

func unexpected(word string, so clauses) error {
	if _, commented := so["comment"]; commented || strings.HasPrefix(word, "#") {
		return invalid("Unexpected %q. Put a comment in quotes: comment 'several words'.", word)
	}
	if word == Deleted {
		return invalid(`"deleted" stands alone. Put a note outside the quotes, as a comment of the inventory.`)
	}
	if slices.Contains(leadWords, word) {
		return invalid("%q is out of place. A rule has one action, at its start.", word)
	}
	known := slices.Concat(clauseWords, leadWords)
	if len(so) == 0 {
		return invalid(`%q is not a keyword, a port or a known service. A rule reads "allow 22/tcp" or "allow from ADDRESS to any port 22 proto tcp".%s`,
			word, diag.Suggest(strings.ToLower(word), slices.Concat(known, serviceNames())))
	}
	return invalid("Unexpected %q. Expected one of %s.%s", word, strings.Join(clauseWords, ", "), diag.Suggest(strings.ToLower(word), clauseWords))
}

func (r *Rule) setAddresses(c clauses) (err error) {
	r.From, err = parseAddress(c["from"])
	if err != nil {
		return err
	}
	r.To, err = parseAddress(c["to"])
	if err != nil {
		return err
	}
	r.noAddress = !r.From.IsValid() && !r.To.IsValid()
	everywhere := netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	if r.From.Addr().Is6() || r.To.Addr().Is6() || r.noAddress && c["proto"] == ICMPv6.String() {
		everywhere = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	if !r.From.IsValid() {
		r.From = everywhere
	}
	if !r.To.IsValid() {
		r.To = everywhere
	}
	if r.From.Addr().Is6() != r.To.Addr().Is6() {
		return invalid("It mixes IPv4 and IPv6. Write one rule for each.")
	}
	return nil
}

// parseAddress returns the zero Prefix for "any".
func parseAddress(text string) (netip.Prefix, error) {
	if text == "" || text == "any" {
		return netip.Prefix{}, nil
	}
	prefix, err := netip.ParsePrefix(text)
	if address, bad := netip.ParseAddr(text); bad == nil && address.Zone() == "" {
		prefix, err = netip.PrefixFrom(address, address.BitLen()), nil
	}
	switch {
	case err != nil || prefix.Addr().Is4In6():
		return prefix, invalid(`%q is not an address. Write "any", or a form such as 10.0.0.1, 10.0.0.0/8 or 2001:db8::/32.`, text)
	case prefix != prefix.Masked():
		return prefix, diag.Errorf("CIDR is not canonical", "%s has host bits set. Write %s for the network, or %s for the one host.", text, prefix.Masked(), prefix.Addr())
	}
	return prefix, nil
}
