package gitremote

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

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

const trunk = "refs/heads/trunk"

func upstream(t *testing.T) (string, Repo) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := gittest.NewRepo(t, map[string]string{"a.tf": "one"})
	gittest.Git(t, dir, "branch", "-M", "trunk")
	return dir, Repo{URL: dir, Dir: t.TempDir()}
}

func TestCheckURLAndBranch(t *testing.T) {
	for _, good := range []string{"https://example.com/a/b.git", "https://org@dev.azure.com/org/p/_git/r", "git@example.com:a/b.git", "ssh://git@example.com:2222/a", t.TempDir()} {
		gittest.Must(t, CheckURL(good))
	}
	for _, bad := range []string{"", "ext::sh x", "-u", "a/b", "./a:b", "ssh://-x/a", "git@-x:a", "fd::3", "https://example.com/a?token=s3cret", "https://example.com/a\nb"} {
		gittest.WantError(t, CheckURL(bad), "Invalid repository URL")
	}
	for _, bad := range []string{"https://me:s3cret@example.com/a", "https://ghp_s3cret@example.com/a", "me:s3cret@example.com:a"} {
		gittest.WantError(t, CheckURL(bad), "contains a password")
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
			if commit != head || gittest.Content(dir, "a.tf") != want || fspath.Exists(filepath.Join(dir, "stray")) {
				t.Errorf("%s has %q, want %s with %q and nothing else", commit, gittest.Content(dir, "a.tf"), head, want)
			}
			return errors.Join(os.WriteFile(filepath.Join(dir, "stray"), nil, 0o600), os.Remove(filepath.Join(dir, "a.tf")))
		}))
	}
	var both errgroup.Group
	both.Go(func() error { return check("one") })
	both.Go(func() error { return check("one") })
	gittest.Must(t, both.Wait())

	gittest.Commit(t, origin, map[string]string{"a.tf": "forced"}, "--amend")
	gittest.Write(t, tree, map[string]string{".git/index.lock": "", ".git/config.lock": "", ".git/kept": ""})
	gittest.Must(t, check("forced"))
	gittest.WantError(t, repo.Checkout(t.Context(), "refs/heads/gone", nil), "has no branch gone")
	if !fspath.Exists(filepath.Join(tree, ".git/kept")) {
		t.Error("the cache was thrown away")
	}
	gittest.Write(t, tree, map[string]string{".git/config": "[broken"})
	gittest.Must(t, check("forced"))
}

