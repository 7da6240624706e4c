package releases

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/git/lfspointer"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

const address = "acme/vpc/aws"

type files = map[string]string

// fixture is a shelf with one module, on a clock that moves only when it is told to.
type fixture struct {
	*Shelf
	t       *testing.T
	elapsed atomic.Int64
}

func publish(t *testing.T, origin catalog.ModuleOrigin) *fixture {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	gittest.Must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	gittest.Must(t, origin.Check())
	gittest.Must(t, catalog.Modules.Put(st.Server(), address, catalog.Module{Address: address, ModuleOrigin: origin}))
	f := &fixture{Shelf: New(st, catalog.New(st), t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), nil))), t: t}
	f.now = func() time.Time { return time.Unix(1e9, f.elapsed.Load()) }
	return f
}

// versions lists them as the git host has them now, each with its note.
func (f *fixture) versions() string {
	f.t.Helper()
	f.elapsed.Add(int64(freshFor))
	m, err := catalog.PublishedModule(f.store, address)
	gittest.Must(f.t, err)
	<-f.list(f.t.Context(), m).done // a busy machine may outlast Patience
	return f.cachedVersions()
}

func (f *fixture) cachedVersions() string {
	f.t.Helper()
	_, versions, err := f.Versions(f.t.Context(), address)
	gittest.Must(f.t, err)
	var texts []string
	for _, v := range versions {
		texts = append(texts, strings.TrimSpace(v.Version+" "+v.Note()))
	}
	return strings.Join(texts, ", ")
}

func (f *fixture) want(versions string) {
	f.t.Helper()
	if got := f.versions(); got != versions {
		f.t.Errorf("got the versions %q, want %q", got, versions)
	}
}

func (f *fixture) refuses(version, why string) {
	f.t.Helper()
	_, err := f.Pin(f.t.Context(), address, version)
	gittest.WantError(f.t, err, why)
}

// download returns a version's files. The name of a program ends with a star.
func (f *fixture) download(version string) files {
	f.t.Helper()
	pin, err := f.Pin(f.t.Context(), address, version)
	gittest.Must(f.t, err)
	content, err := f.store.Blob(pin.Archive)
	gittest.Must(f.t, err)
	zipped, err := gzip.NewReader(bytes.NewReader(content))
	gittest.Must(f.t, err)
	found := files{}
	for archive := tar.NewReader(zipped); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		gittest.Must(f.t, err)
		text, err := io.ReadAll(archive)
		gittest.Must(f.t, err)
		found[h.Name+strings.Repeat("*", int(h.Mode&1))] = string(text)
	}
}

func tagged(t *testing.T, repo, tag string, content files) {
	t.Helper()
	gittest.Commit(t, repo, content, "--allow-empty")
	gittest.Git(t, repo, "tag", "--force", tag)
}

func TestWhichTagsAreVersions(t *testing.T) {
	for tag, want := range map[string]string{
		"vpc/v1.2.3": "1.2.3", "vpc/1.2.3": "1.2.3", "vpc/v1.2.3-rc.1": "1.2.3-rc.1", "vpc/v1.2.3+build.5": "1.2.3",
		"v1.2.3": "", "vpc/v1": "", "vpc/v1.2": "", "vpc/vv1.2.3": "", "vpc/v1.02.3": "", "vpc/v1.2.3.4": "", "vpc/latest": "", "vpc/old/v1.2.3": "",
	} {
		if got := versionOf(tag, "vpc/"); got != want {
			t.Errorf("%s names %q, want %q", tag, got, want)
		}
	}
	m := catalog.Module{Tags: map[string]string{"v1.9.0": "a", "v1.10.0": "a", "v1.11.0": "a", "v2.0.0-rc.1": "a"}}
	if got := Latest(Of(m, map[string]catalog.Pin{"1.11.0": {Withdrawn: true}})); got != "1.10.0" {
		t.Errorf("the latest is %s", got)
	}
}

