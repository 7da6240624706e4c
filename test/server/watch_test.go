package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestAStackThatRunsAProgramRunsForEveryCommitUntilItHasWatch(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	const program = "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"true\" }\n}\n"
	first := repo.Commit("Add the stack", rig.Files{"web/main.tf": program, "web/terrace.hcl": settings("all"), "shared/a": "1", "other/a": "1"})
	connect(s, "web", repo, rig.Object{"path": "web"})
	s.Settle(s.RunOf("web", first).ID, "applied")
	runs := func(message string, files rig.Files) {
		s.Settle(s.RunOf("web", repo.Commit(message, files)).ID, "no_changes")
	}
	runs("Change any file", rig.Files{"other/a": "2"})
	runs("Say what it reads", rig.Files{"web/terrace.hcl": settings("all", `watch = ["../shared/**"]`)})

	repo.Commit("Change another file", rig.Files{"other/a": "3"})
	rig.Await(t, "the commit to be passed over", func() bool { return strings.Contains(s.Log(), "the commit does not touch the stack") })
	runs("Change a watched file", rig.Files{"shared/a": "2"})
}

func TestAStoredValueSaysWhichFilesStartARun(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	const code = "variable \"env\" { default = \"staging\" }\nresource \"terraform_data\" \"a\" { input = file(\"../shared/${var.env}.yaml\") }\n"
	first := repo.Commit("Add the stack", rig.Files{
		"web/main.tf": code, "web/terrace.hcl": settings("all"), "shared/staging.yaml": "1", "shared/production.yaml": "1", "shared/other.yaml": "1",
	})
	connect(s, "web", repo, rig.Object{"path": "web"})
	s.Settle(s.RunOf("web", first).ID, "applied")
	s.Call(http.MethodPut, "/stacks/web/secrets/env", rig.Object{"value": "production"}, nil)
	for _, text := range []string{"2", "3"} {
		s.Settle(s.RunOf("web", repo.Commit("Change the file", rig.Files{"shared/production.yaml": text})).ID, "applied")
	}
	repo.Commit("Change another file", rig.Files{"shared/other.yaml": "2"})
	rig.Await(t, "the commit to be passed over", func() bool { return strings.Contains(s.Log(), "the commit does not touch the stack") })
}
