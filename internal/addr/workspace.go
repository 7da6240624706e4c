package addr

import (
	"regexp"
	"strings"
)

var notInWorkspaceName = regexp.MustCompile(`[^\pL\pM\pN_.-]+`)

// ValidWorkspace reports whether a workspace could have a name.
func ValidWorkspace(name string) bool { return name != "" && !notInWorkspaceName.MatchString(name) }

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

// These say where the remote backend and the tfe provider go if no hostname is set.
const (
	HostedDefault = "app.terraform.io"
	// HostedVariable is the environment variable that names another host. Only the provider reads it.
	HostedVariable = "TFE_HOSTNAME"
)

// HasHostedToken reports whether an environment has a token that may be meant for HostedDefault.
func HasHostedToken(env map[string]string) bool {
	return env["TFE_TOKEN"]+env["TF_TOKEN_app_terraform_io"]+env["TF_TOKEN_"+HostedDefault] != ""
}

const workspaceScheme = "remote://"

// WorkspaceState returns the location of a workspace's state. It has no organization, since a server accepts any.
func WorkspaceState(host, name string) string {
	if !strings.HasPrefix(host, "$") { // a placeholder
		host = strings.TrimSuffix(strings.ToLower(host), ":443")
	}
	return workspaceScheme + host + "/" + name
}

// WorkspaceIn returns the name in a location from WorkspaceState. It reports false for any other location.
func WorkspaceIn(location string) (name string, _ bool) {
	rest, hosted := strings.CutPrefix(location, workspaceScheme)
	_, name, _ = strings.Cut(rest, "/")
	return name, hosted
}
