package git

import "testing"

func FuzzBlame(f *testing.F) {
	f.Add("abc 1 1 2\nauthor Developer\nauthor-time 1\nsummary a b c\nboundary\nfilename x\n000 3 3 1\nfilename x\n")
	f.Fuzz(func(t *testing.T, out string) {
		blamed, _ := parseBlame(out)
		if len(blamed.hunks) > len(out)/6 {
			t.Errorf("%d hunks come from %d bytes", len(blamed.hunks), len(out))
		}
	})
}