func TestAServedVersionNeverChanges(t *testing.T) {
	t.Parallel()
	repo := gittest.NewRepo(t, files{"main.tf": "# first"})
	gittest.Git(t, repo, "tag", "-a", "-m", "A release", "v1.0.0")
	gittest.Git(t, repo, "tag", "1.0.0")
	f := publish(t, catalog.ModuleOrigin{Repo: repo})
	f.want("1.0.0")
	served := func(version, want string) {
		t.Helper()
		if got := f.download(version)["main.tf"]; got != want {
			t.Errorf("%s gives %q, want %q", version, got, want)
		}
	}
	served("1.0.0", "# first")

	tagged(t, repo, "v1.1.0", files{"main.tf": `variable "looked" {}`})
	if got := f.cachedVersions(); got != "1.0.0" {
		t.Errorf("the git host was asked again at once, and gave %s", got)
	}
	f.want("1.1.0, 1.0.0")
	m, versions, err := f.Versions(t.Context(), address)
	gittest.Must(t, err)
	described, err := f.Describe(t.Context(), m, versions[0])
	if err != nil || len(described["."].Inputs) != 1 {
		t.Fatalf("got %+v, %v", described, err)
	}
	tagged(t, repo, "v1.1.0", files{"main.tf": "# corrected"})
	served("1.1.0", "# corrected") // looking at it has not pinned it

	tagged(t, repo, "v1.1.0", files{"main.tf": "# moved"})
	gittest.Git(t, repo, "tag", "1.2.0")
	tagged(t, repo, "v1.2.0", files{"main.tf": "# other"})
	gittest.Git(t, repo, "tag", "v1.3.0")
	gittest.Git(t, repo, "tag", "--delete", "v1.0.0", "1.0.0")
	const all = "1.3.0, 1.2.0 its tags name different commits, 1.1.0 the tag has moved, 1.0.0 the tag is gone"
	f.want(all)
	f.refuses("1.2.0", "1.2.0 and v1.2.0 name different commits")
	f.refuses("9.0.0", "No such module version")

	gittest.Must(t, errors.Join(os.RemoveAll(repo), os.RemoveAll(f.cache)))
	_, err = f.store.Prune(t.Context(), store.Retention{Reclaim: true})
	gittest.Must(t, err)
	f.want(all)
	served("1.0.0", "# first")
	served("1.1.0", "# corrected")
	f.refuses("1.3.0", "Git cannot read the repository")
	m, versions, err = f.Versions(t.Context(), address)
	gittest.Must(t, err)
	if _, err := f.Describe(t.Context(), m, versions[3]); err != nil || len(m.Problem) == 0 {
		t.Errorf("got %v, and the problem %v", err, m.Problem)
	}
}

func TestAFolderTakesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	want := files{
		"modules/vpc/main.tf": `
variable "file" { default = "" }
variable "name" {}
module "labels" { source = "../labels" }
locals {
  policy = file("${path.module}/../../shared/policy.json")
  pages  = fileset("${path.module}/../../pages", "*.html")
  given  = file(var.file)
  named  = file("${path.module}/${var.name}")
  joined = join("/", ["..", var.name])
}
resource "terraform_data" "run" {
  provisioner "local-exec" { command = "${path.module}/run.sh ${path.module}/../../scripts/helper.py" }
}`,
		"modules/vpc/.hidden":              "kept",
		"modules/vpc/run.sh":               "#!/bin/sh",
		"modules/vpc/modules/part/main.tf": `module "deep" { source = "../../../deep" }`,
		"modules/labels/main.tf":           `module "next" { source = "../next" }`,
		"modules/labels/files/note.txt":    "a note",
		"modules/next/main.tf":             "# next",
		"modules/deep/main.tf":             "# deep",
		"pages/index.html":                 "a page",
		"scripts/helper.py":                "# helps",
		"shared/policy.json":               "{}",
	}
	repo := gittest.NewRepo(t, want)
	gittest.Git(t, repo, "tag", "vpc-0.9.0")
	gittest.Must(t, os.Chmod(filepath.Join(repo, "modules/vpc/run.sh"), 0o755))
	outside := gittest.Write(t, t.TempDir(), files{"file": "of the machine"})
	for name, target := range map[string]string{
		"versions.tf": "../../shared/versions.tf", "templates": "../../shared/templates", "modules/part/up": "../..", "top": "../..",
		"machine": filepath.Join(outside, "file"), "git": "../../.git/config", "broken": "absent",
	} {
		gittest.Must(t, os.Symlink(target, filepath.Join(repo, "modules/vpc", name)))
	}
	tagged(t, repo, "vpc-1.0.0", files{
		"shared/versions.tf": "# shared", "shared/templates/a.tpl": "a template",
		"shared/private.json": "private", "terrace.hcl": "# private", "envs/prod/main.tf": "# private", "modules/other/main.tf": "# private",
	})
	want["modules/vpc/versions.tf"], want["modules/vpc/templates/a.tpl"], want["modules/vpc/run.sh*"] = "# shared", "a template", "#!/bin/sh"
	delete(want, "modules/vpc/run.sh")

	origin := catalog.ModuleOrigin{Repo: repo, Path: "modules/vpc", TagPrefix: "vpc-"}
	f := publish(t, origin)
	f.want("1.0.0, 0.9.0")
	if diff := cmp.Diff(want, f.download("1.0.0")); diff != "" {
		t.Error(diff)
	}
	first, err := f.Pin(t.Context(), address, "1.0.0")
	gittest.Must(t, err)
	described, err := source.JSON[Interfaces](f.store, first.Interfaces)
	if dirs := slices.Sorted(maps.Keys(described)); err != nil || !slices.Equal(dirs, []string{".", "modules/part"}) {
		t.Errorf("it describes %v: %v", dirs, err)
	}
	other := publish(t, origin)
	other.want("1.0.0, 0.9.0")
	if second, err := other.Pin(t.Context(), address, "1.0.0"); err != nil || second.Archive != first.Archive {
		t.Errorf("another server made other bytes: %v", err)
	}

	gittest.Must(t, os.Symlink(filepath.Join(outside, "file"), filepath.Join(repo, "modules/vpc/outside.tf")))
	tagged(t, repo, "vpc-1.1.0", nil)
	gittest.Git(t, repo, "rm", "-rq", "modules/vpc")
	tagged(t, repo, "vpc-2.0.0", nil)
	f.versions()
	f.refuses("1.1.0", "Broken link")
	f.refuses("2.0.0", "The tag vpc-2.0.0 has no module")
}

