package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
)

const lfsAttributes = "*.zip filter=lfs diff=lfs merge=lfs -text\n"

func pointerTo(content string) pointer {
	return pointer{object: HashOf([]byte(content)), size: int64(len(content))}
}

func useLFS(t *testing.T) {
	t.Helper()
	bin := t.TempDir()
	must(t, os.Symlink(testenv.Tool(t, "git-lfs"), filepath.Join(bin, "git-lfs")))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// pushLFS commits pointers, and keeps their objects where git-lfs would.
func pushLFS(t *testing.T, dir string, contents map[string]string) {
	t.Helper()
	files := map[string]string{".gitattributes": lfsAttributes}
	for name, content := range contents {
		files[name], files[pointerTo(content).fileIn(".git/lfs")] = pointerTo(content).String(), content
	}
	push(t, dir, files)
}

// resolved returns what a stack finds in some files, if it may read all but those named unread.
func resolved(t *testing.T, l LFS, dir string, names ...string) (string, error) {
	t.Helper()
	tree := take(t, dir, Options{})
	snap, err := l.Resolve(t.Context(), dir, tree.Snapshot, tree.Blobs, func(p string) bool { return !strings.Contains(p, "unread") })
	if err != nil {
		return "", err
	}
	var found []string
	for _, name := range names {
		content, _ := NewTree(snap, tree.Blobs).ReadFile(name)
		found = append(found, string(content))
	}
	return strings.Join(found, "|"), nil
}

func TestParsePointer(t *testing.T) {
	good := pointerTo("x").String()
	for text, want := range map[string]bool{
		good: true, strings.ReplaceAll(good, "\n", "\r\n"): true, strings.TrimSpace(good): true,
		good + "and more\n": false, strings.Replace(good, "size 1", "size -1", 1): false, strings.Replace(good, "sha256:2d", "sha256:..", 1): false,
	} {
		if p, ok := parsePointer([]byte(text)); ok != want || ok && p != pointerTo("x") {
			t.Errorf("%q: %+v, %v", text, p, ok)
		}
	}
}

func TestAUsersPointersAreResolved(t *testing.T) {
	useLFS(t)
	origin, _ := upstream(t)
	fixture := pointerTo("a test's data").String()
	lay(t, origin, map[string]string{"fixture.txt": fixture, "unread.zip": pointerTo("never pushed").String(), ".lfsconfig": "[lfs]\nfetchexclude = *\n"})
	pushLFS(t, origin, map[string]string{"a.zip": "real"})
	dir := t.TempDir()
	runGit(t, dir, "clone", "-q", "--origin", "upstream", origin, ".")
	lay(t, dir, map[string]string{pointerTo("real").fileIn(".git/lfs"): "fake"})
	got, err := resolved(t, LFS{}, dir, "a.zip", "unread.zip", "fixture.txt")
	if err != nil || got != "real||"+fixture || contentOf(dir, "a.zip") != pointerTo("real").String() {
		t.Errorf("got %q, %v, and the working file has %q", got, err, contentOf(dir, "a.zip"))
	}

	lay(t, origin, map[string]string{pointerTo("good").fileIn(".git/lfs"): "evil"})
	lay(t, dir, map[string]string{"b.zip": pointerTo("good").String()})
	_, err = resolved(t, LFS{}, dir)
	wantError(t, err, "b.zip is only a pointer")
	must(t, os.RemoveAll(filepath.Join(dir, ".git")))
	_, err = resolved(t, LFS{}, dir)
	wantError(t, err, "in no git repository")
}

func TestAServerAsksOnlyTheOrigin(t *testing.T) {
	useLFS(t)
	gitea := testenv.Gitea(t)
	publish := func(name string, prepare func(dir string)) (url string) {
		dir, _ := upstream(t)
		prepare(dir)
		repo := gitea.CreateRepo(name)
		runGit(t, dir, "remote", "add", "gitea", gitea.PushURL(repo))
		runGit(t, dir, "-c", "lfs.url="+gitea.PushURL(repo)+"/info/lfs", "lfs", "push", "--all", "gitea")
		runGit(t, dir, "push", "-q", "--no-verify", "gitea", "trunk", "trunk:main")
		return gitea.CloneURL(repo)
	}
	var libDir string
	lib := publish("lib", func(dir string) {
		libDir = dir
		pushLFS(t, dir, map[string]string{"lib.zip": "of the submodule"})
	})
	url := publish("app", func(dir string) {
		runGit(t, dir, "submodule", "-q", "add", libDir, "lib")
		runGit(t, dir, "config", "--file", ".gitmodules", "submodule.lib.url", lib)
		lay(t, dir, map[string]string{".lfsconfig": "[lfs]\nurl = " + gitea.URL + "/nobody/elsewhere.git/info/lfs\n"})
		pushLFS(t, dir, map[string]string{"a.zip": "real"})
	})
	var credentials []Credential
	for _, address := range []string{url, lib} {
		credentials = append(credentials, Credential{Host: strings.TrimPrefix(address, "http://"), Token: gitea.Token})
	}
	repo := Repo{URL: url, Dir: t.TempDir(), Credentials: credentials}
	must(t, repo.Checkout(t.Context(), trunk, func(dir, _ string) error {
		_, err := resolved(t, LFS{Untrusted: true, Credentials: credentials[1:]}, dir)
		wantError(t, err, "a.zip is only a pointer")
		got, err := resolved(t, LFS{Untrusted: true, Credentials: credentials}, dir, "a.zip", "lib/lib.zip")
		if got != "real|of the submodule" {
			t.Errorf("got %q", got)
		}
		return err
	}))
}

func TestADownloadIsFilled(t *testing.T) {
	useLFS(t)
	origin, _ := upstream(t)
	lay(t, origin, map[string]string{"docs/lost.zip": pointerTo("never pushed").String()})
	pushLFS(t, origin, map[string]string{"module/a.zip": "real", "shared.zip": "also real"})
	for _, c := range []struct {
		lfs            LFS
		module, origin string
		fault          string
	}{
		{LFS{}, "module", "", ""},
		{LFS{Untrusted: true}, "module", origin, ""},
		{LFS{Untrusted: true}, "module", "another", "names no remote that Terrace may ask"},
		{LFS{}, ".", "", "module.m/docs/lost.zip is only a pointer"},
	} {
		dir := t.TempDir()
		runGit(t, dir, "clone", "-q", origin, ".")
		// The engine copies a package that is called twice, without its dot files.
		twin := lay(t, t.TempDir(), map[string]string{"a.zip": pointerTo("real").String()})
		c.lfs.AllowsOrigin = func(url string) bool { return url == c.origin }
		err := c.lfs.Fill(t.Context(), []Download{
			{Dir: twin, Name: "module.a", Modules: []string{twin}}, {Dir: dir, Name: "module.m", Modules: []string{filepath.Join(dir, c.module)}},
		})
		if c.fault != "" {
			wantError(t, err, c.fault)
		} else if got := contentOf(twin, "a.zip") + contentOf(dir, "module/a.zip") + "|" + contentOf(dir, "shared.zip") + "|" + contentOf(dir, "docs/lost.zip"); got != "realreal|also real|" {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestACheckoutIsLikeANewClone(t *testing.T) {
	origin, repo := upstream(t)
	must(t, os.Symlink("a.tf", filepath.Join(origin, "link")))
	must(t, os.WriteFile(filepath.Join(origin, "run.sh"), []byte("$Format:%H$ $Id$\n"), 0o755))
	for _, c := range []struct{ attributes, tag string }{{"*.sh export-subst\n", "v1"}, {"*.sh text eol=crlf ident\n", "v1/b"}, {"", "v2"}} {
		push(t, origin, map[string]string{".gitattributes": c.attributes})
		runGit(t, origin, append([]string{"tag", "-d"}, strings.Fields(runGit(t, origin, "tag"))...)...)
		runGit(t, origin, "tag", c.tag)
		fresh := t.TempDir()
		runGit(t, fresh, "clone", "-q", origin, ".")
		must(t, repo.Checkout(t.Context(), trunk, func(dir, _ string) error {
			if take(t, dir, Options{}).Snapshot.ID() != take(t, fresh, Options{}).Snapshot.ID() || runGit(t, dir, "tag") != c.tag {
				t.Errorf("with %q: run.sh has %q, and the tags are %q", c.attributes, contentOf(dir, "run.sh"), runGit(t, dir, "tag"))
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
