package run

import (
	"encoding/json"
	"testing"

	"github.com/terrace/terrace/internal/stack"
)

func TestAKindIsStoredAsTheReleasedFlags(t *testing.T) {
	for kind, stored := range map[Kind]string{
		KindPlan:            `{"mode":"normal"}`,
		KindApply:           `{"apply":true,"mode":"normal"}`,
		KindSpeculative:     `{"mode":"normal","speculative":true}`,
		KindDriftCheck:      `{"mode":"normal","drift":true}`,
		KindDriftCorrection: `{"apply":true,"mode":"normal","drift":true}`,
	} {
		text, err := json.Marshal(Request{Kind: kind, Mode: stack.Normal})
		if err != nil || string(text) != stored {
			t.Errorf("kind %d is stored as %s, %v", kind, text, err)
		}
		var read Request
		if err := json.Unmarshal([]byte(stored), &read); err != nil || read.Kind != kind || read.Mode != stack.Normal {
			t.Errorf("%s is read as %+v, %v", stored, read, err)
		}
	}
}

func TestASpeculativeRunCannotBeMadeToApply(t *testing.T) {
	var read Request
	if err := json.Unmarshal([]byte(`{"apply":true,"speculative":true}`), &read); err != nil {
		t.Fatal(err)
	}
	if kind := read.Kind.Applying(); kind.Applies() || kind.CanApply() {
		t.Errorf("it became kind %d", kind)
	}
}
