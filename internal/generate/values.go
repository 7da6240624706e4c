package generate

import (
	"slices"
	"strconv"

	"github.com/terrace/terrace/internal/generate/inventory"
	"github.com/terrace/terrace/internal/generate/jinja"
	"github.com/terrace/terrace/internal/generate/ufw"
)

// record is a rule as templates see it.
func record(r ufw.Rule) jinja.Record {
	return jinja.NewRecord(map[string]any{
		"id": r.ID, "number": r.Number, "action": string(r.Action), "direction": string(r.Direction),
		"proto": r.Proto.String(), "proto_number": int(r.Proto),
		"from": r.From.String(), "to": r.To.String(), "cidr": r.Remote().String(), "ipv6": r.IsIPv6(),
		"src_port": strconv.Itoa(r.Ports.First), "dest_port": strconv.Itoa(r.Ports.Last),
		"icmp_type": r.ICMPType, "icmp_code": r.ICMPCode, "comment": r.Comment, "text": r.Text,
	})
}

// values is the inventory as templates see it, with records in place of the rules' text.
func (w firewall) values(root *inventory.Node) map[string]any {
	groups := map[*inventory.Node]*group{}
	for _, grp := range w {
		groups[grp.node] = grp
	}
	values := map[string]any{}
	for _, child := range root.Children {
		values[child.Key] = convert(child, groups)
	}
	return values
}

func convert(n *inventory.Node, groups map[*inventory.Node]*group) any {
	if n.Kind == inventory.Scalar {
		return n.Value
	}
	children := make([]any, len(n.Children))
	for i, child := range n.Children {
		children[i] = convert(child, groups)
	}
	if n.Kind == inventory.List {
		return children
	}
	keys := n.Keys()
	if grp := groups[n]; grp != nil {
		for _, list := range grp.lists {
			if i := slices.Index(keys, string(list.Direction)); i >= 0 {
				children[i] = list.rules()
			} else {
				keys, children = append(keys, string(list.Direction)), append(children, list.rules())
			}
		}
	}
	return jinja.Mapping(keys, children)
}

func (l ruleList) rules() []any {
	rules := make([]any, len(l.records))
	for i, rec := range l.records {
		rules[i] = rec
	}
	return rules
}

// builtinValues gives the built-in templates the same shape whatever the inventory's keys are.
func (w firewall) builtinValues() map[string]any {
	var groups []any
	for _, grp := range w {
		var lists []any
		for _, list := range grp.lists {
			if list.given {
				lists = append(lists, map[string]any{"direction": string(list.Direction), "rules": list.rules()})
			}
		}
		groups = append(groups, map[string]any{"name": grp.node.Key, "settings": convert(grp.node, nil), "lists": lists})
	}
	return map[string]any{"groups": groups}
}
