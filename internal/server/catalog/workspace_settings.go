package catalog

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
)

var workspaceName = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}$`)

const (
	maxTags        = 100
	maxLabelLength = 400 // bytes of a tag, an organization or a project
	maxDescription = 4000
)

// checkWorkspaces drops the descriptions that say nothing, and reports those that are invalid.
func (c *Connection) checkWorkspaces() (err error) {
	c.Workspaces = maps.Clone(c.Workspaces)
	maps.DeleteFunc(c.Workspaces, func(_ string, w run.Workspace) bool {
		return w.Name+w.Organization+w.Project+w.Description == "" && len(w.Tags) == 0
	})
	owners := map[string]string{} // deployments, by the name in lower case
	for _, deployment := range slices.Sorted(maps.Keys(c.Workspaces)) {
		w := c.Workspaces[deployment]
		switch other := owners[strings.ToLower(w.Name)]; {
		case !addr.ValidName(deployment):
			return diag.Errorf("Invalid workspace", "%q is not the name of a deployment. Describe each workspace under its deployment's name.", deployment)
		case !c.Runs(deployment):
			return diag.Errorf("The stack does not run the deployment "+deployment, "So that can have no workspace. Choose from: %s.", diag.Names(c.Only))
		case w.Name != "" && other != "":
			return diag.Errorf("Two workspaces are named "+w.Name, "They are those of %s and %s. Rename one.", other, deployment)
		}
		owners[strings.ToLower(w.Name)] = deployment
		err = errors.Join(err, checkWorkspace(w))
	}
	return err
}

func checkWorkspace(w run.Workspace) error {
	isLabel := func(text string) bool {
		return len(text) <= maxLabelLength && text == strings.TrimSpace(text) && !strings.ContainsFunc(text, unicode.IsControl)
	}
	switch {
	case w.Name != "" && !workspaceName.MatchString(w.Name):
		return diag.Errorf("Invalid workspace name", `%q cannot be part of a URL. Use up to 128 of a-z, A-Z, 0-9, "_", "-" and ".", and do not start with a dot.`, w.Name)
	case !isLabel(w.Organization) || !isLabel(w.Project):
		return diag.Errorf("Invalid organization or project", "Give one line of up to %d bytes.", maxLabelLength)
	case len(w.Description) > maxDescription:
		return diag.Errorf("The workspace's description is too long", "It may have up to %d bytes.", maxDescription)
	case len(w.Tags) > maxTags:
		return diag.Errorf("Too many tags", "A workspace may have up to %d.", maxTags)
	}
	for i, tag := range w.Tags {
		if tag == "" || tag[0] == '=' || strings.Contains(tag, ",") || !isLabel(tag) {
			return diag.Errorf("Invalid tag", "%q is not a tag. Write a name such as network, or a pair such as env=prd, of up to %d bytes and with no comma.", tag, maxLabelLength)
		}
		if slices.Contains(w.Tags[:i], tag) {
			return diag.Errorf("The tag "+tag+" is listed twice", "Remove one.")
		}
	}
	return nil
}

// workspaceWords describes the workspaces for Connection.String.
func (c Connection) workspaceWords() string {
	var all []string
	for _, deployment := range slices.Sorted(maps.Keys(c.Workspaces)) {
		w, words := c.Workspaces[deployment], "workspace of "+deployment
		if w.Name != "" {
			words += " named " + w.Name
		}
		if w.Organization != "" {
			words += " in organization " + w.Organization
		}
		if w.Project != "" {
			words += " in project " + w.Project
		}
		if len(w.Tags) > 0 {
			words += " tagged " + strings.Join(w.Tags, " ")
		}
		all = append(all, words)
	}
	return strings.Join(all, ", ")
}
