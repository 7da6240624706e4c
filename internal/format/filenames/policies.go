package filenames

// The files that list the policies of one of HCP Terraform's policy sets.
const (
	PolicySet     = "policies.hcl"
	PolicySetJSON = "policies.json"
)