func TestLinksCannotMultiplyWithoutEnd(t *testing.T) {
	snap := &source.Snapshot{Dir: "."}
	for level := range 20 {
		for _, name := range []string{"a", "b"} {
			snap.Files = append(snap.Files, source.File{Path: fmt.Sprintf("%02d/%s", level, name), Link: fmt.Sprintf("../%02d", level+1)})
		}
	}
	_, err := flatten(source.NewTree(snap, &source.Memory{}), []string{"00"})
	gittest.WantError(t, err, "too large")
}

func TestSubmodulesAndLFSWithALimitedCredential(t *testing.T) {
	testenv.Long(t)
	t.Setenv("PATH", filepath.Dir(testenv.Tool(t, "git-lfs"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	gitea := testenv.Gitea(t)
	lib, app := gitea.CreateRepo("lib"), gitea.CreateRepo("app")
	libDir := gittest.NewRepo(t, files{"main.tf": "# of the submodule"})
	gittest.Git(t, libDir, "push", "-q", gitea.PushURL(lib), "HEAD:refs/heads/main")
	pointer := lfspointer.Pointer{Object: string(source.HashOf([]byte("real"))), Size: 4}
	gitea.PutLFS(app, pointer.Object, "real")
	dir := gittest.NewRepo(t, files{"main.tf": "# own", "a.zip": pointer.String(), ".gitattributes": "*.zip filter=lfs\n"})
	gittest.Git(t, dir, "submodule", "-q", "add", libDir, "modules/lib")
	gittest.Git(t, dir, "config", "--file", ".gitmodules", "submodule.modules/lib.url", gitea.CloneURL(lib))
	tagged(t, dir, "v1.0.0", nil)
	gittest.Git(t, dir, "push", "-q", "--tags", gitea.PushURL(app), "HEAD:refs/heads/main")

	f := publish(t, catalog.ModuleOrigin{Repo: gitea.CloneURL(app)})
	limited := catalog.Credential{CredentialInfo: catalog.CredentialInfo{Name: "shop", Host: gitea.URL, Stacks: []string{"shop"}}, Token: gitea.Token}
	gittest.Must(t, catalog.Credentials.Put(f.store.Server(), limited.Name, limited))
	f.want("")
	m, err := catalog.PublishedModule(f.store, address)
	gittest.Must(t, err)
	gittest.WantError(t, m.Problem.Err(), "refused access")
	m.Credential = limited.Name
	gittest.Must(t, catalog.Modules.Put(f.store.Server(), address, m))
	f.want("1.0.0")
	if got := f.download("1.0.0"); got["a.zip"] != "real" || got["modules/lib/main.tf"] != "# of the submodule" || got["modules/lib/.git"] != "" {
		t.Errorf("got %q", got)
	}
}
