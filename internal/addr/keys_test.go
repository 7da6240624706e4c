package addr

import (
	"slices"
	"testing"
)

func TestWithoutKeys(t *testing.T) {
	for address, want := range map[string]string{
		`module.a["x.y"].t.b[0]`: "module.a.t.b",
		`aws_*.db[*]`:            "aws_*.db",
		`t.b[eu]`:                "t.b",
		`t.b["é\"]"].c["\\"]`:    "t.b.c",
		`t.b["${\"].c"].d`:       "t.b.d",
		`t.b["\d"].c[1]`:         "t.b.c",
		"t.b[\"\xff\\\"\"].c":    "t.b.c",
		`t.b["open`:              `t.b["open`,
		`t.b["open\"]`:           `t.b["open\"]`,
		`t.b[`:                   `t.b[`,
	} {
		if got := WithoutKeys(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestSteps(t *testing.T) {
	for address, want := range map[string][]Step{
		"":                       nil,
		`module.a["x.y"].t.b[0]`: {{"module", ""}, {"a", `["x.y"]`}, {"t", ""}, {"b", "[0]"}},
		`t.b["\"]."]`:            {{"t", ""}, {"b", `["\"]."]`}},
		`t.b["a"b.c"]`:           {{"t", ""}, {"b", `["a"b.c"]`}},
	} {
		if got := Steps(address); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}
