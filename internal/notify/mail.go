package notify

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/terrace/terrace/internal/diag"
)

const mailTimeout = 30 * time.Second

// Mailer sends mail through one SMTP server.
type Mailer struct {
	host           string
	port           int
	user, password string
	from           *netmail.Address
	implicitTLS    bool
	startTLS       bool
	tls            *tls.Config
}

// ParseSMTP reads smtp://[USER:PASSWORD@]HOST[:PORT][?tls=off|on] or smtps://…, and a sender. It does not connect.
func ParseSMTP(rawURL, from string) (*Mailer, error) {
	invalid := func(why string) error { // it never quotes the URL, since a mistyped password could be in any part of it
		return diag.Errorf("Invalid TERRACE_SMTP_URL",
			"%s. Write it as smtp://USER:PASSWORD@HOST:587 or smtps://USER:PASSWORD@HOST:465, with the user and password percent-encoded.", why)
	}
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Scheme != "smtp" && u.Scheme != "smtps" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.Fragment != "" {
		return nil, invalid("It is not an SMTP URL")
	}
	m := &Mailer{host: u.Hostname(), port: 587, user: u.User.Username(), implicitTLS: u.Scheme == "smtps"}
	m.password, _ = u.User.Password()
	m.tls = &tls.Config{ServerName: m.host, MinVersion: tls.VersionTLS12}
	switch {
	case m.implicitTLS && u.RawQuery == "":
		m.port = 465
	case m.implicitTLS:
		return nil, invalid("smtps takes no options")
	case u.RawQuery == "":
		m.startTLS = !loopback(m.host)
	case u.RawQuery == "tls=on":
		m.startTLS = true
	case u.RawQuery != "tls=off":
		return nil, invalid("The only options are tls=off and tls=on")
	}
	if u.Port() != "" {
		m.port, err = strconv.Atoi(u.Port())
		if err != nil || m.port < 1 || m.port > 65535 {
			return nil, invalid("The port is out of range")
		}
	}
	m.from, err = netmail.ParseAddress(from)
	if err != nil {
		return nil, diag.Errorf("Mail needs a sender", "%q is not an e-mail address. Give one with --mail-from, such as terrace@example.com.", from)
	}
	if m.from.Name == "" {
		m.from.Name = "Terrace"
	}
	return m, nil
}

func loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// String names the server, and keeps the password out of anything that prints a Mailer.
func (m *Mailer) String() string { return net.JoinHostPort(m.host, strconv.Itoa(m.port)) }

// Send mails a message to one address.
func (m *Mailer) Send(ctx context.Context, to string, msg Message) error {
	c := msg.card()
	if msg.Event != Test {
		c.Footer = "Terrace sends this to the addresses that are set to be notified for this stack."
	}
	return m.send(ctx, to, msg.ID, c)
}

// SendInvitation mails a one-time sign-in link.
func (m *Mailer) SendInvitation(ctx context.Context, to, link string) error {
	return m.send(ctx, to, "", card{
		Title: "You are invited to Terrace", Lead: "Terrace is where your team reviews and approves changes to its infrastructure.",
		Button: "Sign in", URL: webURL(link), Footer: "The link signs in as you and works once, for a limited time. Do not forward it.",
	})
}

func (m *Mailer) compose(to, id string, c card) (*mail.Msg, error) {
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	msg.FromMailAddress(m.from)
	if err := msg.To(to); err != nil {
		return nil, diag.Errorf("Invalid recipient", "%q is not an e-mail address.", to)
	}
	msg.Subject(c.Title)
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetGenHeader("X-Auto-Response-Suppress", "All")
	if id != "" { // so that a mailbox can drop a second delivery
		sum := sha256.Sum256([]byte(id + "\n" + to))
		msg.SetMessageIDWithValue(fmt.Sprintf("%x%s", sum[:16], m.from.Address[strings.LastIndex(m.from.Address, "@"):]))
	}
	html, err := c.html()
	msg.SetBodyString(mail.TypeTextPlain, c.text())
	msg.AddAlternativeString(mail.TypeTextHTML, html)
	return msg, err
}

func (m *Mailer) send(ctx context.Context, to, id string, c card) error {
	msg, err := m.compose(to, id, c)
	if err != nil {
		return permanent{err}
	}
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	client, err := mail.NewClient(m.host, m.options(ctx)...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, msg)
	}
	if err == nil || msg.IsDelivered() { // an error while closing the connection is no reason to send it again
		return nil
	}
	why := err.Error()
	if m.password != "" {
		why = strings.ReplaceAll(why, m.password, "***")
	}
	failure := fmt.Errorf("sending mail through %s: %s", m, line(why))
	// Only a refusal of this mail is final. A wrong password or certificate may be fixed before the next try.
	if refused := (*mail.SendError)(nil); errors.As(err, &refused) && refused.ErrorCode() >= 500 && refused.ErrorCode() != 530 {
		return permanent{failure}
	}
	return failure
}

func (m *Mailer) options(ctx context.Context) []mail.Option {
	policy := mail.NoTLS
	if m.startTLS {
		policy = mail.TLSMandatory
	}
	options := []mail.Option{
		mail.WithPort(m.port), mail.WithTimeout(mailTimeout), mail.WithTLSPolicy(policy), mail.WithTLSConfig(m.tls),
		// The library obeys the context only while it dials, and leaves the connection open if the greeting fails.
		mail.WithDialContextFunc(func(dialing context.Context, network, address string) (net.Conn, error) {
			dial := new(net.Dialer).DialContext
			if m.implicitTLS {
				dial = (&tls.Dialer{Config: m.tls}).DialContext
			}
			conn, err := dial(dialing, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		}),
	}
	if m.user == "" {
		return options
	}
	return append(options, mail.WithSMTPAuthCustom(&login{user: m.user, password: m.password}))
}
