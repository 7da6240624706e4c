package gitcopy

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/source"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// try runs a shell script, and returns what it prints, or "failed".
func try(dir, script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		return "failed"
	}
	return strings.TrimSpace(string(out))
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// history returns a repository with a stack in infra, which is followed by so many commits to another folder.
// The first commit has the tag v1, the last but one the light tag near, and another branch the tag v9.
func history(t *testing.T, commits int, options string) string {
	t.Helper()
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "A", "GIT_AUTHOR_EMAIL": "a@example.com", "GIT_COMMITTER_NAME": "C", "GIT_COMMITTER_EMAIL": "c@example.com",
	} {
		t.Setenv(name, value)
	}
	top := filepath.Join(t.TempDir(), "repo")
	sh(t, ".", "git init -q -b main "+options+" '"+top+"'")
	sh(t, top, `mkdir infra; echo '# one' > infra/main.tf; echo former-secret > old; ln -s main.tf infra/link; : > empty
		git add -A; git commit -qm first; git tag -am one v1; git rm -q old; git commit -qm second
		git tag v9 $(git commit-tree -p HEAD -m aside HEAD^{tree})`)
	appendCommits(t, top, commits)
	sh(t, top, `git tag near HEAD~1; git remote add origin https://example.com/acme/infra.git`)
	return top
}

func appendCommits(t *testing.T, top string, n int) {
	t.Helper()
	var stream strings.Builder
	from := "from refs/heads/main^0\n"
	for i := range n {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter C <c@example.com> %d +0000\ndata <<.\nchange %d\n.\n%s", time.Now().Unix()+int64(i), i, from)
		fmt.Fprintf(&stream, "M 100644 inline app/file\ndata <<.\n%d of %d\n.\n", i, n)
		from = ""
	}
	cmd := exec.Command("git", "fast-import", "--quiet")
	cmd.Dir, cmd.Stdin = top, strings.NewReader(stream.String())
	must(t, cmd.Run())
	sh(t, top, "git reset -q --hard")
}

func take(t *testing.T, dir string, blobs source.Blobs, o Options) *source.Snapshot {
	t.Helper()
	snap, err := source.Take(t.Context(), dir, blobs, source.Options{})
	must(t, err)
	snap.Git, err = Capture(t.Context(), dir, snap, blobs, o)
	must(t, err)
	return snap
}

// copyOf lays a snapshot out, lets a script change it as Terrace and the engine do, and returns the stack's folder.
func copyOf(t *testing.T, snap *source.Snapshot, blobs source.Blobs, changes string) string {
	t.Helper()
	tree := t.TempDir()
	for _, f := range snap.Files {
		file := filepath.Join(tree, snap.Root(), f.Path)
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if f.Link != "" {
			must(t, os.Symlink(f.Link, file))
			continue
		}
		content, err := blobs.Blob(f.Hash)
		must(t, err)
		must(t, os.WriteFile(file, content, f.Mode()))
		must(t, os.Chtimes(file, time.Time{}, time.Unix(0, f.Modified)))
	}
	dir := filepath.Join(tree, snap.Root(), snap.Dir)
	sh(t, dir, changes)
	must(t, Write(tree, snap, blobs))
	return dir
}

const asTerraceDoes = `echo x > zz_terrace.tf; echo x > 'plan [1].zip'; mkdir .terraform; echo x > .terraform/x; echo '# rewritten' >> main.tf`

var questions = []string{
	"git rev-parse HEAD", "git rev-parse --short HEAD", "git rev-parse --abbrev-ref HEAD", "git rev-parse --show-prefix", "git rev-parse HEAD:infra HEAD:infra/main.tf",
	`basename "$(git rev-parse --show-toplevel)"`, "git rev-parse --abbrev-ref @{upstream}", "git rev-list --count HEAD", "git branch --show-current",
	"git describe", "git describe --tags --dirty", "git describe --always --abbrev=0", "git describe --tags $(git rev-list --tags --max-count=1)", "git tag --points-at HEAD; git tag",
	"git log -1 --format='%H %h %an %ae %cI %s %P %D'", "git log -1 --format=%h -- .", "git log -1 --format=%h -- ../app",
	"git remote get-url origin", "git config --get remote.origin.url", "git status --porcelain", "git diff-index --quiet HEAD", "git diff --quiet", "git ls-files ..",
	"git show HEAD:infra/main.tf", "git archive HEAD | cksum", "git diff HEAD -- ../app", "git submodule status",
}

