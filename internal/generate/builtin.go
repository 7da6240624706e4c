package generate

import (
	_ "embed" // for the templates
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/generate/inventory"
	"github.com/terrace/terrace/internal/generate/jinja"
	"github.com/terrace/terrace/internal/generate/ufw"
	"github.com/terrace/terrace/internal/source"
)

var (
	//go:embed templates/aws-nacl.tf.j2
	awsTemplate string
	//go:embed templates/azure-nsg.tf.j2
	azureTemplate string
	//go:embed templates/gcp-firewall.tf.j2
	gcpTemplate string
)

func builtinTree() *source.Tree {
	return source.FromMap(".", map[string]string{"aws-nacl": awsTemplate, "azure-nsg": azureTemplate, "gcp-firewall": gcpTemplate})
}

// cloud is what a built-in template can express.
type cloud struct {
	name       *regexp.Regexp
	nameRule   string
	settings   map[string]setting
	lastNumber int
	refuse     func(ufw.Rule) string // why a rule cannot be expressed, or ""
}

// setting is a key of a group, beside its lists. Any of them may instead be one "${expression}".
type setting struct {
	kind    inventory.Kind
	needs   []string
	choices []string
}

var (
	blockName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	unmatched = setting{choices: []string{"deny", "cloud"}}
)

const blockNameRule = `up to 64 letters, digits, "_" and "-", starting with a letter`

var clouds = map[string]cloud{
	"aws-nacl": {
		name: blockName, nameRule: blockNameRule, lastNumber: 32766, refuse: refuseOnAWS,
		settings: map[string]setting{
			"vpc_id": {}, "subnet_ids": {kind: inventory.List, needs: []string{"vpc_id"}}, "tags": {kind: inventory.Object, needs: []string{"vpc_id"}},
		},
	},
	"azure-nsg": {
		name: blockName, nameRule: blockNameRule, lastNumber: 4095, refuse: refuseOnAzure, // 4096 closes the list
		settings: map[string]setting{
			"resource_group_name": {needs: []string{"location"}}, "location": {needs: []string{"resource_group_name"}},
			"name": {needs: []string{"location"}}, "tags": {kind: inventory.Object, needs: []string{"location"}}, "unmatched": unmatched,
		},
	},
	"gcp-firewall": {
		name: regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`), nameRule: `up to 40 small letters, digits and "-", starting with a letter`,
		lastNumber: 65533, refuse: refuseOnGCP, // 65534 closes the list
		settings: map[string]setting{
			"network": {}, "project": {}, "name": {}, "target_tags": {kind: inventory.List}, "unmatched": unmatched,
		},
	},
}

func refuseOnAWS(r ufw.Rule) string {
	if r.Local().Bits() > 0 {
		return fmt.Sprintf(`A network ACL matches only the remote address, and would ignore %s. Write "any" in its place.`, r.Local())
	}
	return ""
}

func refuseOnAzure(r ufw.Rule) string {
	const maxDescription = 140
	switch {
	case !slices.Contains([]ufw.Proto{ufw.All, ufw.TCP, ufw.UDP, ufw.ICMP, ufw.ESP, ufw.AH}, r.Proto):
		return fmt.Sprintf("Azure cannot match %s; it has tcp, udp, icmp over IPv4, esp and ah.", r.Proto)
	case r.ICMPType != ufw.AnyICMP:
		return `Azure cannot match an ICMP type. Remove "type" and "code" if the rule may cover all ICMP.`
	case len(r.Comment) > maxDescription:
		return fmt.Sprintf("Azure takes a comment of up to %d bytes. Shorten it.", maxDescription)
	}
	return ""
}

func refuseOnGCP(r ufw.Rule) string {
	if r.ICMPType != ufw.AnyICMP {
		return `Google Cloud cannot match an ICMP type. Remove "type" and "code" if the rule may cover all ICMP.`
	}
	return ""
}

func (c cloud) check(wall firewall) diag.List {
	var diags diag.List
	for _, grp := range wall {
		if !c.name.MatchString(grp.node.Key) {
			diags = append(diags, diag.Errorf("Invalid group name", "%q becomes part of resource names. Use %s.", grp.node.Key, c.nameRule).At(grp.node.Pos))
		}
		for _, node := range grp.node.Children {
			if why := c.refuseSetting(grp.node, node); why != "" {
				diags = append(diags, diag.Errorf("Invalid group setting", "%s", why).At(node.Pos))
			}
		}
		for _, list := range grp.lists {
			for _, r := range list.Rules {
				if r.Number > c.lastNumber {
					diags = append(diags, diag.Errorf("Too many rules", "This rule would get number %d, and the last is %d. Split the group.", r.Number, c.lastNumber).At(r.Pos))
					break
				}
				if why := c.refuse(r); why != "" {
					diags = append(diags, diag.Errorf("Rule cannot be expressed", "%s", why).At(r.Pos))
				}
			}
		}
	}
	return diags
}

func (c cloud) refuseSetting(parent, node *inventory.Node) string {
	s, known := c.settings[node.Key]
	text, _ := node.Value.(string)
	isExpression := strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}")
	switch {
	case slices.Contains(listKeys, node.Key):
		return ""
	case !known:
		keys := slices.Concat(listKeys, slices.Sorted(maps.Keys(c.settings)))
		return fmt.Sprintf("%q is not one of %s.%s", node.Key, strings.Join(keys, ", "), diag.Suggest(node.Key, keys))
	case s.choices != nil && !slices.Contains(s.choices, text):
		return fmt.Sprintf("%s must be one of %s.", node.Key, strings.Join(s.choices, ", "))
	case !isExpression && (node.Kind != s.kind || s.kind == inventory.Scalar && text == ""):
		shapes := map[inventory.Kind]string{inventory.Scalar: "a string", inventory.List: "a list", inventory.Object: "a mapping"}
		return fmt.Sprintf(`%s must be %s, or an expression such as "${var.%[1]s}".`, node.Key, shapes[s.kind])
	}
	for _, other := range s.needs {
		if parent.Get(other) == nil {
			return fmt.Sprintf("%s needs %s beside it.", node.Key, other)
		}
	}
	for _, leaf := range append([]*inventory.Node{node}, node.Children...) {
		if text, ok := leaf.Value.(string); ok {
			if _, err := jinja.Interpolate(text); err != nil {
				return err.Error() + "."
			}
		}
	}
	return ""
}

// awsQuota warns about a list that is longer than AWS allows by default.
func awsQuota(wall firewall) diag.List {
	const quota, raised = 20, 40
	var diags diag.List
	for _, grp := range wall {
		for _, list := range grp.lists {
			if len(list.Rules) > quota {
				diags = append(diags, diag.Warnf("More rules than the AWS quota", "%s has %d %s rules. A network ACL takes %d by default, and %d on request. Merge rules, or check the account's quota.",
					grp.node.Key, len(list.Rules), list.Direction, quota, raised).At(list.Rules[quota].Pos))
			}
		}
	}
	return diags
}
