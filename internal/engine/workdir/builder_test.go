package workdir

import "testing"

func TestACommittedStateIsRescuedOnlyIfAStepWroteToIt(t *testing.T) {
	d := At(t.TempDir())
	build := func(content string) {
		must(t, d.Build(specOf(t, map[string]string{"app/main.tf": "", "net.tfstate": content}, nil)))
		wantFiles(t, d, map[string]string{"net.tfstate": content})
	}
	build("one")
	build("two")
	if got := d.Rescued(); len(got) > 0 {
		t.Errorf("rescued %v", got)
	}
	write(t, d.Abs("net.tfstate"), "written")
	build("two")
	if got := d.Rescued(); len(got) != 1 || contentOf(got[0]) != "written" {
		t.Errorf("rescued %v", got)
	}
}
