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
	queryTimeout = time.Minute
	fetchTimeout = 20 * time.Minute
	lockTimeout  = 45 * time.Minute
	// networkProtocols are the only protocols that a submodule may use. With a local path, an untrusted repository
	// could read the other repositories on this machine.
	networkProtocols = "GIT_ALLOW_PROTOCOL=https:http:ssh:git"
)

// cloneSettings apply to every command on a cached clone and its submodules.
var cloneSettings = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.autocrlf=false", "core.logAllRefUpdates=false",
	"gc.autoDetach=false", "maintenance.autoDetach=false", "submodule.recurse=false", "rerere.enabled=false",
	"commit.gpgSign=false", "merge.verifySignatures=false", "log.showSignature=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
}

// client runs git with a repository's credentials. Close it to remove the key files from its scratch folder.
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
		// The repository's own URL is plain HTTP, so allow the token over HTTP for that host.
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
	// Each new clone gets these attributes, which override the repository's, so it cannot run a filter or merge driver.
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

// explain turns git's error output into a diagnostic with a remedy, and removes secrets from it. It matches on git's
// messages, which LC_ALL keeps in English.
func (c *client) explain(command, output string) error {
	for _, cred := range c.repo.Credentials {
		if token := strings.TrimSpace(cred.Token); token != "" {
			output = strings.ReplaceAll(output, token, "(token)")
		}
	}
	words := strings.Fields(output)
	for i, word := range words {
		// A submodule's URL may hold a password.
		if scheme, rest, ok := strings.Cut(word, "://"); ok && strings.Contains(rest, "@") {
			words[i] = scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
		}
	}
	output = strings.Join(words, " ")
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(p string) bool { return strings.Contains(output, p) })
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
	if len(output) > 800 {
		output = strings.ToValidUTF8(output[:800], "") + "…"
	}
	return diag.Errorf(summary, "git %s for %s: %s\n%s", command, c.repo.URL, output, remedy)
}
