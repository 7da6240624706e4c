package addr

import "testing"

func TestKeysComeOffWhateverTheyHold(t *testing.T) {
	for _, k := range []string{"eu", `a"]b`, "${x}", `\`, "a.b[0]", ""} {
		if got := Component("db").Keyed(k).Block(); got != "db" {
			t.Errorf("key %q: block is %q", k, got)
		}
	}
}

func TestPatternMatches(t *testing.T) {
	for _, c := range []struct {
		pattern Pattern
		address string
		want    bool
	}{
		{"aws_db_instance.*", "aws_db_instance.main", true},
		{"aws_db_instance.*", `module.a["x.y"].module.b.aws_db_instance.main[0]`, true},
		{"aws_db_instance.*", "aws_db_instance_role.main", false},
		{"aws_db_instance.main", "aws_db_instance.main[3]", true},
		{"aws_db_instance.main", "aws_db_instance.main2", false},
		{`aws_db_instance.main["a"]`, `aws_db_instance.main["a"]`, true},
		{`aws_db_instance.main["a"]`, `aws_db_instance.main["b"]`, false},
		{"module.db", "module.db[0].aws_db_instance.main", true},
		{"module.db.aws_db_instance.main", "module.db[0].aws_db_instance.main", true},
		{"module.m.x.db[0]", `module.m["eu"].x.db[0]`, true},
		{"module.m.x.db[0]", `module.m["eu"].x.db[1]`, false},
		{"module.m.x.db[*]", `module.m["e.u"].x.db["a"]`, true},
		{"module.m[*].x.db[*]", "module.m.x.db", true},
		{"x.db[*]", "x.db2", false},
		{`module.m["eu"].module.n.x.db`, `module.m["eu"].module.n[1].x.db[0]`, true},
		{`module.m["eu"].module.n.x.db`, `module.m["us"].module.n[1].x.db[0]`, false},
		{`x.db["a.b"]`, `x.db["a[0].b"]`, false},
		{"module.db", "module.dbx.aws_db_instance.main", false},
	} {
		if got := c.pattern.Matches(c.address); got != c.want {
			t.Errorf("%s on %s: got %v", c.pattern, c.address, got)
		}
	}
}
