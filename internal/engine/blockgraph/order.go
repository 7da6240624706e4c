package blockgraph

import (
	"slices"
)

// Needs returns the resources and data sources that each of those depends on with no other in between, by their blocks.
func (g *Graph) Needs() map[string][]string {
	nearest, needs := map[*Node][]string{}, map[string][]string{}
	for _, n := range Above(g.Sorted...) {
		var blocks []string
		for _, need := range n.Needs {
			blocks = append(blocks, nearest[need]...)
		}
		nearest[n] = slices.Compact(slices.Sorted(slices.Values(blocks)))
		if n.Kind == ManagedKind || n.Kind == DataKind {
			needs[n.Address], nearest[n] = nearest[n], []string{n.Address}
		}
	}
	return needs
}

// lookUps are common data sources that are known to change nothing. Any other may run a program or write a file.
var lookUps = []string{
	"terraform_remote_state", "aws_caller_identity", "aws_region", "aws_partition", "aws_availability_zones", "aws_iam_policy_document",
	"aws_ami", "aws_vpc", "aws_subnet", "aws_subnets", "aws_route53_zone", "aws_ssm_parameter",
	"azurerm_client_config", "azurerm_subscription", "azurerm_resource_group", "google_client_config", "google_project", "google_iam_policy",
}

// Unprepared lists the resource blocks that can be read at any moment: nothing that they depend on does anything while planning.
func (g *Graph) Unprepared() (blocks []string) {
	prepared := map[*Node]bool{}
	for _, n := range Above(g.Sorted...) {
		acts := n.Kind == EphemeralKind || n.Kind == DataKind && !slices.Contains(lookUps, n.ResourceType())
		// The host reads through a provider only once the engine has configured it.
		prepared[n] = n.Kind != ProviderKind && (acts || slices.ContainsFunc(n.Needs, func(need *Node) bool { return prepared[need] }))
		if n.Kind == ManagedKind && !prepared[n] {
			blocks = append(blocks, n.Address)
		}
	}
	return blocks
}
