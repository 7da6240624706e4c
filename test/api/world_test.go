// Package api tests a server's API, and the command line against it, from outside.
package api

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

const (
	settings = "checkov {\n  enable = false\n}\napproval {\n  auto = \"no-destroy\"\n}\n"
	secret   = "s3cret-value-0123456789"
)

// module has a sensitive output, and one resource for each name.
func module(names ...string) string {
	text := `
variable "password" {
  default   = "the-default-password"
  sensitive = true
}
variable "size" { default = "small" }
output "size" { value = var.size }
output "password" {
  value     = var.password
  sensitive = true
}
`
	for _, name := range names {
		text += `resource "terraform_data" "` + name + `" { input = [var.size, var.password] }` + "\n"
	}
	return text
}

// shop is a repository whose folder infra has the deployments dev and prd.
func shop(t *testing.T) *rig.Repo {
	repo := rig.NewRepo(t)
	repo.Commit("Open the shop", rig.Files{
		"infra/main.tf":     module("a", "b"),
		"infra/terrace.hcl": settings + "deployment \"dev\" {}\ndeployment \"prd\" {\n  after = [\"dev\"]\n}\n",
	})
	return repo
}

// send makes a request to any path, with a body as it is and the content type that curl -d gives.
func send(t *testing.T, c *rig.Client, method, path, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL+path, strings.NewReader(body))
	rig.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return response.StatusCode, string(answer)
}

func parse[T any](t *testing.T, text string) (doc T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatalf("%v in: %s", err, text)
	}
	return doc
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
