package forge

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
)

// api has the calls that differ between hosts. Lists come a page at a time, counted from 1.
type api interface {
	pulls(ctx context.Context, base string, page int) (pulls []Pull, more bool, err error)
	pull(ctx context.Context, number int) (Pull, error)
	setStatus(ctx context.Context, commit string, s Status) error
	// account returns the token's own account, in the form that comment.author has.
	account(ctx context.Context) (string, error)
	comments(ctx context.Context, number, page int) (comments []comment, more bool, err error)
	create(ctx context.Context, number int, body string) error
	edit(ctx context.Context, number int, c comment, body string) error
	remove(ctx context.Context, number int, c comment) error
	gitLogin(ctx context.Context) (username, token string, err error)
}

type comment struct {
	id, thread   int64 // only Azure DevOps has threads
	author, body string
}

const pageSize = 100

// host implements Host for any kind of host, on top of its api.
type host struct {
	api  api
	kind Kind
	at   location

	commenting sync.Mutex // also guards self
	self       string
}

func allPages[T any](get func(page int) ([]T, bool, error)) ([]T, error) {
	const most = 500
	var all []T
	for page := 1; page <= most; page++ {
		items, more, err := get(page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if !more {
			return all, nil
		}
	}
	return nil, diag.Errorf("The git host's list does not end", "It has over %d pages. Check that no proxy drops the query from requests.", most)
}

func (h *host) Pulls(ctx context.Context, baseBranch string) ([]Pull, error) {
	pulls, err := allPages(func(page int) ([]Pull, bool, error) { return h.api.pulls(ctx, baseBranch, page) })
	pulls = slices.DeleteFunc(pulls, func(p Pull) bool { return !p.Open || baseBranch != "" && p.Base != baseBranch })
	// If a pull request is opened between two pages, another one appears on both.
	slices.SortStableFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
	return slices.CompactFunc(pulls, func(a, b Pull) bool { return a.Number == b.Number }), h.unwrap(ctx, err)
}

func (h *host) Pull(ctx context.Context, number int) (Pull, error) {
	p, err := h.api.pull(ctx, number)
	if err == nil && p.Number != number {
		err = errors.New("it is not the pull request that was asked for")
	}
	return p, h.unwrap(ctx, err)
}

func (h *host) SetStatus(ctx context.Context, commit string, s Status) error {
	if _, err := hex.DecodeString(commit); err != nil || commit == "" || !slices.Contains([]State{Pending, Success, Failure, Errored}, s.State) {
		return diag.Errorf("Invalid commit status", "It needs a commit's ID and a state, and has %q and %q.", commit, s.State)
	}
	// GitHub refuses a longer description, or one with a character of four bytes.
	s.Description = cut(strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return '?'
		}
		return r
	}, strings.Join(strings.Fields(s.Description), " ")), 140)
	s.Context = cut(cmp.Or(s.Context, "terrace"), 255)
	return h.unwrap(ctx, h.api.setStatus(ctx, commit, s))
}

func cut(s string, bytes int) string {
	if len(s) <= bytes {
		return s
	}
	return strings.ToValidUTF8(s[:bytes-len("…")], "") + "…"
}

func (h *host) Limit() int {
	switch h.kind {
	case GitLab:
		return 1_000_000
	case Azure:
		return 150_000
	}
	return 65_535 // GitHub's, and that of a text column in Gitea's MySQL
}

func (h *host) Comment(ctx context.Context, number int, marker, body string) error {
	marker = strings.TrimSpace(marker)
	if marker == "" {
		return diag.Errorf("The comment has no marker", "Without one, it would replace any comment of the same account.")
	}
	if !strings.HasPrefix(body, marker) {
		body = marker + "\n" + body
	}
	h.commenting.Lock()
	defer h.commenting.Unlock()
	return h.unwrap(ctx, h.comment(ctx, number, marker, cut(strings.TrimSpace(body), h.Limit())))
}

func (h *host) comment(ctx context.Context, number int, marker, body string) error {
	if h.self == "" {
		self, err := h.api.account(ctx)
		if err != nil {
			return err
		}
		h.self = self
		if self == "" {
			return errors.New("it names no account")
		}
	}
	all, err := allPages(func(page int) ([]comment, bool, error) { return h.api.comments(ctx, number, page) })
	if err != nil {
		return err
	}
	var kept *comment
	for _, c := range all {
		switch {
		case !strings.EqualFold(c.author, h.self) || !strings.HasPrefix(c.body, marker) || kept != nil && *kept == c:
		case kept != nil:
			// Two processes each made a comment. If removing this one fails, the next call tries again.
			_ = h.api.remove(ctx, number, c)
		case strings.TrimSpace(c.body) == body:
			kept = &c
		default:
			if err := h.api.edit(ctx, number, c, body); err == nil {
				kept = &c
			} else if !IsNotFound(err) {
				return err
			}
		}
	}
	if kept != nil {
		return nil
	}
	return h.api.create(ctx, number, body)
}

func (h *host) GitCredential(ctx context.Context) (gitremote.Credential, error) {
	username, token, err := h.api.gitLogin(ctx)
	return gitremote.Credential{Host: h.at.gitHost, Username: username, Token: token}, h.unwrap(ctx, err)
}

// unwrap removes the wrappers that the HTTP client and the host's library put around an error.
func (h *host) unwrap(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if retry, ok := errors.AsType[*RetryError](err); ok {
		return retry
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if d, ok := errors.AsType[diag.Diagnostic](err); ok {
		return d
	}
	return diag.Errorf("Cannot read the git host's answer", "%s: %s. Check that this is the host's URL, and that its kind is %s.", h.at.site, err, h.kind)
}
