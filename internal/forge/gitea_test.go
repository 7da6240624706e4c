package forge_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/testenv"
)

func TestRealGitea(t *testing.T) {
	testenv.Long(t)
	g, ctx := testenv.Gitea(t), t.Context()
	repo := g.CreateRepo("shop")
	dev := g.NewUser("dev", repo)
	config := forge.Config{Kind: forge.Gitea, Token: g.NewToken("write:repository", "write:issue", "read:user"), WebhookSecret: "secret"}
	deliveries := make(chan forge.Delivery, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		d, err := forge.Verify(config, r.Header, body)
		if _, forged := forge.Verify(config, r.Header, append(body, ' ')); err != nil || forged == nil || !forge.SameRepo(d.RepoURLs[0], g.CloneURL(repo)) {
			t.Errorf("%+v: %v; with a changed body: %v", d, err, forged)
		}
		deliveries <- d
	}))
	defer hook.Close()
	g.CreateWebhook(repo, hook.URL, config.WebhookSecret)

	dir, env := t.TempDir(), testenv.Env(t)
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=Tester", "-c", "user.email=tester@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args[0], err, out)
		}
		return strings.TrimSpace(string(out))
	}
	git("init", "-q")
	git("commit", "--allow-empty", "-m", "Start")
	git("commit", "--allow-empty", "-m", "Propose")
	git("push", dev.PushURL(repo), "HEAD~:refs/heads/main", "HEAD:refs/heads/a", "HEAD:refs/heads/b")
	head := git("rev-parse", "HEAD")
	number := dev.CreatePull(repo, "a", "main", "Add a bucket")
	dev.CreatePull(repo, "b", "main", "Add a queue")
	git("push", dev.PushURL(repo), "HEAD:refs/for/main/branchless")

	h, err := forge.Open(config, g.CloneURL(repo))
	must(t, err)
	pulls, err := h.Pulls(ctx, "main")
	must(t, err)
	if len(pulls) != 3 || !pulls[2].Fork {
		t.Fatalf("got %+v", pulls)
	}
	equal(t, pulls[0], forge.Pull{Number: number, URL: g.URL + "/" + repo + "/pulls/1", Base: "main", Head: head, Ref: "refs/pull/1/head", Open: true})
	credential, err := h.GitCredential(ctx)
	must(t, err)
	clone := gitremote.Repo{URL: g.CloneURL(repo), Dir: t.TempDir(), Credentials: []gitremote.Credential{credential}}
	must(t, clone.Checkout(ctx, pulls[0].Ref, func(_, commit string) error { equal(t, commit, head); return nil }))

	for range 2 {
		dev.Call(http.MethodPost, "/repos/"+repo+"/issues/1/comments", map[string]string{"body": marker}, nil)
	}
	post := func(body string) int64 {
		must(t, h.Comment(ctx, number, marker, body))
		all := g.Comments(repo, number)
		if len(all) != 3 || all[0].Body != marker || all[2].Body != marker+"\n"+body {
			t.Fatalf("got %+v", all)
		}
		return all[2].ID
	}
	id := post("one")
	equal(t, post("two"), id)
	g.Call(http.MethodDelete, fmt.Sprintf("/repos/%s/issues/comments/%d", repo, id), nil, nil)
	post("three")
	for _, state := range []forge.State{forge.Pending, forge.Success} {
		must(t, h.SetStatus(ctx, head, forge.Status{Context: "terrace/shop", State: state, Description: "1 to create", URL: hook.URL}))
	}
	equal(t, g.Statuses(repo, head), []testenv.GiteaStatus{{Context: "terrace/shop", Status: "success", Description: "1 to create", URL: hook.URL}})

	g.Merge(repo, number)
	if merged, err := h.Pull(ctx, number); err != nil || merged.Open {
		t.Errorf("%+v, %v", merged, err)
	}
	_, err = h.Pull(ctx, 99)
	wantError(t, err, "Not found")
	for wanted := map[string]bool{"push main 0": true, "pull_request main 1": true}; len(wanted) > 0; {
		select {
		case d := <-deliveries:
			delete(wanted, fmt.Sprint(d.Kind, " ", d.Branch, " ", d.Pull))
		case <-time.After(time.Minute):
			t.Fatalf("no delivery of %v", wanted)
		}
	}
}
