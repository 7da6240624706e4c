package server

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// asksGit has a resource whose key is what git says and what is in an LFS file, so that a plan shows it.
const asksGit = `
data "external" "git" {
  program = ["sh", "-ec", "said=$(git describe --dirty && git rev-parse HEAD && git branch --show-current); echo {\\\"said\\\": \\\"$said\\\"}"]
}
resource "terraform_data" "image" {
  for_each = toset(["${data.external.git.result.said}, ${file("package.bin")}"])
  provisioner "local-exec" { command = "git rev-parse HEAD | grep -q \"$(cat ../.git/refs/heads/main)\"" }
}
`

func TestGitAndLFSOnAServer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	testenv.Providers(t, "external")
	testenv.Tool(t, "git-lfs")
	host, s, repo := testenv.Gitea(t), rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	name := host.CreateRepo("infra")
	// pointer keeps an object in the repository, and on the host if it is to be pushed.
	pointer := func(content string, pushed bool) string {
		id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		repo.Write(rig.Files{".git/lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id: content})
		if pushed {
			host.PutLFS(name, id, content)
		}
		return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content))
	}
	push := func(branch string) {
		repo.Git("push", "--quiet", "--tags", host.PushURL(name), "HEAD:refs/heads/"+branch)
	}
	planned := func(run, want string) {
		t.Helper()
		if _, text := s.Try(http.MethodGet, "/runs/"+run, nil); !strings.Contains(string(text), want) {
			t.Errorf("the run lacks %q:\n%s", want, text)
		}
	}
	first := repo.Commit("Add the stack", rig.Files{
		".gitattributes": "*.bin filter=lfs -text\n", "web/main.tf": asksGit, "web/terrace.hcl": settings("all"), "web/package.bin": pointer("one", true),
	})
	repo.Git("tag", "--message", "A release", "v1")
	push("main")
	s.Call(http.MethodPost, "/credentials", rig.Object{"host": strings.TrimPrefix(host.URL, "http://"), "kind": "gitea", "token": host.Token}, nil)
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "repo": host.CloneURL(name), "path": "web"}, nil)
	planned(s.Settle(s.RunOf("web", first).ID, "applied").ID, "v1 "+first+" main, one")

	// A pull request is planned as merged, and git describes its own commit.
	head := repo.Commit("Change the package", rig.Files{"web/package.bin": pointer("two", true)})
	push("change")
	repo.Git("reset", "--quiet", "--hard", first)
	repo.Commit("Go on", rig.Files{"README": "More."})
	push("main")
	host.CreatePull(name, "change", "main", "Change the package")
	planned(s.Settle(s.RunOf("web", head).ID, "planned").ID, "v1-1-g"+head[:7]+" "+head+", two")

	// An object that was never pushed stops the run.
	lost := repo.Commit("Forget to push", rig.Files{"web/package.bin": pointer("three", false)})
	push("main")
	planned(s.Settle(s.RunOf("web", lost).ID, "failed").ID, "package.bin is only a pointer")

	// An upload brings the person's own commit and objects, so it is planned although its base lacks one.
	repo.Git("checkout", "--quiet", "-b", "mine")
	repo.Write(rig.Files{"README": "Edited."})
	got := s.Terrace(repo.Dir+"/web", "", []string{"TERRACE_SERVER=" + s.URL, "TERRACE_TOKEN=" + rig.AdminToken, "TERRACE_STACK=web"}, "plan")
	if want := "v1-2-g" + lost[:7] + "-dirty " + lost + " mine, three"; !strings.Contains(got.Stdout, want) {
		t.Errorf("the upload's plan lacks %q: %+v", want, got)
	}
}
