package stack

// DefaultWorkspace is the workspace that the engine uses unless another is selected.
const DefaultWorkspace = "default"
