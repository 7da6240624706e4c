package notify

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
)

const ops = "ops@example.com"

func mailer(t *testing.T, url string) *Mailer {
	t.Helper()
	m, err := ParseSMTP(url, "terrace@example.com")
	must(t, err)
	return m
}

func TestMail(t *testing.T) {
	box := testenv.Mailpit(t, "--smtp-allowed-recipients", `@example\.com$`)
	m := mailer(t, box.SMTP)

	must(t, m.Send(t.Context(), ops, waiting(2)))
	got := box.Await(t, ops, "shop / prd is waiting for approval to destroy 2 resources")
	for _, want := range []string{
		"2 to delete, 1 to create", "aws_instance.web[1] (delete)", "no-destroy does not allow destroys",
		"Check that the backup ran.", "Wed 2 Jan 2030, 15:04 UTC", "01234567 Shrink the web tier",
	} {
		if !strings.Contains(got.Text, want) || !strings.Contains(got.HTML, want) {
			t.Errorf("no %q in:\n%s\n%s", want, got.Text, got.HTML)
		}
	}
	if strings.Count(got.HTML, "href=") != 1 || !strings.Contains(got.HTML, `href="`+runURL+`"`) || strings.Count(got.Text, runURL) != 1 {
		t.Errorf("want one link in:\n%s\n%s", got.Text, got.HTML)
	}
	must(t, m.Send(t.Context(), ops, waiting(2)))
	if all := box.Messages(t); len(all) != 2 || all[0].MessageID != all[1].MessageID {
		t.Error("a second try has another Message-ID")
	}

	must(t, m.Send(t.Context(), ops, Message{
		Event: Failed, Stack: "büro\r\nBcc: other@example.com", Subject: markup, Reasons: []string{markup}, URL: "javascript:void(0)",
	}))
	got = box.Await(t, ops, "büro Bcc: other@example.com failed")
	if len(got.Bcc) > 0 || strings.Contains(got.HTML, "<b>") || strings.Contains(got.HTML, "href=") || !strings.Contains(got.Text, markup) {
		t.Errorf("text did not stay text: %+v", got)
	}

	must(t, m.SendInvitation(t.Context(), ops, "https://terrace.example.com/invite/abc"))
	got = box.Await(t, ops, "invited")
	if !strings.Contains(got.Text, "https://terrace.example.com/invite/abc") {
		t.Errorf("no link in %s", got.Text)
	}

	for _, to := range []string{"ops@example.org", "nobody", ops + "\r\nBcc: other@example.com"} {
		if err := m.Send(t.Context(), to, waiting(0)); !Permanent(err) {
			t.Errorf("to %q: %v", to, err)
		}
	}
	if err := mailer(t, box.SMTP+"?tls=on").Send(t.Context(), ops, waiting(0)); err == nil || !strings.Contains(err.Error(), "STARTTLS") {
		t.Errorf("a server without STARTTLS gave %v", err)
	}
}

func TestMailWithTLSAndPassword(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // for its certificate
	borrowed.Close()
	key, err := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(borrowed.Certificate())
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	for flag, form := range map[string]string{
		"--smtp-require-starttls": "smtp://terrace:PASSWORD@HOST?tls=on", "--smtp-require-tls": "smtps://terrace:PASSWORD@HOST",
	} {
		box := testenv.Mailpit(t, flag, "--smtp-auth-file", file([]byte("terrace:p@ss/word\n")),
			"--smtp-tls-cert", file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw})),
			"--smtp-tls-key", file(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
		send := func(password string, roots *x509.CertPool) error {
			m := mailer(t, strings.NewReplacer("PASSWORD", password, "HOST", strings.TrimPrefix(box.SMTP, "smtp://")).Replace(form))
			m.tls.RootCAs = roots
			return m.Send(t.Context(), ops, waiting(0))
		}
		if err := send("p%40ss%2Fword", x509.NewCertPool()); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("%s: an unknown certificate gave %v", flag, err)
		}
		if err := send("hunter2", roots); err == nil || Permanent(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: a wrong password gave %v", flag, err)
		}
		must(t, send("p%40ss%2Fword", roots))
		if n := len(box.Messages(t)); n != 1 {
			t.Errorf("%s: %d mails arrived", flag, n)
		}
	}
}

func TestParseSMTP(t *testing.T) {
	for url, want := range map[string]struct {
		server   string
		startTLS bool
	}{
		"smtp://mail.example.com":            {"mail.example.com:587", true},
		"smtp://mail.example.com:25?tls=off": {"mail.example.com:25", false},
		"smtp://[::1]:1025":                  {"[::1]:1025", false},
		"smtps://u:p@mail.example.com":       {"mail.example.com:465", false},
	} {
		if m := mailer(t, url); m.String() != want.server || m.startTLS != want.startTLS {
			t.Errorf("%s: %s, STARTTLS %t", url, m, m.startTLS)
		}
	}
	for _, url := range []string{"", "u:hunter2@h", "smtp://u:hunter2%@h", "smtp://u:1/hunter2@h", "smtp://u:1?hunter2@h", "smtp://u:1#hunter2@h", "smtp://h:99999", "smtps://h?tls=off"} {
		if _, err := ParseSMTP(url, ops); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", url, err)
		}
	}
	if _, err := ParseSMTP("smtp://localhost", ""); err == nil {
		t.Error("no sender was accepted")
	}
}
