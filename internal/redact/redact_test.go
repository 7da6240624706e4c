package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
)

func TestString(t *testing.T) {
	const pem = "-----BEGIN PRIVATE KEY-----\r\nMIIEvQIBADANBg\r\nkqhkiG9w0BAQEF\r\n-----END PRIVATE KEY-----\r\n"
	for _, c := range []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"plain", []string{"hunter2"}, "a hunter2 b", "a (sensitive) b"},
		{"overlap", []string{"abcdefgh", "efghijkl"}, "<abcdefghijkl>", "<(sensitive)>"},
		{"nested", []string{"cdefgh", "abcdefghij"}, "abcdefghij cdefgh", "(sensitive) (sensitive)"},
		{"overlap with itself", []string{"ababab"}, "abababab!", "(sensitive)!"},
		{"trivial", []string{"", "1", "true", "false", "{", "        ", "[{},{}]"}, "true 1 false [{},{}]        .", "true 1 false [{},{}]        ."},
		{"final newline", []string{"hunter2\n"}, "hunter2.", "(sensitive)."},
		{"one line of many", []string{pem}, "bad line kqhkiG9w0BAQEF", "bad line (sensitive)"},
		{"scaffolding", []string{pem, "clusters:\n  token: abc123"}, "clusters: want -----BEGIN PRIVATE KEY-----", "clusters: want -----BEGIN PRIVATE KEY-----"},
		{"Python's JSON", []string{"pässwort😀"}, `"p\u00e4sswort\ud83d\ude00"`, `"(sensitive)"`},
		{"a whole file", []string{strings.Repeat("a<b", 1<<19)}, "(" + strings.Repeat(`a\u003cb`, 1<<19) + ")", "((sensitive))"},
		{"the mask stays whole", []string{"sensitive"}, "(sensitive)", "(sensitive)"},
	} {
		if got := redact.New(c.secrets...).String(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNilHidesNothing(t *testing.T) {
	var r *redact.Redactor
	r.Add("hunter2")
	var out strings.Builder
	fmt.Fprint(r.Writer(&out), "hunter2")
	if r.String("hunter2") != "hunter2" || r.Contains("hunter2") || r.Secrets() != nil || out.String() != "hunter2" {
		t.Error("a nil redactor changed something")
	}
}

func TestSecretsAreAsAdded(t *testing.T) {
	if got := redact.New("hunter2\n", "x", "hunter2\n").Secrets(); !slices.Equal(got, []string{"hunter2\n", "x"}) {
		t.Errorf("got %q", got)
	}
}

func TestDiagnosticsAreCopied(t *testing.T) {
	list := diag.List{diag.Errorf("Bad hunter2", "got %q", "hunter2")}
	if got := redact.New("hunter2").Diagnostics(list).Error(); got != `Bad (sensitive): got "(sensitive)"` {
		t.Errorf("got %q", got)
	}
	if list[0].Summary != "Bad hunter2" {
		t.Error("the original changed")
	}
}

func TestPrintedFormsAreHidden(t *testing.T) {
	inJSON := func(s string) string {
		b, _ := json.Marshal(s)
		return string(b[1 : len(b)-1])
	}
	inGo := func(s string) string { q := strconv.Quote(s); return q[1 : len(q)-1] }
	forms := map[string]func(string) string{
		"JSON": inJSON, "Go": inGo, "query": url.QueryEscape, "path": url.PathEscape,
		"Go in JSON": func(s string) string { return inJSON(inGo(s)) },
		"base64":     func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base64url":  func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
		"HCL": func(s string) string {
			q := hclwrite.TokensForValue(cty.StringVal(s)).Bytes()
			return string(q[1 : len(q)-1])
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := "k" + rapid.StringOfN(rapid.RuneFrom([]rune("ab9 \n\t\"\\<&${%}/+?é😀\x01")), 4, 700, -1).Draw(t, "secret") + "z"
		r := redact.New(secret)
		for name, form := range forms {
			if got := r.String("|" + form(secret) + "|"); got != "|(sensitive)|" {
				t.Fatalf("%s: got %q", name, got)
			}
		}
		user := rapid.StringMatching(`[a-z]{0,5}:`).Draw(t, "user")
		got := r.String(base64.StdEncoding.EncodeToString([]byte(user + secret + "\n")))
		if left := len(got) - len(redact.Mask); !strings.Contains(got, redact.Mask) || left > len(user)*4/3+6 {
			t.Fatalf("inside base64: got %q", got)
		}
	})
}

// A two-letter alphabet makes secrets overlap all the time.
func TestStringAndWriterAgreeWithASlowSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab]{6,9}`), 1, 6).Draw(t, "secrets")
		piece := rapid.OneOf(rapid.SampledFrom(secrets), rapid.StringMatching(`[ab ]{0,5}`))
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "text"), "")
		var want strings.Builder
		end := -1
		for i := range len(text) {
			open := i <= end
			for _, s := range secrets {
				if strings.HasPrefix(text[i:], s) {
					end = max(end, i+len(s))
				}
			}
			if i >= end {
				want.WriteByte(text[i])
			} else if !open {
				want.WriteString(redact.Mask)
			}
		}
		r := redact.New(secrets...)
		if got := r.String(text); got != want.String() || r.Contains(text) != (got != text) {
			t.Fatalf("got %q, want %q", got, want.String())
		}
		var out strings.Builder
		w := r.Writer(&out)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "write")
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		if err := w.Close(); err != nil || out.String() != want.String() {
			t.Fatalf("wrote %q (%v), want %q", out.String(), err, want.String())
		}
	})
}

func TestWriterHoldsOnlyWhatMayBeASecret(t *testing.T) {
	var out strings.Builder
	r := redact.New("hunter2")
	w := r.Writer(&out)
	r.Add("added-later")
	for _, step := range [][2]string{
		{"Enter a value: ", "Enter a value: "},
		{"a hun", "a "},
		{"ter2", "(sensitive)"},
		{" added-later hunt", " (sensitive) "},
		{"ing", "hunting"},
	} {
		out.Reset()
		fmt.Fprint(w, step[0])
		if out.String() != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], out.String(), step[1])
		}
	}
}

func TestWriterPassesOnErrors(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if _, err := redact.New("hunter2").Writer(writer).Write([]byte("text.")); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentUse(t *testing.T) {
	r := redact.New()
	var wg sync.WaitGroup
	for i := range 50 {
		wg.Go(func() {
			secret := fmt.Sprintf("token-%03d", i)
			r.Add(secret)
			if r.String(secret) != redact.Mask {
				t.Errorf("%s is not hidden", secret)
			}
		})
	}
	wg.Wait()
}

func BenchmarkString(b *testing.B) {
	r := redact.New()
	for i := range 5000 {
		r.Add(fmt.Sprintf("secret-%d-value", i))
	}
	line := "module.app.terraform_data.x: Still creating... secret-4321-value and secret-keeping\n"
	text := strings.Repeat(line, 20<<20/len(line))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.String(text)
	}
}
