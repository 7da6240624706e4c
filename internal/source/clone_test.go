package source

import (
	"errors"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

const trunk = "refs/heads/trunk"

func upstream(t *testing.T) (string, Repo) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := committed(t, map[string]string{"a.tf": "one"})
	runGit(t, dir, "branch", "-M", "trunk")
	return dir, Repo{URL: dir, Dir: t.TempDir()}
}

func push(t *testing.T, dir string, files map[string]string, options ...string) string {
	t.Helper()
	runGit(t, lay(t, dir, files), "add", "-A")
	runGit(t, dir, append([]string{"commit", "-qm", "Change"}, options...)...)
	return runGit(t, dir, "rev-parse", "HEAD")
}

func contentOf(dir, name string) string {
	raw, _ := os.ReadFile(filepath.Join(dir, name))
	return string(raw)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}

func TestCheckURLAndBranch(t *testing.T) {
	for _, good := range []string{"https://example.com/a/b.git", "https://org@dev.azure.com/org/p/_git/r", "git@example.com:a/b.git", "ssh://git@example.com:2222/a", t.TempDir()} {
		must(t, CheckURL(good))
	}
	for _, bad := range []string{"", "ext::sh x", "-u", "a/b", "./a:b", "ssh://-x/a", "git@-x:a", "fd::3", "https://example.com/a?token=s3cret", "https://example.com/a\nb"} {
		wantError(t, CheckURL(bad), "Invalid repository URL")
	}
	for _, bad := range []string{"https://me:s3cret@example.com/a", "https://ghp_s3cret@example.com/a", "me:s3cret@example.com:a"} {
		wantError(t, CheckURL(bad), "holds a password")
	}
	for _, name := range []string{"main", "a/b.c", "é", "", "-a", "a..b", "a b", "a/", "a.lock", "a/.b", "a*", "a:b", "a.", "HEAD"} {
		if want := exec.Command("git", "check-ref-format", "--branch", name).Run() == nil; want != (CheckBranch(name) == nil) {
			t.Errorf("%q: git accepts it: %v", name, want)
		}
	}
}

func TestCheckoutRecovers(t *testing.T) {
	origin, repo := upstream(t)
	if branch, err := repo.DefaultBranch(t.Context()); branch != "trunk" {
		t.Fatal(branch, err)
	}
	var tree string
	check := func(want string) error {
		head, err := repo.Head(t.Context(), trunk)
		return errors.Join(err, repo.Checkout(t.Context(), trunk, func(dir, commit string) error {
			tree = dir
			if commit != head || contentOf(dir, "a.tf") != want || exists(filepath.Join(dir, "stray")) {
				t.Errorf("%s has %q, want %s with %q and nothing else", commit, contentOf(dir, "a.tf"), head, want)
			}
			return errors.Join(os.WriteFile(filepath.Join(dir, "stray"), nil, 0o600), os.Remove(filepath.Join(dir, "a.tf")))
		}))
	}
	var both errgroup.Group
	both.Go(func() error { return check("one") })
	both.Go(func() error { return check("one") })
	must(t, both.Wait())

	push(t, origin, map[string]string{"a.tf": "forced"}, "--amend")
	lay(t, tree, map[string]string{".git/index.lock": "", ".git/config.lock": "", ".git/kept": ""})
	must(t, check("forced"))
	wantError(t, repo.Checkout(t.Context(), "refs/heads/gone", nil), "has no branch gone")
	if !exists(filepath.Join(tree, ".git/kept")) {
		t.Error("the cache was thrown away")
	}
	lay(t, tree, map[string]string{".git/config": "[broken"})
	must(t, check("forced"))
}

func TestCheckoutMerge(t *testing.T) {
	origin, repo := upstream(t)
	runGit(t, origin, "checkout", "-qb", "topic")
	want := push(t, origin, map[string]string{"a.tf": "topic"}, "--author=Proposer <Proposer@example.com>")
	runGit(t, origin, "checkout", "-q", "trunk")
	for _, step := range []struct {
		file   string
		merged bool
	}{{"b.tf", true}, {"a.tf", false}} {
		push(t, origin, map[string]string{step.file: "trunk"})
		must(t, repo.CheckoutMerge(t.Context(), trunk, "refs/heads/topic", func(dir, head string, merged bool) error {
			commit := take(t, dir, Options{}).Snapshot.Commit
			if head != want || merged != step.merged || contentOf(dir, "a.tf") != "topic" || exists(filepath.Join(dir, "b.tf")) != merged ||
				commit.Author != "Proposer" || commit.Subject != "Change" || commit.Dirty {
				t.Errorf("after a change to %s: head %s, merged %v, %+v", step.file, head, merged, commit)
			}
			return nil
		}))
	}
}

