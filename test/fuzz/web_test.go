package fuzz

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/server/auth"
)

// These only parse: nothing here makes a request.

func FuzzRepositoryURL(f *testing.F) {
	f.Add("git@git.example.com:acme/shop.git", "https://git.example.com:443/acme/shop")
	f.Add("https://acme.visualstudio.com/DefaultCollection/p/_git/r", "ssh://git@ssh.dev.azure.com/v3/acme/p/r")
	f.Add("https://user:password@git.example.com/a/b", "/srv/repo")
	f.Fuzz(func(t *testing.T, a, b string) {
		if forge.SameRepo(a, b) != forge.SameRepo(b, a) && a != "" && b != "" {
			t.Errorf("whether %q and %q are the same depends on their order", a, b)
		}
		if gitremote.CheckURL(a) != nil {
			return
		}
		if strings.HasPrefix(a, "-") || strings.HasPrefix(forge.HostOf(a), "-") || strings.HasPrefix(a, "ext::") || !forge.SameRepo(a, a) {
			t.Errorf("%q is accepted", a)
		}
		if u, err := url.Parse(a); err == nil && strings.Contains(a, "://") {
			if _, has := u.User.Password(); has && u.Scheme != "" {
				t.Errorf("%q is accepted with its password", a)
			}
		}
		for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Azure, forge.Gitea} {
			_, _ = forge.Open(forge.Config{Kind: kind, Token: "token", URL: b}, a)
		}
	})
}

func FuzzWebhook(f *testing.F) {
	f.Add("push", []byte(`{"ref":"refs/heads/main","object_kind":"push","eventType":"git.push","resource":{"refUpdates":[{"name":"refs/heads/a"}]}}`))
	f.Add("pull_request", []byte(`{"pull_request":{"number":1,"base":{"ref":"main"}},"object_kind":"merge_request","object_attributes":{"iid":-1}}`))
	f.Fuzz(func(t *testing.T, event string, body []byte) {
		mac := hmac.New(sha256.New, []byte("right"))
		mac.Write(body)
		signature, r := hex.EncodeToString(mac.Sum(nil)), &http.Request{Header: http.Header{}}
		r.SetBasicAuth("hook", "right")
		for name, value := range map[string]string{"X-GitHub-Event": event, "X-Hub-Signature-256": "sha256=" + signature, "X-Gitea-Signature": signature, "X-Gitlab-Token": "right"} {
			r.Header.Set(name, value)
		}
		for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Azure, forge.Gitea} {
			if _, err := forge.Verify(forge.Config{Kind: kind, WebhookSecret: "other"}, r.Header, body); err == nil {
				t.Errorf("%s takes another secret", kind)
			}
			if d, err := forge.Verify(forge.Config{Kind: kind, WebhookSecret: "right"}, r.Header, body); err == nil && (d.Kind == "" || d.Kind == forge.PullRequest && d.Pull < 1) {
				t.Errorf("%s gives %+v", kind, d)
			}
		}
	})
}

func FuzzSMTPURL(f *testing.F) {
	f.Add("smtp://user:", "@mail.example.com:587?tls=on")
	f.Add("smtps://user:", "/@mail.example.com")
	f.Fuzz(func(t *testing.T, before, after string) {
		if _, err := notify.ParseSMTP(before+"hunter2"+after, "terrace@example.com"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error has the password: %v", err)
		}
	})
}

func FuzzPathAfterSignIn(f *testing.F) {
	for _, seed := range []string{"/runs/a?x=1", "//other.example", `/\other.example`, "/\t/other.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, next string) {
		asBrowsers := strings.NewReplacer(`\`, "/", "\t", "", "\n", "", "\r", "").Replace(auth.LocalPath(next))
		if !strings.HasPrefix(asBrowsers, "/") || strings.HasPrefix(asBrowsers, "//") {
			t.Errorf("%q leads to %q", next, asBrowsers)
		}
	})
}
