package generate

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/generate/inventory"
	"github.com/terrace/terrace/internal/generate/jinja"
	"github.com/terrace/terrace/internal/generate/ufw"
)

var listKeys = []string{string(ufw.Ingress), string(ufw.Egress)}

// firewall is the groups under an inventory's firewall key.
type firewall []*group

// group is one ACL or security group. Its node's key is its name.
type group struct {
	node  *inventory.Node
	lists []ruleList // ingress, then egress
}

type ruleList struct {
	ufw.List
	given   bool           // the inventory has it, even if empty
	records []jinja.Record // by rule
}

// readFirewall parses the rules. The key holds named groups, or is itself the only group.
func readFirewall(root *inventory.Node, g config.Generate) (firewall, diag.List) {
	if g.Firewall == "" {
		return nil, nil
	}
	top := root.Get(g.Firewall)
	if top == nil {
		return nil, diag.List{diag.Errorf("The inventory has no such firewall key", "%q is not at the top of %s, which has: %s.%s",
			g.Firewall, g.Inventory, strings.Join(root.Keys(), ", "), diag.Suggest(g.Firewall, root.Keys())).At(g.Pos)}
	}
	nodes := top.Children
	if top.Kind != inventory.Object || slices.ContainsFunc(nodes, func(n *inventory.Node) bool { return n.Kind == inventory.List && slices.Contains(listKeys, n.Key) }) {
		nodes = []*inventory.Node{top}
	}
	var (
		wall  firewall
		diags diag.List
	)
	for _, node := range nodes {
		if node.Get(listKeys[0]) == nil && node.Get(listKeys[1]) == nil {
			diags = append(diags, diag.Errorf("Firewall group has no rules", "%q needs an ingress or an egress list, even if it is empty.", node.Key).At(node.Pos))
			continue
		}
		grp := &group{node: node}
		for _, key := range listKeys {
			list, found := readList(node, ufw.Direction(key))
			grp.lists, diags = append(grp.lists, list), append(diags, found...)
		}
		wall = append(wall, grp)
	}
	return wall, diags
}

func readList(parent *inventory.Node, direction ufw.Direction) (ruleList, diag.List) {
	node := parent.Get(string(direction))
	if node == nil {
		var diags diag.List
		for _, other := range parent.Children {
			if hint := diag.Suggest(other.Key, []string{string(direction)}); hint != "" && other.Kind == inventory.List && !slices.Contains(listKeys, other.Key) {
				diags = append(diags, diag.Warnf("List is not read as rules", "%q is neither ingress nor egress.%s", other.Key, hint).At(other.Pos))
			}
		}
		return ruleList{List: ufw.List{Direction: direction}}, diags
	}
	if node.Kind != inventory.List {
		return ruleList{}, diag.List{diag.Errorf("Invalid rule list", "%s must be a list of strings. Write [] for no rules.", direction).At(node.Pos)}
	}
	var lines []ufw.Line
	for _, entry := range node.Children {
		text, ok := entry.Value.(string)
		if !ok {
			return ruleList{}, diag.List{diag.Errorf("Invalid rule", `A rule is a string in quotes, such as "allow 22/tcp".`).At(entry.Pos)}
		}
		lines = append(lines, ufw.Line{Text: text, Pos: entry.Pos})
	}
	parsed, diags := ufw.ParseList(lines, direction)
	list := ruleList{List: parsed, given: true}
	for _, r := range parsed.Rules {
		list.records = append(list.records, record(r))
	}
	return list, diags
}

// ignored reports rules that a template wrote without reading a field that narrows them, so that they would match more
// traffic.
func (w firewall) ignored(template string) diag.List {
	var diags diag.List
	for _, grp := range w {
		for _, list := range grp.lists {
			for i, r := range list.Rules {
				if field := skipped(r, list.records[i]); field != "" {
					diags = append(diags, diag.Errorf("The template would widen a rule", "%s never reads the %q field of %q. Use that field in the template, or change the rule.",
						template, field, r.Text).At(r.Pos))
				}
			}
		}
	}
	return diags
}

// skipped names a field that narrows a rule and that the template did not read. A rule whose addresses were not read either
// was not written at all, and gives "".
func skipped(r ufw.Rule, rec jinja.Record) string {
	remote, local := "from", "to"
	if r.Direction == ufw.Egress {
		remote, local = local, remote
	}
	switch {
	case !rec.WasRead(remote, local, "cidr"):
		return ""
	case r.Action == ufw.Deny && !rec.WasRead("action"):
		return "action"
	case r.Remote().Bits() > 0 && !rec.WasRead(remote, "cidr"):
		return remote
	case r.Local().Bits() > 0 && !rec.WasRead(local):
		return local
	case r.ICMPType != ufw.AnyICMP && !rec.WasRead("icmp_type"):
		return "icmp_type"
	case r.ICMPCode != ufw.AnyICMP && !rec.WasRead("icmp_code"):
		return "icmp_code"
	case r.Proto != ufw.All && !rec.WasRead("proto", "proto_number"):
		return "proto"
	case !r.Proto.HasPorts(), r.Ports.First == r.Ports.Last && rec.WasRead("src_port", "dest_port"):
		return ""
	case r.Ports.First > ufw.AllPorts.First && !rec.WasRead("src_port"):
		return "src_port"
	case r.Ports.Last < ufw.AllPorts.Last && !rec.WasRead("dest_port"):
		return "dest_port"
	}
	return ""
}
