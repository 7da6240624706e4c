package lfs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/git/lfspointer"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

const lfsAttributes = "*.zip filter=lfs diff=lfs merge=lfs -text\n"

func pointerTo(content string) lfspointer.Pointer {
	return lfspointer.Pointer{Object: string(source.HashOf([]byte(content))), Size: int64(len(content))}
}

func useLFS(t *testing.T) {
	t.Helper()
	bin := t.TempDir()
	gittest.Must(t, os.Symlink(testenv.Tool(t, "git-lfs"), filepath.Join(bin, "git-lfs")))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// pushLFS commits pointers, and keeps their objects where git-lfs would.
func pushLFS(t *testing.T, dir string, contents map[string]string) {
	t.Helper()
	files := map[string]string{".gitattributes": lfsAttributes}
	for name, content := range contents {
		files[name], files[pointerTo(content).FileIn(".git/lfs")] = pointerTo(content).String(), content
	}
	gittest.Commit(t, dir, files)
}

// resolved returns what a stack finds in some files, if it may read all but those named unread.
func resolved(t *testing.T, l Resolver, dir string, names ...string) (string, error) {
	t.Helper()
	tree := take(t, dir, source.Options{})
	snap, err := l.Resolve(t.Context(), dir, tree.Snapshot, tree.Blobs, func(p string) bool { return !strings.Contains(p, "unread") })
	if err != nil {
		return "", err
	}
	var found []string
	for _, name := range names {
		content, _ := source.NewTree(snap, tree.Blobs).ReadFile(name)
		found = append(found, string(content))
	}
	return strings.Join(found, "|"), nil
}

func TestAUsersPointersAreResolved(t *testing.T) {
	useLFS(t)
	origin := upstream(t)
	fixture := pointerTo("a test's data").String()
	gittest.Write(t, origin, map[string]string{"fixture.txt": fixture, "unread.zip": pointerTo("never pushed").String(), ".lfsconfig": "[lfs]\nfetchexclude = *\n"})
	pushLFS(t, origin, map[string]string{"a.zip": "real"})
	dir := t.TempDir()
	gittest.Git(t, dir, "clone", "-q", "--origin", "upstream", origin, ".")
	gittest.Write(t, dir, map[string]string{pointerTo("real").FileIn(".git/lfs"): "fake"})
	got, err := resolved(t, Resolver{}, dir, "a.zip", "unread.zip", "fixture.txt")
	if err != nil || got != "real||"+fixture || gittest.Content(dir, "a.zip") != pointerTo("real").String() {
		t.Errorf("got %q, %v, and the working file has %q", got, err, gittest.Content(dir, "a.zip"))
	}

	gittest.Write(t, origin, map[string]string{pointerTo("good").FileIn(".git/lfs"): "evil"})
	gittest.Write(t, dir, map[string]string{"b.zip": pointerTo("good").String()})
	_, err = resolved(t, Resolver{}, dir)
	gittest.WantError(t, err, "b.zip is only a pointer")
	gittest.Must(t, os.RemoveAll(filepath.Join(dir, ".git")))
	_, err = resolved(t, Resolver{}, dir)
	gittest.WantError(t, err, "not in a git repository")
}

func TestAServerAsksOnlyTheOrigin(t *testing.T) {
	useLFS(t)
	gitea := testenv.Gitea(t)
	publish := func(name string, prepare func(dir string)) (url string) {
		dir := upstream(t)
		prepare(dir)
		repo := gitea.CreateRepo(name)
		gittest.Git(t, dir, "remote", "add", "gitea", gitea.PushURL(repo))
		gittest.Git(t, dir, "-c", "lfs.url="+gitea.PushURL(repo)+"/info/lfs", "lfs", "push", "--all", "gitea")
		gittest.Git(t, dir, "push", "-q", "--no-verify", "gitea", "trunk", "trunk:main")
		return gitea.CloneURL(repo)
	}
	var libDir string
	lib := publish("lib", func(dir string) {
		libDir = dir
		pushLFS(t, dir, map[string]string{"lib.zip": "of the submodule"})
	})
	url := publish("app", func(dir string) {
		gittest.Git(t, dir, "submodule", "-q", "add", libDir, "lib")
		gittest.Git(t, dir, "config", "--file", ".gitmodules", "submodule.lib.url", lib)
		gittest.Write(t, dir, map[string]string{".lfsconfig": "[lfs]\nurl = " + gitea.URL + "/nobody/elsewhere.git/info/lfs\n"})
		pushLFS(t, dir, map[string]string{"a.zip": "real"})
	})
	var credentials []gitremote.Credential
	for _, address := range []string{url, lib} {
		credentials = append(credentials, gitremote.Credential{Host: strings.TrimPrefix(address, "http://"), Token: gitea.Token})
	}
	repo := gitremote.Repo{URL: url, Dir: t.TempDir(), Credentials: credentials}
	gittest.Must(t, repo.Checkout(t.Context(), trunk, func(dir, _ string) error {
		_, err := resolved(t, Resolver{Untrusted: true, Credentials: credentials[1:]}, dir)
		gittest.WantError(t, err, "a.zip is only a pointer")
		got, err := resolved(t, Resolver{Untrusted: true, Credentials: credentials}, dir, "a.zip", "lib/lib.zip")
		if got != "real|of the submodule" {
			t.Errorf("got %q", got)
		}
		return err
	}))
}

func TestADownloadIsFilled(t *testing.T) {
	useLFS(t)
	origin := upstream(t)
	gittest.Write(t, origin, map[string]string{"docs/lost.zip": pointerTo("never pushed").String()})
	pushLFS(t, origin, map[string]string{"module/a.zip": "real", "shared.zip": "also real"})
	for _, c := range []struct {
		lfs            Resolver
		module, origin string
		wantError      string
	}{
		{Resolver{}, "module", "", ""},
		{Resolver{Untrusted: true}, "module", origin, ""},
		{Resolver{Untrusted: true}, "module", "another", "has no remote that Terrace is allowed to fetch from"},
		{Resolver{}, ".", "", "module.m/docs/lost.zip is only a pointer"},
	} {
		dir := t.TempDir()
		gittest.Git(t, dir, "clone", "-q", origin, ".")
		// The engine copies a package that is called twice, without its dot files.
		twin := gittest.Write(t, t.TempDir(), map[string]string{"a.zip": pointerTo("real").String()})
		c.lfs.AllowsOrigin = func(url string) bool { return url == c.origin }
		err := c.lfs.Fill(t.Context(), []Download{
			{Dir: twin, Name: "module.a", Modules: []string{twin}}, {Dir: dir, Name: "module.m", Modules: []string{filepath.Join(dir, c.module)}},
		})
		if c.wantError != "" {
			gittest.WantError(t, err, c.wantError)
		} else if got := gittest.Content(twin, "a.zip") + gittest.Content(dir, "module/a.zip") + "|" + gittest.Content(dir, "shared.zip") + "|" + gittest.Content(dir, "docs/lost.zip"); got != "realreal|also real|" {
			t.Errorf("%+v: got %q, %v", c, got, err)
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

const trunk = "refs/heads/trunk"

func upstream(t *testing.T) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := gittest.NewRepo(t, map[string]string{"a.tf": "one"})
	gittest.Git(t, dir, "branch", "-M", "trunk")
	return dir
}
