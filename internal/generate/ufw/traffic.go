package ufw

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// service is a well-known port. The table is built in because /etc/services differs between machines.
type service struct {
	port  int
	usual Proto // All if neither tcp nor udp can be assumed
	both  bool  // it is served over tcp and udp
}

var services = map[string]service{
	"ftp-data": {20, TCP, false}, "ftp": {21, TCP, false}, "ssh": {22, TCP, false}, "telnet": {23, TCP, false},
	"smtp": {25, TCP, false}, "domain": {53, All, true}, "dns": {53, All, true}, "bootps": {67, UDP, false},
	"bootpc": {68, UDP, false}, "tftp": {69, UDP, false}, "http": {80, TCP, false}, "www": {80, TCP, false},
	"kerberos": {88, All, true}, "pop3": {110, TCP, false}, "ntp": {123, UDP, false}, "imap": {143, TCP, false},
	"imap2": {143, TCP, false}, "snmp": {161, UDP, true}, "snmp-trap": {162, UDP, true}, "bgp": {179, TCP, false},
	"ldap": {389, TCP, true}, "https": {443, TCP, true}, "microsoft-ds": {445, TCP, false}, "smtps": {465, TCP, false},
	"submissions": {465, TCP, false}, "isakmp": {500, UDP, false}, "syslog": {514, UDP, false}, "submission": {587, TCP, false},
	"ldaps": {636, TCP, true}, "rsync": {873, TCP, false}, "ftps": {990, TCP, false}, "imaps": {993, TCP, false},
	"pop3s": {995, TCP, false}, "openvpn": {1194, All, true}, "ms-sql-s": {1433, TCP, false}, "nfs": {2049, TCP, true},
	"mysql": {3306, TCP, false}, "ms-wbt-server": {3389, TCP, true}, "rdp": {3389, TCP, true}, "ipsec-nat-t": {4500, UDP, false},
	"sip": {5060, All, true}, "postgresql": {5432, TCP, false}, "postgres": {5432, TCP, false}, "amqps": {5671, TCP, false},
	"amqp": {5672, TCP, false}, "redis": {6379, TCP, false}, "http-alt": {8080, TCP, false}, "git": {9418, TCP, false},
}

func serviceNames() []string { return slices.Collect(maps.Keys(services)) }

// setTraffic sets the protocol, and its ports or ICMP type.
func (r *Rule) setTraffic(c clauses) (err error) {
	r.Proto = All
	if name, given := c["proto"]; given {
		r.Proto, err = parseProto(name)
		if err != nil {
			return err
		}
	}
	switch {
	case r.Proto == ICMP && r.IsIPv6():
		r.Proto = ICMPv6
	case r.Proto == ICMPv6 && !r.IsIPv6():
		return invalid(`icmpv6 needs IPv6 addresses. For IPv4, write "proto icmp".`)
	case (r.Proto == IGMP || r.Proto == IPv6) && r.IsIPv6():
		return invalid("The protocol %s needs IPv4 addresses.", r.Proto)
	}
	if err := r.setICMP(c["type"], c["code"]); err != nil {
		return err
	}
	if port := c["port"]; port != "" {
		return r.setPorts(port)
	}
	if r.Proto.HasPorts() {
		r.Ports = AllPorts
	}
	return nil
}

func parseProto(name string) (Proto, error) {
	if name == "any" {
		return All, nil
	}
	for proto, known := range protoNames {
		if name == known {
			return proto, nil
		}
	}
	names := slices.Sorted(maps.Values(protoNames))
	return All, invalid("%q is not one of the protocols %s.%s", name, strings.Join(names, ", "), diag.Suggest(strings.ToLower(name), names))
}

func (r *Rule) setPorts(text string) error {
	if strings.Contains(text, ",") {
		return inexpressible("A list of ports needs a rule number for each. Write one rule for each of %s.", text)
	}
	if s, named := services[text]; named {
		r.Ports = Range{s.port, s.port}
		// Allowing only the usual protocol errs on the safe side; denying only that one does not.
		if r.Proto == All && (r.Action == Allow || !s.both) {
			r.Proto = s.usual
		}
		if r.Proto.HasPorts() && !s.both && r.Proto != s.usual {
			return invalid("%s is a %s service. Write the port as %d to use it with %s.", text, s.usual, s.port, r.Proto)
		}
	} else {
		low, high, isRange := strings.Cut(text, ":")
		if !isRange {
			high = low
		}
		first, ok1 := number(low, 1, maxPort)
		last, ok2 := number(high, 1, maxPort)
		if !ok1 || !ok2 || isRange && first >= last {
			return invalid("%q is not a port. Give a number from 1 to 65535, a rising range such as 1024:65535, or a known service.%s", text, diag.Suggest(text, serviceNames()))
		}
		r.Ports = Range{first, last}
	}
	switch {
	case r.Proto == All:
		return inexpressible(`Port %s without a protocol means tcp and udp, which need a rule number each. Name one, as in %[1]s/tcp or "proto tcp", or write two rules.`, text)
	case !r.Proto.HasPorts():
		return invalid("The protocol %s has no ports, so the port would be ignored. Remove it, or use tcp or udp.", r.Proto)
	}
	return nil
}

func (r *Rule) setICMP(kind, code string) error {
	r.ICMPType, r.ICMPCode = AnyICMP, AnyICMP
	if kind == "" && code == "" {
		return nil
	}
	if !r.Proto.IsICMP() {
		return invalid(`"type" and "code" need "proto icmp".`)
	}
	var ok bool
	r.ICMPType, ok = number(kind, 0, 255)
	if ok && code != "" {
		r.ICMPCode, ok = number(code, 0, 255)
	}
	if !ok {
		return invalid(`Give the ICMP type, and its code if any, as numbers from 0 to 255: "proto icmp type 3 code 4".`)
	}
	return nil
}

func number(text string, least, most int) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n), err == nil && int(n) >= least && int(n) <= most
}
