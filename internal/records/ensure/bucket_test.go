package ensure

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
)

// front stands before moto, to record requests and to refuse some as a policy would.
type front struct {
	url string

	mu       sync.Mutex
	requests []string
	refused  *regexp.Regexp
}

func newFront(t *testing.T) *front {
	t.Helper()
	moto, err := url.Parse(testenv.Moto(t))
	must(t, err)
	f, proxy := &front{}, httputil.NewSingleHostReverseProxy(moto)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		request := fmt.Sprintf("%s %s %s %s", r.Method, r.URL, r.Header.Get("Authorization"), body)
		f.mu.Lock()
		defer f.mu.Unlock() // moto is not made for requests that overlap
		f.requests = append(f.requests, request)
		if f.refused != nil && f.refused.MatchString(request) {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// reset returns the requests so far, one a line, and refuses those that match from now on.
func (f *front) reset(refused string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	log := strings.Join(f.requests, "\n")
	f.requests, f.refused = nil, nil
	if refused != "" {
		f.refused = regexp.MustCompile(refused)
	}
	return log
}

func (f *front) send(t *testing.T, method, path string) string {
	t.Helper()
	req, err := http.NewRequest(method, f.url+path, nil)
	must(t, err)
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request")
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return string(body)
}

func (f *front) wantSetUp(t *testing.T, name string) {
	t.Helper()
	for part, want := range map[string]string{"versioning": ">Enabled<", "encryption": ">AES256<", "publicAccessBlock": `(?s)(>true<.*){4}`} {
		if got := f.send(t, "GET", "/"+name+"?"+part); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: %s", part, got)
		}
	}
	if tags := f.send(t, "GET", "/"+name+"?tagging"); strings.Contains(tags, unfinished) {
		t.Error("it is still marked")
	}
}

func (f *front) bucket(name, more string, env ...string) call {
	// The proxy keeps a request on loopback even if it misses the endpoints.
	env = append([]string{"AWS_ACCESS_KEY_ID=FROMENV", "AWS_SECRET_ACCESS_KEY=secret", "HTTPS_PROXY=" + f.url}, env...)
	return call{kind: "s3", env: env, config: fmt.Sprintf(
		"bucket = %q, region = \"eu-north-1\", use_path_style = true, endpoints = { s3 = %[2]q, sts = %[2]q }\n%s", name, f.url, more)}
}

func TestBucket(t *testing.T) {
	f := newFront(t)
	changes := regexp.MustCompile(`(?m)^(PUT|DELETE)`)
	t.Run("is created once", func(t *testing.T) {
		c := f.bucket("fresh", "")
		c.ensure.Tags = map[string]string{"team": "platform"}
		c.succeeds(t, 1)
		f.wantSetUp(t, "fresh")
		if got := f.send(t, "GET", "/fresh?tagging") + f.send(t, "GET", "/fresh?location"); !strings.Contains(got, "platform") || !strings.Contains(got, "eu-north-1") {
			t.Error(got)
		}
		f.reset("")
		c.succeeds(t, 0)
		if log := f.reset(""); changes.MatchString(log) || strings.Count(log, "\n") != 1 {
			t.Error(log)
		}
	})
	t.Run("of someone else stays as it is, whatever the rights", func(t *testing.T) {
		f.send(t, "PUT", "/theirs")
		for _, refused := range []string{"", "tagging", "."} {
			f.reset(refused)
			f.bucket("theirs", "").succeeds(t, 0)
			if log := f.reset(""); changes.MatchString(log) {
				t.Error(log)
			}
		}
	})
	t.Run("that Terrace left half made is finished", func(t *testing.T) {
		f.reset(`^PUT \S+versioning`)
		f.bucket("half", "").fails(t, "s3:PutBucketVersioning")
		f.reset("")
		f.bucket("half", "").succeeds(t, 1)
		f.wantSetUp(t, "half")
	})
	t.Run("is created by several at once", func(t *testing.T) {
		f.bucket("race", "").succeedsAtOnce(t)
		f.wantSetUp(t, "race")
	})
	t.Run("in the first region, with all from the environment", func(t *testing.T) {
		env := []string{"AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=" + f.url, "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b"}
		call{kind: "s3", config: `bucket = "first"`, env: env}.succeeds(t, 1)
		for _, entry := range env[2:] {
			name, value, _ := strings.Cut(entry, "=")
			t.Setenv(name, value)
		}
		call{kind: "s3", config: `bucket = "first"`, env: env[:2]}.fails(t, "Cannot sign in to AWS")
	})
	t.Run("is not made in a forbidden account", func(t *testing.T) {
		f.reset("")
		f.bucket("stray", `allowed_account_ids = ["111111111111"]`).fails(t, "Wrong AWS account")
		if log := f.reset(""); changes.MatchString(log) {
			t.Error(log)
		}
	})
	const role, temporary = `role_arn = "arn:aws:iam::123456789012:role/state"`, `.*\nHEAD /fresh .*Credential=ASIA`
	profiles := save(t, "credentials", "[prd]\naws_access_key_id = FROMPROFILE\naws_secret_access_key = secret\n")
	for name, c := range map[string]struct{ config, want string }{
		"environment":  {"", "Credential=FROMENV"},
		"keys":         {`access_key = "FROMCONFIG", secret_key = "secret"`, "Credential=FROMCONFIG"},
		"profile":      {fmt.Sprintf(`profile = "prd", shared_credentials_files = [%q]`, profiles), "Credential=FROMPROFILE"},
		"role":         {`assume_role = { ` + role + `, external_id = "agreed" }`, "FROMENV.*ExternalId=agreed" + temporary},
		"web identity": {`assume_role_with_web_identity = { ` + role + `, web_identity_token = "signed" }`, "WebIdentityToken=signed" + temporary},
	} {
		t.Run("signs in by "+name, func(t *testing.T) {
			f.reset("")
			f.bucket("fresh", c.config).succeeds(t, 0)
			if log := f.reset(""); !regexp.MustCompile(c.want).MatchString(log) {
				t.Error(log)
			}
		})
	}
	t.Run("signs in by a token file at the backend's endpoint", func(t *testing.T) {
		f.bucket("fresh", "", "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/state",
			"AWS_WEB_IDENTITY_TOKEN_FILE="+save(t, "token", "saved")).succeeds(t, 0)
		if log := f.reset(""); !regexp.MustCompile("WebIdentityToken=saved" + temporary).MatchString(log) {
			t.Error(log)
		}
	})
}
