package forge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
)

const (
	requestLimit = time.Minute
	answerLimit  = 128 << 20
	outageWait   = 5 * time.Second
)

// refusal is an error response that a retry will not change.
type refusal struct {
	status int
	diag.Diagnostic
}

func (r *refusal) Unwrap() error { return r.Diagnostic }

func refusedWith(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

// IsNotFound reports that a host has no such repository or pull request, or hides it from the token.
func IsNotFound(err error) bool { return refusedWith(err, http.StatusNotFound) }

// transport signs requests and turns bad answers into errors, below any host's library.
type transport struct {
	kind Kind
	// authorization returns the header's value: a scheme, a space and a secret.
	authorization func(context.Context) (string, error)
}

func fixed(value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return value, nil }
}

func newClient(kind Kind, authorization func(context.Context) (string, error)) *http.Client {
	return &http.Client{Transport: transport{kind, authorization}, CheckRedirect: func(r *http.Request, via []*http.Request) error {
		// Another host must not get the token, and a write must not become a read that succeeds.
		if first := via[0]; r.URL.Host != first.URL.Host || r.URL.Scheme != first.URL.Scheme || r.Method != first.Method || len(via) > 5 {
			return diag.Errorf("The git host redirects elsewhere", "%s sends requests on to %s://%s%s. If the host or repository has moved, give its new URL; if that is a sign-in page, check the token.",
				first.URL.Host, r.URL.Scheme, r.URL.Host, r.URL.EscapedPath())
		}
		return nil
	}}
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	authorization, err := t.authorization(r.Context())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestLimit)
	defer cancel()
	r = r.Clone(ctx)
	r.Header.Set("Authorization", authorization)
	r.Header.Set("User-Agent", "terrace")
	response, err := http.DefaultTransport.RoundTrip(r)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(response.Body, answerLimit))
		_ = response.Body.Close()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, diag.Errorf("The git host's certificate is not trusted", "%s: %s. Add its certificate authority to those that this machine trusts, or name it in SSL_CERT_FILE.", r.URL.Host, err)
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, diag.Errorf("The git host does not speak HTTPS", "Check the port of %s, or give the host's URL with http://.", r.URL.Host)
	} else if err != nil {
		return nil, &RetryError{outageWait, fmt.Sprintf("cannot reach %s: %s", r.URL.Host, err)}
	}
	// Azure DevOps answers a bad token with 203 and a sign-in page.
	if response.StatusCode >= http.StatusBadRequest || t.kind == Azure && response.StatusCode == http.StatusNonAuthoritativeInfo {
		_, secret, _ := strings.Cut(authorization, " ")
		return nil, t.errorOf(r, response, cut(strings.ReplaceAll(messageOf(body), secret, "(token)"), 300))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func messageOf(body []byte) string {
	var answer struct{ Message, Error json.RawMessage }
	_ = json.Unmarshal(body, &answer) // a proxy's page has no message
	return strings.Join(strings.Fields(cmp.Or(string(answer.Message), string(answer.Error))), " ")
}

// errorOf turns a failed response into a *RetryError or a *refusal.
func (t transport) errorOf(r *http.Request, response *http.Response, message string) error {
	status, h := response.StatusCode, response.Header
	what := strings.TrimSpace(fmt.Sprintf("%s answered %s %s with %d %s", r.URL.Host, r.Method, r.URL.EscapedPath(), status, message))
	limited := h.Get("Retry-After") != "" || h.Get("X-RateLimit-Remaining") == "0" || strings.Contains(strings.ToLower(message), "rate limit")
	summary, remedy := "The git host refused a request", "Check the host's kind and URL, and that the repository is not archived."
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusForbidden && limited:
		return &RetryError{wait(h, time.Minute), "rate limit: " + what}
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return &RetryError{wait(h, outageWait), what}
	case status == http.StatusUnauthorized, status == http.StatusNonAuthoritativeInfo:
		summary, remedy = "The git host does not accept the token", "It may have expired. Give "+needs(t.kind)+"."
	case status == http.StatusForbidden:
		summary, remedy = "The token lacks a permission on the git host", "Give "+needs(t.kind)+"."
	case status == http.StatusNotFound:
		summary, remedy = "Not found on the git host", "Check the repository's URL and the host's kind, and that the token or app has access to the repository."
	}
	return &refusal{status, diag.Errorf(summary, "%s. %s", what, remedy)}
}

// wait returns how long a host's headers ask the client to wait before it retries.
func wait(h http.Header, otherwise time.Duration) time.Duration {
	now, err := http.ParseTime(h.Get("Date")) // the other times in the headers use the host's clock
	if err != nil {
		now = time.Now()
	}
	after := otherwise
	reset, _ := strconv.ParseInt(cmp.Or(h.Get("X-RateLimit-Reset"), h.Get("RateLimit-Reset")), 10, 64)
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		after = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		after = at.Sub(now)
	} else if reset > 0 && cmp.Or(h.Get("X-RateLimit-Remaining"), h.Get("RateLimit-Remaining")) == "0" {
		after = time.Unix(reset, 0).Sub(now)
	}
	return min(max(after, time.Second), time.Hour)
}

// call sends in as JSON, and decodes the response into out. Either may be nil.
func call(ctx context.Context, client *http.Client, method, url string, in, out any) (http.Header, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if out != nil {
		err = json.NewDecoder(response.Body).Decode(out)
	}
	return response.Header, err
}

func send(ctx context.Context, client *http.Client, method, url string, in any) error {
	_, err := call(ctx, client, method, url, in, nil)
	return err
}
