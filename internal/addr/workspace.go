package addr

import (
	"regexp"
	"strings"
)

var notInWorkspaceName = regexp.MustCompile(`[^\pL\pM\pN_.-]+`)

// WorkspaceName returns the name by which a cloud block knows a unit, unless an administrator has chosen another.
// Several says whether the deployment has more than one component.
func WorkspaceName(stack, deployment, component string, several bool) string {
	if deployment == "default" && Component(component) == Main && !several {
		return stack
	}
	return WorkspaceOfComponent(stack+"-"+deployment, Component(component), several)
}

// WorkspaceOfComponent adds a component to the name of its deployment's workspace, if there are several.
// The instance db["eu"] becomes db-eu, since the name goes into URLs.
func WorkspaceOfComponent(name string, c Component, several bool) string {
	if !several {
		return name
	}
	return name + "-" + strings.Trim(notInWorkspaceName.ReplaceAllString(string(c), "-"), "-")
}
