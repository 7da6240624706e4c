// Package client calls a server's API for the command line, with a token that is sent to that server only.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/terrace/terrace/internal/diag"
)

// PlainHTTP is the environment variable that, set to 1, lets a token cross a network unencrypted.
const PlainHTTP = "TERRACE_PLAIN_HTTP"

// Address checks a server's URL and returns its canonical form, under which its token is saved. plain allows http beyond loopback.
func Address(text string, plain bool) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", diag.Errorf("Invalid server address", "Give it with no path or password, such as https://terrace.example.com.")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	ip, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && !plain && !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return "", diag.Errorf("Your token would cross the network unencrypted", "Use https://%s. If you trust that network, set %s=1.", host, PlainHTTP)
	}
	return u.Scheme + "://" + host, nil
}

// Client calls one server's API as one user.
type Client struct {
	URL string
	// RetryFor is how long a GET is retried while the server is down. OnOutage, if set, is called before the first retry.
	RetryFor time.Duration
	OnOutage func()

	token string
	http  *http.Client
}

// New returns a client for a URL that Address returned.
func New(address, token string) (*Client, error) {
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, diag.Errorf("That is not a valid token", "Make one at %s/account/tokens, and give only that.", address)
	}
	return &Client{URL: address, token: token, http: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Path joins names into a path, with each of them escaped.
func Path(names ...string) string {
	var path strings.Builder
	for _, name := range names {
		if name == "." || name == ".." {
			path.WriteString("/" + strings.Repeat("%2E", len(name)))
		} else {
			path.WriteString("/" + url.PathEscape(name))
		}
	}
	return path.String()
}

// outage is a failure that may be temporary: the server cannot be reached, or answers 5xx.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

const (
	readTimeout      = 5 * time.Minute
	maxRetryInterval = 3 * time.Second
)

// Bytes reads a path below /api/v1.
func (c *Client) Bytes(ctx context.Context, path string) ([]byte, error) {
	read := func() ([]byte, error) {
		limited, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		return c.do(limited, http.MethodGet, path, "", nil)
	}
	content, err := read()
	if !errors.As(err, &outage{}) || c.RetryFor == 0 {
		return content, err
	}
	if c.OnOutage != nil {
		c.OnOutage()
	}
	intervals := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: maxRetryInterval}
	return backoff.Retry(ctx, func() ([]byte, error) {
		content, err := read()
		if err != nil && !errors.As(err, &outage{}) {
			return nil, backoff.Permanent(err)
		}
		return content, err
	}, backoff.WithBackOff(intervals), backoff.WithMaxElapsedTime(c.RetryFor))
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Get reads a document.
func Get[Doc any](ctx context.Context, c *Client, path string) (Doc, error) {
	return decode[Doc](c.Bytes(ctx, path))
}

// Send sends a request that changes something. It is never retried, since the first try may have worked.
func Send[Doc, Body any](ctx context.Context, c *Client, method, path string, body Body) (doc Doc, err error) {
	content, err := json.Marshal(body)
	if err != nil {
		return doc, err
	}
	return decode[Doc](c.do(ctx, method, path, "application/json", bytes.NewReader(content)))
}

// Delete removes what a path names.
func (c *Client) Delete(ctx context.Context, path string) error {
	_, err := decode[struct{}](c.do(ctx, http.MethodDelete, path, "", nil))
	return err
}

// packError is an error from writing an upload, as opposed to one from the network.
type packError struct{ error }

// Upload posts options, and then an archive as it is written.
func Upload[Doc, Options any](ctx context.Context, c *Client, path string, options Options, pack func(io.Writer) error) (Doc, error) {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	form := multipart.NewWriter(writer)
	go func() {
		part, err := form.CreateFormField("options")
		if err == nil {
			err = json.NewEncoder(part).Encode(options)
		}
		if err == nil {
			part, err = form.CreateFormFile("archive", "files.tar.gz")
		}
		if err == nil {
			err = pack(part)
		}
		if err == nil { // closing the form after an error would make half an archive look complete
			err = form.Close()
		} else {
			err = packError{err}
		}
		_ = writer.CloseWithError(err)
	}()
	return decode[Doc](c.do(ctx, http.MethodPost, path, form.FormDataContentType(), reader))
}

func decode[Doc any](content []byte, err error) (doc Doc, _ error) {
	if err != nil {
		return doc, err
	}
	var header struct {
		Version string `json:"format_version"`
	}
	if json.Unmarshal(content, &header) != nil || header.Version == "" || json.Unmarshal(content, &doc) != nil {
		return doc, diag.Errorf("This version of Terrace cannot read the server's response", "Check the server's address, and that both have the same version.")
	}
	return doc, nil
}

func (c *Client) do(ctx context.Context, method, path, kind string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+"/api/v1"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		request.Header.Set("Content-Type", kind)
	}
	if strings.HasPrefix(kind, "multipart/") { // so that the server can refuse before the archive is sent
		request.Header.Set("Expect", "100-continue")
	}
	var content []byte
	response, err := c.http.Do(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		content, err = io.ReadAll(response.Body)
	}
	var (
		failed *url.Error
		local  packError
	)
	if errors.As(err, &failed) {
		err = failed.Err
	}
	switch {
	case errors.As(err, &local):
		return nil, local.error
	case errors.Is(err, context.Canceled):
		return nil, err
	case err != nil:
		return nil, outage{diag.Errorf("Cannot reach "+c.URL, "%v. Check the address, and that the server is running.", err)}
	case response.StatusCode/100 == 2:
		return content, nil
	case response.StatusCode/100 == 5:
		return nil, outage{c.refusal(response, content)}
	}
	return nil, c.refusal(response, content)
}

func (c *Client) refusal(response *http.Response, content []byte) error {
	var doc struct{ Diagnostics diag.List }
	switch {
	case response.StatusCode/100 == 3:
		return diag.Errorf(c.URL+" redirects elsewhere", "Terrace does not follow redirects, to protect your token. Give the server's own address, and have its proxy pass /api/ through.")
	case json.Unmarshal(content, &doc) != nil || !doc.Diagnostics.HasErrors():
		return diag.Errorf(c.URL+" answered "+response.Status, "That response did not come from Terrace. Check the address, and any proxy in front of it.")
	case response.StatusCode == http.StatusUnauthorized:
		return diag.Errorf(c.URL+" does not accept the token",
			"It may have expired or been revoked. Set TERRACE_TOKEN to a new one, or unset that and run: terrace login %s", c.URL)
	}
	return doc.Diagnostics
}
