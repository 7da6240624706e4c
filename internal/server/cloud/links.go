package cloud

import (
	"time"

	"github.com/terrace/terrace/internal/server/auth"
)

// links is a kind of signed URL. The clients send no token with an upload or a request for a log, and they replace a
// URL's query. So the path says who asked for the link and what for, and that person's rights are checked at each use.
type links[T any] struct {
	name     string
	lifetime time.Duration
}

type delegated[T any] struct {
	auth.Delegation
	For T `json:"for"`
}

func (l links[T]) statement() auth.Signed[delegated[T]] {
	return auth.Signed[delegated[T]]("cloud " + l.name)
}

func (l links[T]) path() string { return auth.SignedPath + l.name + "/" }

func (l links[T]) pattern() string { return l.path() + "{statement}" }

// make returns a link for the caller.
func (l links[T]) make(c *call, purpose T) (string, error) {
	signed, err := l.statement().Sign(c.s.Auth, delegated[T]{auth.From(c.ctx()).Delegate(), purpose}, l.lifetime)
	return c.s.URL() + l.path() + signed, err
}

// open returns a handler that acts as the person who got the link.
func (l links[T]) open(handle func(*call, T) error) func(*call) error {
	return func(c *call) error {
		link, err := l.statement().Open(c.s.Auth, c.r.PathValue("statement"))
		if err != nil {
			return err
		}
		p, err := c.s.Auth.Resume(link.Delegation)
		if err != nil {
			return err
		}
		c.r = c.r.WithContext(auth.With(c.ctx(), p))
		return handle(c, link.For)
	}
}
