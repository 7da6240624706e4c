package secret

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheckName(t *testing.T) {
	for name, valid := range map[store.SecretName]bool{
		{Name: "db_password", Deployment: "prod"}:         true,
		{Name: "TOKEN", Env: true}:                        true,
		{Name: "a", Varset: "shared"}:                     true,
		{Name: ""}:                                        false,
		{Name: "password=hunter2"}:                        false,
		{Name: "a", Varset: "shared", Deployment: "prod"}: false,
	} {
		if err := CheckName(name); (err == nil) != valid {
			t.Errorf("%+v: %v", name, err)
		}
	}
}

func TestCheckValue(t *testing.T) {
	largest := strings.Repeat("x", MaxSize)
	for value, valid := range map[string]bool{"two\nlines": true, largest: true, largest + "x": false, "": false, "a\x00b": false, "\xff": false} {
		if err := CheckValue("name", value); (err == nil) != valid {
			t.Errorf("%.10q of %d bytes: %v", value, len(value), err)
		}
	}
}

func TestEditsAreAuditedWithoutTheValue(t *testing.T) {
	k := storetest.Stack(t)
	a := run.Actor{By: "ada", At: run.Now()}
	names := []store.SecretName{{Name: "token", Deployment: "dev"}, {Name: "TOKEN", Env: true}}
	check(t, Set(k, a, names, "hunter2"))
	check(t, Remove(k, a, names[:1]))

	left, err := k.Secrets()
	check(t, err)
	if len(left) != 1 || left[0].SecretName != names[1] || left[0].Value != "hunter2" {
		t.Errorf("secrets: %+v", left)
	}
	events, err := k.Events(a.At, time.Time{})
	check(t, err)
	var got []string
	for _, e := range events {
		got = append(got, e.By+" "+e.Detail)
	}
	if !slices.Equal(got, []string{"ada set token", "ada set TOKEN (env)", "ada remove token"}) || strings.Contains(fmt.Sprintf("%#v", events), "hunter2") {
		t.Errorf("events: %+v", events)
	}
}