// serveGit serves the repositories below root to the token s3cret.
func serveGit(t *testing.T, root string) string {
	t.Helper()
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != "s3cret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTokenIsOnlyForItsHost(t *testing.T) {
	origin, repo := upstream(t)
	site, other := serveGit(t, filepath.Dir(origin)), serveGit(t, filepath.Dir(origin))
	host, name := strings.TrimPrefix(site, "http://"), "/"+filepath.Base(origin)
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other+r.RequestURI, http.StatusFound)
	}))
	defer moved.Close()
	head := func(url string, creds ...Credential) error {
		repo.URL, repo.Credentials = url+name, creds
		_, err := repo.Head(t.Context(), trunk)
		return err
	}
	must(t, head(site, Credential{Host: host + name, Token: "s3cret"}, Credential{Host: host, Token: "wrong"}))
	wantError(t, head(other, Credential{Host: host, Token: "s3cret"}), "refused access")
	wantError(t, head(site, Credential{Host: host + name[:2], Token: "s3cret"}), "refused access")
	wantError(t, head(moved.URL, Credential{Host: strings.TrimPrefix(moved.URL, "http://"), Token: "s3cret"}), "refused access")
}

func TestSubmodulesAndFilters(t *testing.T) {
	origin, repo := upstream(t)
	filtered := map[string]string{"m.tf": "module", ".gitattributes": "*.tf filter=upper\n"}
	module := committed(t, filtered)
	site := serveGit(t, filepath.Dir(origin))
	repo.URL, repo.Credentials = site+"/"+filepath.Base(origin), []Credential{{Host: strings.TrimPrefix(site, "http://"), Token: "s3cret"}}
	runGit(t, origin, "submodule", "-q", "add", "../"+filepath.Base(module), "lib")
	push(t, origin, filtered)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(lay(t, t.TempDir(), map[string]string{"config": "[filter \"upper\"]\nsmudge = tr a-z A-Z\n"}), "config"))
	for range 2 {
		must(t, repo.Checkout(t.Context(), trunk, func(dir, _ string) error {
			if got := contentOf(dir, "m.tf") + contentOf(dir, "lib/m.tf") + contentOf(dir, "lib/stray"); got != "modulemodule" {
				t.Errorf("got %q", got)
			}
			if strings.Contains(contentOf(dir, ".git/config")+contentOf(dir, ".git/modules/lib/config"), "s3cret") {
				t.Error("the token is on disk")
			}
			return os.WriteFile(filepath.Join(dir, "lib/stray"), []byte("stray"), 0o600)
		}))
	}
	granted := repo.Credentials
	repo.Credentials = []Credential{{Host: granted[0].Host + "/" + filepath.Base(origin), Token: "s3cret"}}
	wantError(t, repo.Checkout(t.Context(), trunk, func(string, string) error { return nil }), "refused access") // though the cache had the submodule
	repo.Credentials = granted
	runGit(t, origin, "submodule", "-q", "add", module, "local")
	push(t, origin, nil)
	wantError(t, repo.Checkout(t.Context(), trunk, nil), "Local paths are never read")
}

func TestSSHKeyIsOnlyForItsHost(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip(err)
	}
	dir := filepath.Join(t.TempDir(), "it's here")
	env, err := GitEnv([]Credential{{Host: "a.invalid", SSHKey: "KEY\r\nONE", KnownHosts: "a.invalid x"}, {Host: "a.invalid/team", SSHKey: "TWO"}}, dir)
	must(t, err)
	// Both commands print their settings, and connect to nothing.
	ask := func(script string) string {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = slices.Concat(os.Environ(), env)
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	if got := ask(`git ls-remote --get-url git@a.invalid:team/x.git`); got != "git@terrace-key-1:team/x.git\n" {
		t.Errorf("got %s", got)
	}
	for host, want := range map[string]string{"a.invalid": "KEY\nONE\n", "terrace-key-1": "TWO\n", "b.invalid": ""} {
		_, rest, _ := strings.Cut(ask(`eval "$GIT_SSH_COMMAND -G `+host+`"`), "identityfile "+dir)
		if file, _, _ := strings.Cut(rest, "\n"); contentOf(dir, file) != want {
			t.Errorf("%s is offered %q first", host, file)
		}
	}
}
