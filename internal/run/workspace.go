package run

// Workspace is how a server presents a deployment to what was written for HCP Terraform. Its JSON is stored, and is part of the API.
type Workspace struct {
	// Name stands in place of the one that addr.WorkspaceName gives.
	Name         string `json:"name,omitempty"`
	Organization string `json:"organization,omitempty"`
	Project      string `json:"project,omitempty"`
	Description  string `json:"description,omitempty"`
	// Tags are names, or pairs such as env=prd.
	Tags []string `json:"tags,omitempty"`
}
