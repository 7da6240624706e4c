package gitremote

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/terrace/terrace/internal/diag"
)

// CheckURL accepts a git URL or an absolute local path. Its error never repeats the URL, which may hold a secret.
func CheckURL(text string) error {
	invalid := diag.Errorf("Invalid repository URL", "Write it as https://host/owner/name.git, ssh://git@host/owner/name.git, git@host:owner/name.git, or an absolute path.")
	secret := diag.Errorf("The repository URL contains a password", "Remove the password or token from the URL, and give it as the repository's credential, which is stored encrypted.")
	if strings.ContainsFunc(text, unicode.IsControl) || strings.HasPrefix(text, "-") || text != strings.TrimSpace(text) {
		return invalid
	}
	if filepath.IsAbs(text) {
		return nil
	}
	if !strings.Contains(text, "://") {
		host, path, _ := strings.Cut(text, ":")
		if user, _, ok := strings.Cut(path, "@"); ok && !strings.Contains(host, "@") && !strings.ContainsAny(user, "/:") {
			return secret
		}
		if !isSafeName(host[strings.LastIndex(host, "@")+1:]) || strings.Contains(host, "/") || path == "" || path[0] == ':' || path[0] == '-' {
			return invalid
		}
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, u.Scheme) || !strings.HasPrefix(text, u.Scheme) {
		return invalid
	}
	if _, has := u.User.Password(); has || looksLikeToken(u.User.Username()) {
		return secret
	}
	if u.Scheme != "file" && !isSafeName(u.Hostname()) || u.Path == "" || u.RawQuery+u.Fragment != "" || strings.HasPrefix(u.User.Username(), "-") {
		return invalid
	}
	return nil
}

// PublicURL removes anything that may be a credential from a git URL. It keeps an SSH user name, such as "git".
func PublicURL(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return address
	}
	rest, _, _ = strings.Cut(rest, "?")
	// A password may contain an unescaped slash. The URL then does not parse, so search all of it for the "@".
	end := strings.IndexByte(rest+"/", '/')
	if _, err := url.Parse(scheme + "://" + rest); err != nil {
		end = len(rest)
	}
	at := strings.LastIndex(rest[:end], "@")
	if at >= 0 && strings.Contains(scheme, "ssh") {
		user, _, _ := strings.Cut(rest[:at], ":")
		return scheme + "://" + user + rest[at:]
	}
	return scheme + "://" + rest[at+1:]
}

// CloneName returns the folder name that git clone would choose. A stack at the top of a repository is named after it.
func CloneName(address string) string {
	name := strings.TrimSuffix(strings.TrimRight(strings.TrimSuffix(address, ".git"), `/\`), ".git")
	name = name[strings.LastIndexAny(name, `/\:`)+1:]
	if !isSafeName(name) || name[0] == '.' {
		return "repository"
	}
	return name
}

// looksLikeToken reports whether the user name in a URL is probably a token. Some hosts accept one in that position.
func looksLikeToken(user string) bool {
	return len(user) >= 40 && !strings.ContainsAny(user, "-.@") ||
		slices.ContainsFunc([]string{"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-"}, func(p string) bool { return strings.HasPrefix(user, p) })
}

// CheckBranch accepts what git accepts as a branch's name.
func CheckBranch(name string) error {
	if strings.HasPrefix(name, "refs/") || strings.HasPrefix(name, "-") || name == "HEAD" || name == "@" || !wellFormedRef(name) {
		return diag.Errorf("Invalid branch name", "%q is not the name of a branch. Write it as git branch shows it, such as main or release/1.2.", name)
	}
	return nil
}

func checkRef(ref string) error {
	if ref != "HEAD" && (!strings.HasPrefix(ref, "refs/") || !wellFormedRef(ref)) {
		return diag.Errorf("Invalid git ref", "%q is not a full ref. Write it as refs/heads/main.", ref)
	}
	return nil
}

// wellFormedRef applies the rules of git check-ref-format.
func wellFormedRef(name string) bool {
	if strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsAny(name, ` ~^:?*[\`) ||
		strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.HasSuffix(name, ".") {
		return false
	}
	return !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock")
	})
}

// shortHash makes a name for some text that is safe in a ref or a path.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
