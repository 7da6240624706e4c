package cloud

import (
	"bufio"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// loginBrowser is a person's browser, which follows redirects.
type loginBrowser struct {
	t      *testing.T
	base   string
	client *http.Client
}

// newLoginBrowser signs in a new planner.
func newLoginBrowser(t *testing.T, s *rig.Server, name string) loginBrowser {
	jar, err := cookiejar.New(nil)
	rig.Must(t, err)
	b := loginBrowser{t, s.URL, &http.Client{Jar: jar, Transport: rig.Transport()}}
	var invited struct{ Link string }
	s.Call(http.MethodPost, "/invitations", rig.Object{"name": name, "grants": []rig.Object{{"role": "planner", "state": true}}}, &invited)
	b.send(http.MethodPost, invited.Link, nil)
	return b
}

func (b loginBrowser) send(method, address string, form url.Values) (*http.Response, string) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(form.Encode()))
	rig.Must(b.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	rig.Must(b.t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	rig.Must(b.t, err)
	return response, string(page)
}

// allow opens the consent page, and presses its button.
func (b loginBrowser) allow(address string) *http.Response {
	b.t.Helper()
	_, page := b.send(http.MethodGet, address, nil)
	form := url.Values{}
	for _, found := range regexp.MustCompile(`name="(csrf|request)" value="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		form.Set(found[1], html.UnescapeString(found[2]))
	}
	response, page := b.send(http.MethodPost, b.base+"/login/cli", form)
	if response.StatusCode >= http.StatusBadRequest {
		b.t.Fatalf("consent: %d %s", response.StatusCode, page)
	}
	return response
}

func TestLoginWithTheStockCLIs(t *testing.T) {
	t.Parallel()
	s := rig.NewServer(t, rig.Options{TLS: true})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "cli_driven": true}, nil)
	for _, engine := range testenv.SomeEngines() {
		cli, home := s.Stock(t, engine, ""), t.TempDir()
		// With nothing on PATH it finds no browser to open. With a file of settings named, it would not read the token that it saves.
		cli.Env = append(cli.Env, "PATH="+t.TempDir(), "HOME="+home, "TF_CLI_CONFIG_FILE=", "TF_CLI_ARGS=")
		rig.Must(t, os.Mkdir(filepath.Join(home, ".terraform.d"), 0o700)) // Terraform leaves that to its version check, which is off
		login := cli.Command("login", s.Host())
		output, err := login.StdoutPipe()
		rig.Must(t, err)
		login.Stdin, login.Stderr = strings.NewReader("yes\n"), login.Stdout
		rig.Must(t, login.Start())
		b, printed := newLoginBrowser(t, s, "dev-"+engine), ""
		for lines := bufio.NewScanner(output); lines.Scan(); {
			printed += lines.Text() + "\n"
			if address := regexp.MustCompile(`https://\S+/login/cli\?[\w%&=.+-]+`).FindString(lines.Text()); address != "" {
				b.allow(address)
			}
		}
		if err := login.Wait(); err != nil {
			t.Fatalf("%s login: %v\n%s", engine, err, printed)
		}

		text, err := os.ReadFile(filepath.Join(home, ".terraform.d", "credentials.tfrc.json"))
		rig.Must(t, err)
		var saved struct {
			Credentials map[string]struct{ Token string }
		}
		rig.Must(t, json.Unmarshal(text, &saved))
		token := saved.Credentials[s.Host()].Token
		var own struct {
			Tokens []struct {
				Name, User string
				Expires    time.Time
			}
		}
		(&rig.Client{T: t, URL: s.URL, Token: token}).Call(http.MethodGet, "/tokens", nil, &own)
		name := engine + " login from 127.0.0.1"
		if len(own.Tokens) != 1 || own.Tokens[0].Name != name || own.Tokens[0].User != "dev-"+engine || own.Tokens[0].Expires.IsZero() {
			t.Errorf("the tokens are %+v", own.Tokens)
		}
		if _, audit := s.Try(http.MethodGet, "/audit", nil); !strings.Contains(string(audit), name) || strings.Contains(string(audit)+s.Log(), token) {
			t.Errorf("the audit record must name the token, and nothing may hold it: %s", audit)
		}
		cli.Write("main.tf", stacksCloudBlock(s, "web"))
		cli.Run("init")
	}
}

func TestLoginCodeWorksOnceAcrossProcesses(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	options := rig.Options{Store: testenv.Postgres(t), Env: []string{"TERRACE_KEY=" + strings.Repeat("0123456789abcdef", 4)}}
	one, other := rig.NewServer(t, options), rig.NewServer(t, options)
	b, verifier := newLoginBrowser(t, one, "dev"), oauth2.GenerateVerifier()
	b.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	program := oauth2.Config{ClientID: "terraform-cli", RedirectURL: "http://localhost:10000/login", Endpoint: oauth2.Endpoint{AuthURL: one.URL + "/login/cli"}}
	to, err := b.allow(program.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))).Location()
	rig.Must(t, err)
	form := url.Values{"code": {to.Query().Get("code")}, "code_verifier": {verifier}, "redirect_uri": {program.RedirectURL}}
	for _, try := range []struct {
		at          *rig.Server
		grant, says string
		status      int
	}{
		{other, "password", "unsupported_grant_type", http.StatusBadRequest},
		{other, "authorization_code", "terrace_", http.StatusOK},
		{one, "authorization_code", "invalid_grant", http.StatusBadRequest},
	} {
		form.Set("grant_type", try.grant)
		if response, answer := b.send(http.MethodPost, try.at.URL+"/login/cli/token", form); response.StatusCode != try.status || !strings.Contains(answer, try.says) {
			t.Errorf("%s: %d %s, want %d with %s", try.grant, response.StatusCode, answer, try.status, try.says)
		}
	}

	program.RedirectURL = "https://example.com/login"
	response, _ := b.send(http.MethodGet, program.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)), nil)
	if response.StatusCode != http.StatusUnprocessableEntity || response.Header.Get("Location") != "" {
		t.Errorf("a request for another host gets %d %v", response.StatusCode, response.Header)
	}
}
