package spools

import (
	"encoding/json"
	"testing"
)

func TestStoredPurposesKeepTheirMeaning(t *testing.T) {
	type rules struct{ readsOnly, discards, applies bool }
	for note, want := range map[string]rules{
		"plan":                  {readsOnly: true},
		"speculative plan":      {readsOnly: true, discards: true},
		"validate":              {readsOnly: true},
		"pull":                  {readsOnly: true},
		"providers lock":        {readsOnly: true},
		"apply":                 {applies: true},
		"apply with no changes": {applies: true},
		"exec":                  {},
		"edit state":            {},
		"touch":                 {}, // older tickets have free text here, and their state must be kept
	} {
		var ticket Ticket
		if err := json.Unmarshal([]byte(`{"note": "`+note+`"}`), &ticket); err != nil {
			t.Fatal(err)
		}
		p := ticket.Purpose
		if got := (rules{p.ReadsOnly(), p.DiscardsState(), p.AppliesPlan()}); got != want || ticket.Label() != note {
			t.Errorf("%s: got %+v with label %q, want %+v", note, got, ticket.Label(), want)
		}
	}
}

func TestANoteReplacesThePurposeInTheLabel(t *testing.T) {
	if got := (Ticket{Purpose: EditState, Note: "push"}).Label(); got != "push" {
		t.Errorf("got %q", got)
	}
}
