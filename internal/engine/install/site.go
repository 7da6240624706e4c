package install

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const (
	connectTimeout  = 10 * time.Second
	stallTimeout    = time.Minute
	listTimeout     = 30 * time.Second
	downloadTimeout = time.Hour
)

var officialSites = map[stack.EngineName]string{
	stack.Tofu:      "https://get.opentofu.org",
	stack.Terraform: "https://releases.hashicorp.com",
}

// site is where an engine's releases come from: the official site, or a mirror.
type site struct {
	base      *url.URL // without credentials, so that no error can show them
	user      *url.Userinfo
	mirror    bool
	setting   string   // the variable that names a mirror
	keys      []string // armored public keys to try; "" stands for the official one
	transport *http.Transport
}

func newSite(name stack.EngineName, o Options) (*site, error) {
	s := &site{
		setting: "TERRACE_" + strings.ToUpper(string(name)) + "_MIRROR",
		keys:    []string{""},
		transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: dial, TLSHandshakeTimeout: connectTimeout,
		},
	}
	address := strings.TrimSpace(o.getenv(s.setting))
	s.mirror = address != ""
	if !s.mirror {
		address = officialSites[name]
	}
	u, err := url.Parse(strings.TrimRight(address, "/"))
	// An "@" in the path is a password with an unescaped "/", which errors would then show.
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" ||
		u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, fmt.Errorf("%s must be a URL such as https://mirror.example.com/%s, with no query", s.setting, name)
	}
	s.user, u.User = u.User, nil
	s.base = u
	if file := o.getenv("TERRACE_MIRROR_KEY"); file != "" && s.mirror {
		key, err := readKey(file)
		if err != nil {
			return nil, fmt.Errorf("TERRACE_MIRROR_KEY must name a file with an armored OpenPGP public key: %w", err)
		}
		s.keys = []string{key, ""}
	}
	return s, nil
}

func readKey(file string) (string, error) {
	if strings.Contains(file, "-----BEGIN") {
		return "", errors.New("it holds the key itself")
	}
	raw, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	text, err := source.DecodeText(raw)
	if err != nil {
		return "", err
	}
	_, err = openpgp.ReadArmoredKeyRing(strings.NewReader(string(text)))
	return string(text), err
}

func (s *site) advice() string {
	if s.mirror {
		return "check the network and " + s.setting
	}
	return "check the network, or set " + s.setting + " to a mirror"
}

func (s *site) client() *http.Client { return &http.Client{Transport: s} }

// RoundTrip gives the mirror its credentials, and keeps them from any site that it redirects to.
func (s *site) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.user != nil && req.URL.Scheme == s.base.Scheme && req.URL.Host == s.base.Host {
		password, _ := s.user.Password()
		req = req.Clone(req.Context())
		req.SetBasicAuth(s.user.Username(), password)
	}
	resp, err := s.transport.RoundTrip(req)
	if err == nil && resp.ContentLength < 0 {
		resp.ContentLength = 0 // what hc-install takes for an unknown length; it refuses a chunked archive otherwise
	}
	return resp, err
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallingConn{conn}, nil
}

// stallingConn fails a download that has stopped, however long a slow one takes.
type stallingConn struct{ net.Conn }

func (c stallingConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
