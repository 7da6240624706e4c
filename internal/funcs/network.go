package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

// The engines read 010 in an IPv4 address as ten; Go refuses it.
var leadingZeros = regexp.MustCompile(`(^|\.)0+(\d)`)

func network(prefix cty.Value) (*net.IPNet, error) {
	_, n, err := net.ParseCIDR(leadingZeros.ReplaceAllString(prefix.AsString(), "$1$2"))
	if err != nil {
		return nil, function.NewArgError(0, err)
	}
	return n, nil
}

var cidrHost = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	var host big.Int
	n, err := network(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	if err := gocty.FromCtyValue(args[1], &host); err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	ip, err := cidr.HostBig(n, &host)
	return cty.StringVal(ip.String()), err
}, param("prefix", cty.String), param("hostnum", cty.Number))

var cidrNetmask = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	n, err := network(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	if n.IP.To4() == nil {
		return cty.NilVal, errors.New("only IPv4 networks have a netmask")
	}
	return cty.StringVal(net.IP(n.Mask).String()), nil
}, param("prefix", cty.String))

var cidrSubnet = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	var (
		bits   uint8
		number big.Int
	)
	n, err := network(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	if err := gocty.FromCtyValue(args[1], &bits); err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	if err := gocty.FromCtyValue(args[2], &number); err != nil || number.Sign() < 0 {
		return cty.NilVal, function.NewArgErrorf(2, "must be a whole number, zero or more")
	}
	// The library's own range check overflows beyond 63 bits.
	prefix, size := n.Mask.Size()
	if prefix+int(bits) > size || number.BitLen() > int(bits) {
		return cty.NilVal, fmt.Errorf("a /%d extended by %d bits has no subnet number %s", prefix, bits, &number)
	}
	ip, err := cidr.HostBig(n, number.Lsh(&number, uint(size-prefix-int(bits))))
	subnet := net.IPNet{IP: ip, Mask: net.CIDRMask(prefix+int(bits), size)}
	return cty.StringVal(subnet.String()), err
}, param("prefix", cty.String), param("newbits", cty.Number), param("netnum", cty.Number))

var cidrContains = define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
	outer, err := netip.ParsePrefix(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	text := args[1].AsString()
	if ip, err := netip.ParseAddr(text); err == nil && !strings.Contains(text, "/") {
		text = fmt.Sprintf("%s/%d", text, ip.BitLen())
	}
	inner, err := netip.ParsePrefix(text)
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	if outer.Addr().Is4() != inner.Addr().Is4() {
		return cty.NilVal, errors.New("one is IPv4 and the other IPv6")
	}
	return cty.BoolVal(outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())), nil
}, param("containing_prefix", cty.String), param("contained_ip_or_prefix", cty.String))
