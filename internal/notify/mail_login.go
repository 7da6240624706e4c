package notify

import (
	"errors"
	"slices"

	"github.com/wneessen/go-mail/smtp"
)

// login picks a way to authenticate among those that the server offers. The library's own choice takes NTLM before
// LOGIN, and refuses the plain connection that an operator asked for. Whether TLS is required is decided before this.
type login struct {
	smtp.Auth
	user, password string
}

func (l *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	switch {
	case slices.Contains(server.Auth, "PLAIN"):
		l.Auth = smtp.PlainAuth("", l.user, l.password, server.Name, true)
	case slices.Contains(server.Auth, "LOGIN"):
		l.Auth = smtp.LoginAuth(l.user, l.password, server.Name, true)
	case slices.Contains(server.Auth, "CRAM-MD5"):
		l.Auth = smtp.CRAMMD5Auth(l.user, l.password)
	default:
		return "", nil, errors.New("the server offers none of PLAIN, LOGIN and CRAM-MD5")
	}
	return l.Auth.Start(server)
}
