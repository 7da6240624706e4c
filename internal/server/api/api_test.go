package api

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

func TestDescriptionHasNoDanglingReference(t *testing.T) {
	answer := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(auth.With(t.Context(), &auth.Principal{}), http.MethodGet, Prefix+specPath, nil)
	New(&service.Service{}).ServeHTTP(answer, request)
	var spec struct {
		Components struct{ Schemas map[string]json.RawMessage }
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &spec); err != nil || len(spec.Components.Schemas) == 0 {
		t.Fatalf("%v: %s", err, answer.Body)
	}
	for _, rest := range strings.Split(answer.Body.String(), `"#/components/schemas/`)[1:] {
		if name, _, _ := strings.Cut(rest, `"`); spec.Components.Schemas[name] == nil {
			t.Errorf("no schema is named %s", name)
		}
	}
	if strings.Contains(answer.Body.String(), "$schema") {
		t.Error("it links to schemas")
	}
}

func TestCellsCannotBeFormulas(t *testing.T) {
	for cell, want := range map[string]string{"": "", "a=1": "a=1", "=1+1": "'=1+1", "  +1": "'  +1", "-1": "'-1", "@A1": "'@A1", "\tx": "'\tx", "＝1": "'＝1"} {
		if got := escapeFormula(cell); got != want {
			t.Errorf("%q became %q, want %q", cell, got, want)
		}
	}
}