func TestGitAnswersAsInTheUsersTree(t *testing.T) {
	for name, script := range map[string]string{
		"clean":           "git config core.abbrev 11",
		"tagged":          "git tag -am two v2; git pack-refs --all",
		"detached":        "git checkout -q --detach HEAD~3",
		"merge":           "git merge -q --no-ff -m merge v9 -s ours",
		"edited":          "echo more >> app/file; echo new > infra/new; rm empty",
		"staged":          "git mv app/file app/moved; echo new > later; git add -N later; chmod +x empty",
		"conflict":        "git checkout -qb other HEAD~1; echo mine > app/file; git commit -qam mine; git merge -q main || true",
		"excluded":        "echo notes >> .git/info/exclude; echo x > infra/notes",
		"linked worktree": "git worktree add -q -b feature/x ../linked HEAD~1; cd ../linked",
		"clone":           `git clone -q . ../clone; cd ../clone; git commit -q --allow-empty -m ahead`,
		"shallow clone":   `git clone -q --depth 2 "file://$PWD" ../shallow; cd ../shallow`,
		"partial clone":   `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../partial; cd ../partial`,
		"no commit":       "rm -rf .git; git init -q -b main; git add infra",
		"rewritten URL":   "git remote set-url origin short:acme/infra; git config url.https://example.com/.insteadOf short:",
		"sha256":          "true",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GIT_NO_LAZY_FETCH", "0")
			top := history(t, 40, map[bool]string{true: "--object-format=sha256"}[name == "sha256"])
			dir := filepath.Join(sh(t, top, "exec 3>&1 >/dev/null; "+script+"; pwd >&3"), "infra")
			blobs := &source.Memory{}
			copied := copyOf(t, take(t, dir, blobs, Options{}), blobs, asTerraceDoes)
			sh(t, dir, "git status")
			// One shell asks them all, and notes each failure.
			all := "for q in " + strings.Join(quoted(questions), " ") + `; do echo "$q: $(eval "$q" 2>/dev/null || echo failed)"; done`
			want, got := strings.Split(try(dir, all), "\n"), strings.Split(try(copied, all), "\n")
			if name == "conflict" { // the sides of a conflict are other commits' files
				want, got = want[:20], got[:20]
			}
			if !slices.Equal(got, want) || !strings.HasPrefix(want[0], "git rev-parse HEAD: ") {
				t.Errorf("the copy says:\n%s\nthe user's tree says:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

func quoted(texts []string) (words []string) {
	for _, text := range texts {
		words = append(words, "'"+strings.ReplaceAll(text, "'", `'\''`)+"'")
	}
	return words
}

func want(t *testing.T, dir string, answers map[string]string) {
	t.Helper()
	for question, answer := range answers {
		if got := try(dir, question); got != answer {
			t.Errorf("%s: got %q, want %q", question, got, answer)
		}
	}
}

func TestASubmoduleAnswersForItself(t *testing.T) {
	top := history(t, 2, "")
	sh(t, top, `git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add "$PWD/../lib" infra/lib; git commit -qm lib`)
	blobs := &source.Memory{}
	dir := filepath.Join(top, "infra")
	want(t, copyOf(t, take(t, dir, blobs, Options{}), blobs, asTerraceDoes), map[string]string{
		"git -C lib rev-parse HEAD": sh(t, top, "git rev-parse HEAD~1"),
		"git submodule status":      sh(t, dir, "git submodule status"),
		"git status --porcelain":    "",
	})
}

func TestAServersCloneAnswersForTheRun(t *testing.T) {
	top := history(t, 3, "")
	commit := sh(t, top, "git checkout -q --detach; git branch -qD main; git rev-parse HEAD~1")
	blobs := &source.Memory{}
	snap := take(t, filepath.Join(top, "infra"), blobs, Options{Checkout: &Checkout{Commit: commit, Branch: "release/1"}})
	want(t, copyOf(t, snap, blobs, asTerraceDoes), map[string]string{
		"cat ../.git/HEAD ../.git/refs/heads/release/1": "ref: refs/heads/release/1\n" + commit,
		"git rev-parse --abbrev-ref @{upstream}":        "origin/release/1",
		"git describe --tags --dirty":                   "near",
	})
}

func filesBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(p string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, p))
			files[p] = string(content)
		}
		return err
	}))
	return files
}

