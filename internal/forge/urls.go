package forge

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
)

// parse reads any spelling of a remote repository's URL. It returns nil for anything else.
func parse(text string) *url.URL {
	if host, path, ok := strings.Cut(text, ":"); ok && !strings.HasPrefix(path, "//") && !filepath.IsAbs(text) && !strings.Contains(host, "/") {
		text = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"https": ":443", "http": ":80", "ssh": ":22"}[u.Scheme])
	u.Path = strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
	return u
}

func isWeb(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" }

// canonical is parse, with the public hosts' other names replaced by their main one.
func canonical(text string) *url.URL {
	u := parse(text)
	if u == nil {
		return nil
	}
	parts := strings.Split(u.Path, "/")
	name := u.Hostname()
	switch {
	case name == "ssh.github.com", name == "www.github.com", name == "altssh.gitlab.com":
		_, u.Host, _ = strings.Cut(name, ".")
	case (name == "ssh.dev.azure.com" || name == "vs-ssh.visualstudio.com") && len(parts) == 4:
		u.Host, parts = "dev.azure.com", []string{parts[1], parts[2], "_git", parts[3]}
	case strings.HasSuffix(name, ".visualstudio.com"):
		if strings.EqualFold(parts[0], "DefaultCollection") {
			parts = parts[1:]
		}
		u.Host, parts = "dev.azure.com", append([]string{strings.TrimSuffix(name, ".visualstudio.com")}, parts...)
	}
	if len(parts) == 3 && parts[1] == "_git" { // Azure DevOps leaves out a project that has the repository's name
		parts = []string{parts[0], parts[2], "_git", parts[2]}
	}
	u.Path = strings.Join(parts, "/")
	return u
}

// SameRepo reports whether two URLs name one repository, over HTTP or SSH.
func SameRepo(a, b string) bool {
	x, y := canonical(a), canonical(b)
	if x == nil || y == nil {
		return a != "" && filepath.Clean(strings.TrimPrefix(a, "file://")) == filepath.Clean(strings.TrimPrefix(b, "file://"))
	}
	// An SSH port says nothing about the web's.
	return x.Hostname() == y.Hostname() && strings.EqualFold(x.Path, y.Path) && (isWeb(x) != isWeb(y) || x.Port() == y.Port())
}

// HostOf returns a repository's host[:port], without a default port, or "" for a local one.
func HostOf(repoURL string) string {
	if u := parse(repoURL); u != nil {
		return u.Host
	}
	return ""
}

// Under reports whether a repository is on a scope's host[:port], and below its path if it has one.
func Under(scope, repoURL string) bool {
	if !strings.Contains(scope, "://") {
		scope = "https://" + scope
	}
	top, repo := parse(scope), parse(repoURL)
	// SSH has a port of its own.
	if top == nil || repo == nil || top.Hostname() != repo.Hostname() || isWeb(repo) && top.Port() != repo.Port() {
		return false
	}
	path, prefix := strings.ToLower(repo.Path)+"/", strings.ToLower(top.Path)+"/"
	// Azure DevOps starts its SSH paths with v3.
	return top.Path == "" || strings.HasPrefix(path, prefix) || !isWeb(repo) && strings.HasPrefix(path, "v3/"+prefix)
}

// location is a repository's place on its host.
type location struct {
	site    string   // the host's base URL, with no slash at the end
	path    []string // of the repository, below site
	gitHost string   // as gitremote.Credential spells it
}

func locate(c Config, repoURL string) (location, error) {
	if err := gitremote.CheckURL(repoURL); err != nil {
		return location{}, err
	}
	repo := canonical(repoURL)
	if repo == nil {
		return location{}, diag.Errorf("The repository is not on a git host", "Pull requests need the repository's https or ssh URL, not a local path.")
	}
	site := &url.URL{Scheme: "https", Host: repo.Hostname()}
	// An organization's old address, which canonical has moved to the new one, is not treated as a separate site.
	if c.URL != "" && !strings.HasSuffix(HostOf(c.URL), ".visualstudio.com") {
		var err error
		site, err = url.Parse(strings.TrimRight(c.URL, "/"))
		if err != nil || !isWeb(site) || site.Host == "" || site.User != nil || site.RawQuery+site.Fragment != "" {
			return location{}, diag.Errorf("Invalid URL for the git host", "Give the address of its front page, such as https://git.example.com, with no user or password.")
		}
	} else if isWeb(repo) {
		site.Scheme, site.Host = repo.Scheme, repo.Host
	}
	path := strings.Split(strings.TrimPrefix("/"+repo.Path, site.Path+"/"), "/")
	if path[0] == "" {
		path = path[1:]
	}
	if len(path) < 2 || strings.Contains("/"+repo.Path+"/", "/../") {
		return location{}, diag.Errorf("The URL names no repository", "Give the URL that the host shows for cloning, with the owner and the name.")
	}
	if extra := len(path) - 2; c.Kind == GitHub || c.Kind == Gitea {
		site.Path, path = cmp.Or(site.Path, strings.Join(path[:extra], "/")), path[extra:]
	}
	git := parse(repoURL)
	if !isWeb(git) {
		git = site
	}
	return location{site.String(), path, strings.TrimPrefix(git.Scheme+"://"+git.Host, "https://")}, nil
}
