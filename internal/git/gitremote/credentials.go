package gitremote

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/terrace/terrace/internal/diag"
)

// Credential lets git read private repositories on one host.
type Credential struct {
	// Host is host[:port], optionally with a path prefix. A token travels over plain HTTP only to
	// loopback, or where Host starts with http://.
	Host       string `json:"host"`
	Username   string `json:"username,omitempty"`
	Token      string `json:"token,omitempty"`
	SSHKey     string `json:"ssh_key,omitempty"`
	KnownHosts string `json:"known_hosts,omitempty"`
	// Grant identifies the stored credential that this one comes from. It is not secret, and it stays the same when a
	// short-lived token is renewed.
	Grant string `json:"grant,omitempty"`
}

// AccessOf returns an ID for a set of credentials. Caches use it, so that what one set fetched is not served to
// another.
func AccessOf(credentials []Credential) string {
	var grants []string
	for _, c := range credentials {
		grants = append(grants, c.Host+" "+c.Grant)
	}
	slices.Sort(grants)
	return shortHash(strings.Join(slices.Compact(grants), "\n"))
}

// String keeps the secrets out of logs.
func (c Credential) String() string { return "credential for " + c.Host }

// scope validates the credential, and returns the URL prefix that it applies to.
func (c Credential) scope() (*url.URL, error) {
	text := c.Host
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || !isSafeName(u.Hostname()) || u.User != nil || u.RawQuery+u.Fragment != "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, diag.Errorf("Invalid host in a git credential", "Write a host name, optionally with a port and a path, such as git.example.com:3000/platform.")
	}
	if strings.ContainsFunc(c.Username+strings.TrimSpace(c.Token), unicode.IsControl) {
		return nil, diag.Errorf("Invalid git credential", "The user name or token for %s contains a line break or control character. Enter it again.", u.Host)
	}
	return u, nil
}

func isSafeName(name string) bool {
	return name != "" && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_:", r)
	})
}

// Env returns the variables that make git use each credential for its host alone, and never prompt.
// Key files go in dir, which the caller removes.
func Env(creds []Credential, dir string) ([]string, error) { return credentialEnv(creds, dir, 0) }

// tokenHelper is a git credential helper that reads the token from the environment. It is used in place of
// http.extraHeader, because git would also send that header to another host after a redirect.
const tokenHelper = `!f() { if [ "$1" = get ]; then printf 'username=%%s\npassword=%%s\n' "$TERRACE_GIT_USER_%[1]d" "$TERRACE_GIT_TOKEN_%[1]d"; fi; }; f`

// credentialEnv implements Env. count is the number of GIT_CONFIG_KEY_n settings that the environment already has.
func credentialEnv(creds []Credential, dir string, count int) ([]string, error) {
	// A clone must not fetch LFS objects itself, because it would contact whatever host .lfsconfig names. Package lfs
	// fetches them.
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never", "GIT_LFS_SKIP_SMUDGE=1"}
	set := func(key, value string) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var sshConfig strings.Builder
	// The last match wins, so the longest prefix goes last.
	for i, c := range slices.SortedStableFunc(slices.Values(creds), func(a, b Credential) int { return a.depth() - b.depth() }) {
		u, err := c.scope()
		if err != nil {
			return nil, err
		}
		if token := strings.TrimSpace(c.Token); token != "" {
			env = append(env, fmt.Sprintf("TERRACE_GIT_USER_%d=%s", i, cmp.Or(c.Username, "x-access-token")), fmt.Sprintf("TERRACE_GIT_TOKEN_%d=%s", i, token))
			for _, prefix := range tokenPrefixes(u) {
				set("credential."+prefix+".helper", "") // no other helper may answer, or store the token
				set("credential."+prefix+".helper", fmt.Sprintf(tokenHelper, i))
			}
		}
		if c.SSHKey+c.KnownHosts == "" {
			continue
		}
		alias := fmt.Sprintf("terrace-key-%d", i)
		settings, err := c.sshSettings(filepath.Join(dir, alias))
		if err != nil {
			return nil, diag.Errorf("Cannot prepare an SSH key", "%s. Check that the folder can be written.", err)
		}
		fmt.Fprintf(&sshConfig, "Host %s %s\n  HostName %[1]s\n%[3]s", u.Hostname(), alias, settings)
		// ssh chooses a key by host, not by path, and a git host accepts the first deploy key that it knows. So a key
		// for one path gets a host alias of its own, and URLs with that path are rewritten to use the alias.
		if prefix := strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"); prefix != "" {
			for _, end := range []string{"/", ".git"} {
				set("url.git@"+alias+":"+prefix+end+".insteadOf", "git@"+u.Hostname()+":"+prefix+end)
				set("url.ssh://git@"+alias+strings.TrimPrefix(u.Host, u.Hostname())+"/"+prefix+end+".insteadOf", "ssh://git@"+u.Host+"/"+prefix+end)
			}
		}
	}
	ssh := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh -o BatchMode=yes")
	if sshConfig.Len() > 0 {
		file := filepath.Join(dir, "ssh_config")
		if err := os.WriteFile(file, []byte(sshConfig.String()+"Host *\n  Include ~/.ssh/config /etc/ssh/ssh_config\n"), 0o600); err != nil {
			return nil, diag.Errorf("Cannot prepare an SSH key", "%s. Check that the folder can be written.", err)
		}
		ssh = "ssh -o BatchMode=yes -F '" + strings.ReplaceAll(filepath.ToSlash(file), "'", `'\''`) + "'"
	}
	return append(env, "GIT_SSH_COMMAND="+ssh, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count)), nil
}

func (c Credential) depth() int {
	return strings.Count(strings.TrimRight(strings.Replace(c.Host, "://", "", 1), "/"), "/")
}

func tokenPrefixes(u *url.URL) []string {
	schemes := []string{"https"}
	if u.Scheme == "http" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback() {
		schemes = append(schemes, "http")
	}
	var prefixes []string
	for _, scheme := range schemes {
		prefix := scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), ".git")
		prefixes = append(prefixes, prefix)
		if u.Path != "" {
			prefixes = append(prefixes, prefix+".git")
		}
	}
	return prefixes
}

// sshSettings writes the key and the known hosts to files that start with base, and returns the lines that name them.
func (c Credential) sshSettings(base string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(base), 0o700); err != nil {
		return "", err
	}
	var settings string
	for _, f := range []struct{ content, file, lines string }{
		{c.SSHKey, base, "  IdentitiesOnly yes\n  IdentityFile "},
		{c.KnownHosts, base + ".hosts", "  StrictHostKeyChecking yes\n  UserKnownHostsFile "},
	} {
		if f.content == "" {
			continue
		}
		// ssh refuses a key with CRLF or no last line break, which is how a browser sends one.
		if err := os.WriteFile(f.file, []byte(strings.ReplaceAll(strings.TrimSpace(f.content), "\r\n", "\n")+"\n"), 0o600); err != nil {
			return "", err
		}
		settings += f.lines + `"` + strings.ReplaceAll(filepath.ToSlash(f.file), "%", "%%") + "\"\n"
	}
	return settings, nil
}
