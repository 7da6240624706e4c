package gitremote

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
)

const (
	askLimit   = time.Minute
	fetchLimit = 20 * time.Minute
	lockLimit  = 45 * time.Minute
	// networkProtocols are all that a submodule may use: a local path would read this machine's other repositories.
	networkProtocols = "GIT_ALLOW_PROTOCOL=https:http:ssh:git"
)

// cloneSettings hold for every command on a cached clone, and for its submodules.
var cloneSettings = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.autocrlf=false", "core.logAllRefUpdates=false",
	"gc.autoDetach=false", "maintenance.autoDetach=false", "submodule.recurse=false", "rerere.enabled=false",
	"commit.gpgSign=false", "merge.verifySignatures=false", "log.showSignature=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
}

// client runs git with a repository's credentials, which last until it is closed.
type client struct {
	repo     Repo
	scratch  string
	env      []string
	settings []string // besides cloneSettings
	input    string
}

func (r Repo) client() (*client, error) {
	if err := CheckURL(r.URL); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "terrace-git-")
	if err != nil {
		return nil, git.WriteError(err)
	}
	c := &client{repo: r, scratch: scratch}
	creds := slices.Clone(r.Credentials)
	for i, cred := range creds {
		// Whoever connected the repository chose plain HTTP for its host.
		if host, _, _ := strings.Cut(cred.Host, "/"); strings.HasPrefix(r.URL, "http://"+host+"/") {
			creds[i].Host = "http://" + cred.Host
		}
	}
	inherited, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	c.env, err = credentialEnv(creds, scratch, inherited)
	if err != nil {
		c.close()
		return nil, err
	}
	// Each new clone gets these attributes, which outrank the repository's: it can name no filter or merge program.
	info := filepath.Join(scratch, "template", "info")
	if err := errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "attributes"), []byte("* !filter !merge\n"), 0o600)); err != nil {
		c.close()
		return nil, git.WriteError(err)
	}
	c.env = append(c.env, networkProtocols+":file", "GIT_TEMPLATE_DIR="+filepath.Dir(info))
	return c, nil
}

func (c *client) close() { _ = os.RemoveAll(c.scratch) }

// with returns a client that has more variables.
func (c *client) with(env ...string) *client {
	next := *c
	next.env = slices.Concat(c.env, env)
	return &next
}

func (c *client) run(ctx context.Context, limit time.Duration, dir string, args ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var options []string
	for _, s := range slices.Concat(cloneSettings, c.settings) {
		options = append(options, "-c", s)
	}
	cmd := git.Command(limited, dir, append(options, args...)...)
	// A damaged clone must not make git fall back on a repository around the cache.
	cmd.Env = slices.Concat(cmd.Env, c.env, []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)})
	cmd.WaitDelay = 5 * time.Second
	stopAsGroup(cmd)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(c.input), &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return strings.TrimSpace(string(out)), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", diag.Errorf("Git took too long", "git %s for %s did not end within %s. Check that this machine can reach the host.", args[0], c.repo.URL, limit)
	case errors.Is(err, exec.ErrNotFound):
		return "", diag.Errorf("Git is not installed", "Install git 2.31 or newer, and put it on the PATH.")
	case stderr.Len() == 0:
		stderr.WriteString(err.Error())
	}
	return "", c.explain(args[0], stderr.String())
}

// explain picks the remedy from git's words, which LC_ALL keeps in English.
func (c *client) explain(command, said string) error {
	for _, cred := range c.repo.Credentials {
		if token := strings.TrimSpace(cred.Token); token != "" {
			said = strings.ReplaceAll(said, token, "(token)")
		}
	}
	words := strings.Fields(said)
	for i, word := range words {
		// A submodule's URL may hold a password.
		if scheme, rest, ok := strings.Cut(word, "://"); ok && strings.Contains(rest, "@") {
			words[i] = scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
		}
	}
	said = strings.Join(words, " ")
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(p string) bool { return strings.Contains(said, p) })
	}
	summary, remedy := "Git cannot read the repository", "Check the URL, that this machine can reach it, and that a private repository has a credential."
	switch {
	case command == "lfs":
		remedy = "" // the caller knows which file it was for
	case has("Host key verification failed"):
		summary, remedy = "The git host's SSH key is not known", "Check the keys that ssh-keyscan prints for the host, and give them as the credential's known hosts."
	case has("Authentication failed", "could not read Username", "could not read Password", "Permission denied (", "error: 401", "error: 403"):
		summary, remedy = "The git host refused access", "Give a token or SSH key for this host that may read the repository and has not expired."
	case has("transport '") && has("not allowed"):
		summary, remedy = "A submodule's URL is not allowed", "In .gitmodules, use an https or ssh URL. Local paths are never read."
	case has("dubious ownership"):
		remedy = "Add the path to safe.directory in the git configuration of the user that Terrace runs as."
	case has("No space left"):
		remedy = "Free some space in " + c.repo.Dir + "."
	case command == "submodule":
		summary, remedy = "Git cannot fetch a submodule", "Check its URL in .gitmodules, that its commit was pushed, and that its host has a credential."
	}
	if len(said) > 800 {
		said = strings.ToValidUTF8(said[:800], "") + "…"
	}
	return diag.Errorf(summary, "git %s for %s: %s\n%s", command, c.repo.URL, said, remedy)
}