func TestTheCopyHasNoTieToTheRepository(t *testing.T) {
	top := history(t, 3, "")
	sh(t, top, `git remote set-url origin https://me:s3cret@example.com/acme/infra.git; git remote add token https://s3cret@example.com/a.git
		git remote add self "$PWD"; git config http.extraheader s3cret; git config credential.helper s3cret; git config core.sshCommand s3cret
		echo s3cret > .git/hooks/pre-commit; git branch s3cret HEAD~1; git config url.https://me:s3cret@example.com/.insteadOf short:`)
	before := filesBelow(t, top)
	blobs := &source.Memory{}
	dir := copyOf(t, take(t, filepath.Join(top, "infra"), blobs, Options{}), blobs, "true")
	for name, content := range filesBelow(t, filepath.Dir(dir)) {
		if strings.Contains(name+content, "s3cret") {
			t.Errorf("%s has the secret", name)
		}
	}
	want(t, dir, map[string]string{
		"git remote get-url origin": "https://example.com/acme/infra.git",
		"git show v1:old":           "failed",
		"echo x >> main.tf; git status --porcelain; git commit -qam mine": "M infra/main.tf",
	})
	want(t, dir, map[string]string{"git push -q self HEAD:refs/heads/pushed": "failed"})
	if !maps.Equal(before, filesBelow(t, top)) {
		t.Error("the user's repository has changed")
	}
}

func TestEveryStepGetsTheSameBytes(t *testing.T) {
	blobs := &source.Memory{}
	snap := take(t, filepath.Join(history(t, 3, ""), "infra"), blobs, Options{})
	plan, apply := copyOf(t, snap, blobs, asTerraceDoes), copyOf(t, snap, blobs, asTerraceDoes+"; echo x > kept")
	if !maps.Equal(filesBelow(t, filepath.Join(plan, "../.git")), filesBelow(t, filepath.Join(apply, "../.git"))) {
		t.Error("a hash of the folder would differ between the plan and the apply")
	}
}

func TestCommitsShareTheirHistory(t *testing.T) {
	top, blobs, o := history(t, 600, ""), &source.Memory{}, Options{Cache: t.TempDir()}
	before := take(t, top, blobs, o).Git[0].History
	sh(t, top, "git commit -q --allow-empty -m next; git repack -adfq --window=0")
	var all, added int64
	for _, pack := range take(t, top, blobs, o).Git[0].History {
		all += pack.Size
		if !slices.Contains(before, pack) {
			added += pack.Size
		}
	}
	if added == 0 || added > all/10 {
		t.Errorf("one commit added %d bytes to %d", added, all)
	}
}

func TestATrimmedHistoryIsRightOrFails(t *testing.T) {
	top, blobs := history(t, 300, ""), &source.Memory{}
	dir := filepath.Join(top, "infra")
	snap := take(t, dir, blobs, Options{})
	trimmed, err := Trim(t.Context(), snap.Git[0], blobs, 10_000)
	must(t, err)
	if len(trimmed.History) != 1 || trimmed.History[0].Size > 10_000 {
		t.Errorf("%+v", trimmed.History)
	}
	snap.Git[0] = trimmed
	answers := map[string]string{
		"git rev-list --count HEAD": "failed", "git describe --always": "failed", "git log -1 -- .": "failed",
	}
	for _, question := range []string{"git log -1", "git status --porcelain", "git rev-parse HEAD:infra", "git tag", "git log -1 -- ../app"} {
		answers[question] = sh(t, dir, question)
	}
	want(t, copyOf(t, snap, blobs, "true"), answers)
}

func TestAnUploadBringsAllItsData(t *testing.T) {
	blobs, dir := &source.Memory{}, t.TempDir()
	snap := take(t, filepath.Join(history(t, 3, ""), "infra"), blobs, Options{})
	files, err := AsFiles(snap.Git, blobs)
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(dir, uploadDir), 0o755))
	for _, f := range files {
		content, _ := blobs.Blob(f.Hash)
		must(t, os.WriteFile(filepath.Join(dir, f.Path), content, 0o644))
	}
	got, err := FromUpload(dir, &source.Memory{})
	if err != nil || fmt.Sprint(got) != fmt.Sprint(snap.Git) {
		t.Errorf("got %v, %v", got, err)
	}
	must(t, os.Remove(filepath.Join(dir, files[1].Path)))
	if _, err := FromUpload(dir, blobs); err == nil {
		t.Error("a hash was taken from the store")
	}
}
