package value

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// login returns an object with a public field and a nested password.
func login(password cty.Value) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"user": cty.StringVal("admin"), "passwords": cty.TupleVal([]cty.Value{password})})
}

func TestMarksApplyToOnePartOnly(t *testing.T) {
	secret := cty.StringVal("it is correct-horse")
	for name, c := range map[string]struct{ got, want cty.Value }{
		"MarkCopies":       {MarkCopies(login(secret), redact.New("correct-horse")), login(secret.Mark(stack.Sensitive))},
		"Masked":           {Masked(login(secret.Mark(stack.Sensitive))), login(cty.StringVal(redact.Mask))},
		"WithoutEphemeral": {WithoutEphemeral(login(secret.Mark(stack.Ephemeral))), login(cty.NullVal(cty.DynamicPseudoType))},
	} {
		if !c.got.RawEquals(c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}

func TestStoredValuesKeepTheirMarks(t *testing.T) {
	secret := cty.StringVal("correct-horse")
	want := map[string]cty.Value{
		"plain": login(secret), "part": login(secret.Mark(stack.Sensitive)), "whole": login(secret).Mark(stack.Sensitive),
		"unknown": cty.UnknownVal(cty.String).Mark(stack.Sensitive),
	}
	blobs := &source.Memory{}
	hash, err := Put(blobs, want)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Get(blobs, hash)
	if err != nil || !cty.ObjectVal(got).RawEquals(cty.ObjectVal(want)) {
		t.Errorf("got %#v and %v", got, err)
	}
}

func TestEphemeralValuesAreNeverStored(t *testing.T) {
	token := cty.StringVal("short-lived")
	stored, err := OfUnit(&stack.Unit{
		Module: &stack.Module{Variables: map[string]stack.Variable{"declared": {Ephemeral: true}}},
		Inputs: map[string]stack.Input{
			"declared": {Value: token}, "marked": {Value: login(token.Mark(stack.Ephemeral))}, "size": {Value: cty.StringVal("large")},
		},
		Providers: []stack.Provider{{Name: "aws", Config: stack.Body{Attributes: map[string]cty.Value{
			"token": token.Mark(stack.Ephemeral), "region": cty.StringVal("eu-west-1"),
		}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{"short-lived": false, "large": true, "eu-west-1": true} {
		if stored.Mentions(text) != want {
			t.Errorf("%s: want stored to be %t", text, want)
		}
	}
}
