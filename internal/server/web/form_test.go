package web

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/diag"
)

func posting(t *testing.T, form string) *visit {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/form", strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if err := r.ParseForm(); err != nil {
		t.Fatal(err)
	}
	return &visit{r: r}
}

func TestABlankFieldKeepsOrClears(t *testing.T) {
	const keep = "(keep)"
	orKeep := func(value *string) string {
		if value == nil {
			return keep
		}
		return *value
	}
	for _, c := range []struct{ form, plain, secret string }{
		{"f=+x+", "x", "x"},
		{"f=", keep, keep},
		{"f=&version=1", "", keep},
		{"f=&version=1&remove=f", "", ""},
		{"f=&remove=other", keep, keep},
	} {
		v := posting(t, c.form)
		plain, secret := orKeep(given[string](v, "f")), orKeep(v.givenSecret("f"))
		if plain != c.plain || secret != c.secret {
			t.Errorf("%s: got %q and %q, want %q and %q", c.form, plain, secret, c.plain, c.secret)
		}
	}
}

func TestARefusedFormKeepsWhatWasTyped(t *testing.T) {
	for _, c := range []struct {
		name, action   string
		stale          bool
		value, version string
	}{
		{"refused", "/form", false, "typed", "old"},
		{"stale", "/form", true, "stored", "current"},
		{"another form of the page", "/other", false, "stored", "current"},
	} {
		v := posting(t, "f=typed&version=old")
		v.stale = c.stale
		f := screen[struct{}]{Problems: diag.List{diag.Errorf("Refused", "Try again.")}, visit: v}.Form(c.action)
		value, version := withValue("stored", f.Field("f", "F")).Value, f.Version("current")
		if value != c.value || version != c.version {
			t.Errorf("%s: got %q at version %q", c.name, value, version)
		}
	}
}

func TestListsInFields(t *testing.T) {
	v := posting(t, "f=a,+b%0D%0A%0D%0A+c+")
	if got := v.list("f"); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("list: %q", got)
	}
	if got := v.lines("f"); !slices.Equal(got, []string{"a, b", "c"}) {
		t.Errorf("lines: %q", got)
	}
}

func TestWorkerLabels(t *testing.T) {
	for labels, want := range map[string]string{
		"prd=a,*=b":   "",
		"prd=a,prd=a": "",
		"prd=a,prd=b": "prd has both a and b",
		"a":           "names no deployment",
		"=a":          "names no deployment",
	} {
		change, err := posting(t, "labels="+labels).connection()
		if want == "" && (err != nil || change.Labels["prd"] != "a") {
			t.Errorf("%s: got %v, %v", labels, change.Labels, err)
		}
		if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", labels, err, want)
		}
	}
}