func TestCheckoutMerge(t *testing.T) {
	origin, repo := upstream(t)
	gittest.Git(t, origin, "checkout", "-qb", "topic")
	want := gittest.Commit(t, origin, map[string]string{"a.tf": "topic"}, "--author=Proposer <Proposer@example.com>")
	gittest.Git(t, origin, "checkout", "-q", "trunk")
	for _, step := range []struct {
		file   string
		merged bool
	}{{"b.tf", true}, {"a.tf", false}} {
		gittest.Commit(t, origin, map[string]string{step.file: "trunk"})
		gittest.Must(t, repo.CheckoutMerge(t.Context(), trunk, "refs/heads/topic", func(dir, head string, merged bool) error {
			commit := take(t, dir, source.Options{}).Snapshot.Commit
			if head != want || merged != step.merged || gittest.Content(dir, "a.tf") != "topic" || fspath.Exists(filepath.Join(dir, "b.tf")) != merged ||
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
	gittest.Must(t, err)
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
	gittest.Must(t, head(site, Credential{Host: host + name, Token: "s3cret"}, Credential{Host: host, Token: "wrong"}))
	gittest.WantError(t, head(other, Credential{Host: host, Token: "s3cret"}), "refused access")
	gittest.WantError(t, head(site, Credential{Host: host + name[:2], Token: "s3cret"}), "refused access")
	gittest.WantError(t, head(moved.URL, Credential{Host: strings.TrimPrefix(moved.URL, "http://"), Token: "s3cret"}), "refused access")
}

func TestSubmodulesAndFilters(t *testing.T) {
	origin, repo := upstream(t)
	filtered := map[string]string{"m.tf": "module", ".gitattributes": "*.tf filter=upper\n"}
	module := gittest.NewRepo(t, filtered)
	site := serveGit(t, filepath.Dir(origin))
	repo.URL, repo.Credentials = site+"/"+filepath.Base(origin), []Credential{{Host: strings.TrimPrefix(site, "http://"), Token: "s3cret"}}
	gittest.Git(t, origin, "submodule", "-q", "add", "../"+filepath.Base(module), "lib")
	gittest.Commit(t, origin, filtered)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(gittest.Write(t, t.TempDir(), map[string]string{"config": "[filter \"upper\"]\nsmudge = tr a-z A-Z\n"}), "config"))
	for range 2 {
		gittest.Must(t, repo.Checkout(t.Context(), trunk, func(dir, _ string) error {
			if got := gittest.Content(dir, "m.tf") + gittest.Content(dir, "lib/m.tf") + gittest.Content(dir, "lib/stray"); got != "modulemodule" {
				t.Errorf("got %q", got)
			}
			if strings.Contains(gittest.Content(dir, ".git/config")+gittest.Content(dir, ".git/modules/lib/config"), "s3cret") {
				t.Error("the token is on disk")
			}
			return os.WriteFile(filepath.Join(dir, "lib/stray"), []byte("stray"), 0o600)
		}))
	}
	granted := repo.Credentials
	repo.Credentials = []Credential{{Host: granted[0].Host + "/" + filepath.Base(origin), Token: "s3cret"}}
	gittest.WantError(t, repo.Checkout(t.Context(), trunk, func(string, string) error { return nil }), "refused access") // though the cache had the submodule
	repo.Credentials = granted
	gittest.Git(t, origin, "submodule", "-q", "add", module, "local")
	gittest.Commit(t, origin, nil)
	gittest.WantError(t, repo.Checkout(t.Context(), trunk, nil), "Local paths are never read")
}

func TestSSHKeyIsOnlyForItsHost(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip(err)
	}
	dir := filepath.Join(t.TempDir(), "it's here")
	env, err := Env([]Credential{{Host: "a.invalid", SSHKey: "KEY\r\nONE", KnownHosts: "a.invalid x"}, {Host: "a.invalid/team", SSHKey: "TWO"}}, dir)
	gittest.Must(t, err)
	// Both commands print their settings, and connect to nothing.
	ask := func(script string) string {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = slices.Concat(os.Environ(), env)
		out, err := cmd.Output()
		gittest.Must(t, err)
		return string(out)
	}
	if got := ask(`git ls-remote --get-url git@a.invalid:team/x.git`); got != "git@terrace-key-1:team/x.git\n" {
		t.Errorf("got %s", got)
	}
	for host, want := range map[string]string{"a.invalid": "KEY\nONE\n", "terrace-key-1": "TWO\n", "b.invalid": ""} {
		_, rest, _ := strings.Cut(ask(`eval "$GIT_SSH_COMMAND -G `+host+`"`), "identityfile "+dir)
		if file, _, _ := strings.Cut(rest, "\n"); gittest.Content(dir, file) != want {
			t.Errorf("%s is offered %q first", host, file)
		}
	}
}

func TestACheckoutIsLikeANewClone(t *testing.T) {
	origin, repo := upstream(t)
	gittest.Must(t, os.Symlink("a.tf", filepath.Join(origin, "link")))
	gittest.Must(t, os.WriteFile(filepath.Join(origin, "run.sh"), []byte("$Format:%H$ $Id$\n"), 0o755))
	for _, c := range []struct{ attributes, tag string }{{"*.sh export-subst\n", "v1"}, {"*.sh text eol=crlf ident\n", "v1/b"}, {"", "v2"}} {
		gittest.Commit(t, origin, map[string]string{".gitattributes": c.attributes})
		gittest.Git(t, origin, append([]string{"tag", "-d"}, strings.Fields(gittest.Git(t, origin, "tag"))...)...)
		gittest.Git(t, origin, "tag", c.tag)
		fresh := t.TempDir()
		gittest.Git(t, fresh, "clone", "-q", origin, ".")
		gittest.Must(t, repo.Checkout(t.Context(), trunk, func(dir, _ string) error {
			if take(t, dir, source.Options{}).Snapshot.ID() != take(t, fresh, source.Options{}).Snapshot.ID() || gittest.Git(t, dir, "tag") != c.tag {
				t.Errorf("with %q: run.sh has %q, and the tags are %q", c.attributes, gittest.Content(dir, "run.sh"), gittest.Git(t, dir, "tag"))
			}
			return nil
		}))
	}
}

func TestPublicURL(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:s3cret@example.com/a@b.git?token=s3cret": "https://example.com/a@b.git",
		"https://me:s3/cret@example.com/a.git":               "https://example.com/a.git",
		"ssh://git:s3cret@example.com:22/a.git":              "ssh://git@example.com:22/a.git",
		"git@example.com:a.git":                              "git@example.com:a.git",
		"file:///srv/a@b":                                    "file:///srv/a@b",
	} {
		if got := PublicURL(address); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

func take(t testing.TB, dir string, o source.Options) *source.Tree {
	t.Helper()
	blobs := &source.Memory{}
	snap, err := source.Take(t.Context(), dir, blobs, o)
	gittest.Must(t, err)
	return source.NewTree(snap, blobs)
}
