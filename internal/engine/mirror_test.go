package engine

import "testing"

func TestLockingUsesAMirrorOnlyWhereNoRegistryIsAllowed(t *testing.T) {
	const folder, site = "filesystem_mirror {\npath = \"/m\"\n}\n", "network_mirror {\nurl = \"https://m.example.com/\"\n}\n"
	for methods, want := range map[string]string{
		folder:                 "-fs-mirror=/m",
		site + folder:          "-net-mirror=https://m.example.com/",
		folder + "direct {}\n": "",
		"{{":                   "",
	} {
		if got := mirrorIn([]byte("provider_installation {\n" + methods + "}\n")); got != want {
			t.Errorf("%q: got %q, want %q", methods, got, want)
		}
	}
}
