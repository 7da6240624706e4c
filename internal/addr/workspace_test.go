package addr

import "testing"

func TestWorkspaceNames(t *testing.T) {
	for want, got := range map[string]string{
		"web":             WorkspaceName("web", "default", "main", false),
		"web-prd":         WorkspaceName("web", "prd", "main", false),
		"web-default":     WorkspaceName("web", "default", "db", false),
		"web-prd-db":      WorkspaceName("web", "prd", "db", true),
		"web-prd-db-eu-1": WorkspaceName("web", "prd", `db["eu/1"]`, true),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
