package run

// Import says where a deployment was imported from, and what it had there. Until its first apply, no run of it starts
// without all of that, so that nothing is planned from default values or an old state. Its JSON is stored, and is part of the API.
type Import struct {
	// From identifies the workspace, as HOST/ORGANIZATION/ID.
	From string `json:"from"`
	// State is the ID of the workspace's current state version, if it has one.
	State string `json:"state,omitempty"`
	// Values are the variables that were set.
	Values []ImportedValue `json:"values,omitempty"`
	// Skipped names the variables that an administrator has chosen to do without.
	Skipped []string `json:"skipped,omitempty"`
}

// ImportedValue names a variable that a workspace had. It never holds the value.
type ImportedValue struct {
	Name string `json:"name"`
	Env  bool   `json:"env,omitempty"`
	// Secret means that the value belongs in the secret store, and not in a committed file.
	Secret bool `json:"secret,omitempty"`
	// Varset is the variable set that should hold the secret. Without one, the deployment should.
	Varset string `json:"varset,omitempty"`
}

// Expected is what an imported deployment's workspace has now. It may hold credentials, so it is never stored.
type Expected struct {
	// Inputs are Terraform variables, each as a constant in HCL. Env are environment variables.
	Inputs map[string]string `json:"inputs,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// Ignored names the variables that may have any value, or none.
	Ignored []string `json:"ignored,omitempty"`
	// VarFiles are the repository's own variable files that it must read. Their values win over Inputs.
	VarFiles  []string `json:"var_files,omitempty"`
	Workspace string   `json:"workspace"`
	After     []string `json:"after,omitempty"`
	// Auto has the values that approval.auto may have.
	Auto []string `json:"auto"`
	// Version is Terraform's version constraint; "" allows any.
	Version string `json:"version,omitempty"`
}

// Unexpected is the summary of the error for a deployment that is not as Expected.
const Unexpected = "The deployment differs from its workspace"
