// Package origin reads an organization of HCP Terraform or Terraform Enterprise, through go-tfe.
// It can change nothing there, except to lock a workspace, and that only if it was opened for it.
package origin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/memo"
)

// DefaultHost is that of HCP Terraform.
const DefaultHost = "app.terraform.io"

const (
	pageSize = 100 // the most that the API gives
	// tries is how often a request is sent if the network or the service fails. go-tfe itself waits out a 429.
	tries = 4
	// requestTimeout is long enough for the largest state.
	requestTimeout = 15 * time.Minute
)

// ErrHidden means that something does not exist, or that the token may not see it. The API does not tell which.
var ErrHidden = errors.New("it does not exist, or the token may not read it")

// Config says which organization to read.
type Config struct {
	Host, Organization, Token string
	// MayLock lets Lock through. Without it, nothing but GET is sent.
	MayLock bool
}

// Client reads one organization. It is safe for concurrent use.
type Client struct {
	Host, Organization string

	api          *tfe.Client
	setVariables memo.Map[string, []Variable] // by the set's ID
}

// ParseHost returns a host name, with any port, as the stock CLI writes it.
func ParseHost(text string) (string, error) {
	u, err := url.Parse("https://" + strings.TrimPrefix(strings.TrimSpace(text), "https://"))
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", diag.Errorf("Invalid host name", "Give --hostname as in a cloud block, such as tfe.example.com.")
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), ":443"), nil
}

// Open asks the service for its rate limit, and returns a client that keeps to it.
func Open(c Config) (*Client, error) {
	network := http.DefaultTransport.(*http.Transport).Clone()
	network.ResponseHeaderTimeout, network.MaxIdleConnsPerHost = time.Minute, 16
	api, err := tfe.NewClient(&tfe.Config{
		Address: "https://" + c.Host, Token: c.Token, Headers: http.Header{"User-Agent": {"terrace"}},
		HTTPClient: &http.Client{Transport: transport{network, c.Host, c.MayLock}},
	})
	if err != nil {
		return nil, diag.Errorf("Cannot reach "+c.Host, "%v. Check --hostname.", withoutURL(err))
	}
	return &Client{Host: c.Host, Organization: c.Organization, api: api}, nil
}

// transport is the one place that all requests pass, so it can promise what is never sent.
type transport struct {
	next    http.RoundTripper
	host    string
	mayLock bool
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	own := strings.TrimSuffix(strings.ToLower(r.URL.Host), ":443") == t.host
	locks := t.mayLock && own && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/actions/lock")
	switch {
	case r.URL.Scheme != "https":
		return nil, errors.New("it is not served over https")
	case r.Method != http.MethodGet && !locks:
		return nil, errors.New("an import sends no " + r.Method)
	case !own: // a download's URL is its own credential
		r = r.Clone(r.Context())
		r.Header.Del("Authorization")
	}
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	// go-tfe ends the process if this is not a number.
	if _, err := strconv.ParseFloat(response.Header.Get("X-RateLimit-Reset"), 64); err != nil {
		response.Header.Del("X-RateLimit-Reset")
	}
	return response, nil
}

// withoutURL drops the URL from a network error, since that of a download is a secret.
func withoutURL(err error) error {
	if failed, is := errors.AsType[*url.Error](err); is {
		return failed.Err
	}
	return err
}

// get reads a path below /api/v2, or a whole URL. If T is bytes.Buffer, it gets the body as it is.
func get[T any](ctx context.Context, c *Client, path string, query url.Values) (*T, error) {
	intervals := &backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, Multiplier: 3, MaxInterval: time.Minute}
	doc, err := backoff.Retry(ctx, func() (*T, error) {
		request, err := c.api.NewRequestWithAdditionalQueryParams(http.MethodGet, path, nil, query)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		doc, status := new(T), 0
		if _, raw := any(doc).(*bytes.Buffer); raw {
			request.Header.Set("Accept", "*/*")
		}
		err = request.Do(tfe.ContextWithResponseHeaderHook(limited, func(code int, _ http.Header) { status = code }), doc)
		switch {
		case status == http.StatusUnauthorized:
			return nil, backoff.Permanent(errors.New("the token is not accepted; get a new one with terraform login " + c.Host))
		case status == http.StatusNotFound || status == http.StatusForbidden:
			return nil, backoff.Permanent(ErrHidden)
		case status/100 == 4:
			return nil, backoff.Permanent(err)
		}
		return doc, err
	}, backoff.WithBackOff(intervals), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	return doc, withoutURL(err)
}

func download(ctx context.Context, c *Client, path string) ([]byte, error) {
	body, err := get[bytes.Buffer](ctx, c, path, nil)
	if err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}

// page is the form in which go-tfe decodes a list.
type page[T any] struct {
	*tfe.Pagination
	Items []*T
}

// list reads all pages. It starts again if the list grows or shrinks meanwhile, since the pages then skip or repeat an item.
func list[T any](ctx context.Context, c *Client, path string, filter url.Values) ([]*T, error) {
	query := url.Values{"page[size]": {strconv.Itoa(pageSize)}}
	maps.Copy(query, filter)
	var all []*T
	for number, total, restarts := 1, 0, 0; restarts < tries; {
		query.Set("page[number]", strconv.Itoa(number))
		p, err := get[page[T]](ctx, c, path, query)
		if err != nil {
			return nil, err
		}
		if number > 1 && p.TotalCount != total {
			all, number = nil, 1
			restarts++
			continue
		}
		all, total = append(all, p.Items...), p.TotalCount
		if p.NextPage <= number {
			return all, nil
		}
		number = p.NextPage
	}
	return nil, errors.New("the list keeps changing")
}

// unreadable explains a failed read of something, such as "the variables of web".
func (c *Client) unreadable(what string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return diag.Errorf("Cannot read "+what, "From %s: %v.", c.Host, err)
}

// pathOf joins names into a path, with each of them escaped.
func pathOf(names ...string) string {
	for i, name := range names {
		names[i] = url.PathEscape(name)
	}
	return strings.Join(names, "/")
}

// ofOrganization returns the path of one of the organization's lists.
func (c *Client) ofOrganization(name string) string {
	return pathOf("organizations", c.Organization, name)
}

// Identity names something of the organization for good, whatever it is renamed to.
func (c *Client) Identity(id string) string {
	return fmt.Sprintf("%s/%s/%s", c.Host, strings.ToLower(c.Organization), id)
}
