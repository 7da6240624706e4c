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
