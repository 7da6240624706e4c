package testenv

import (
	"fmt"
	"net/http"
	"strings"
)

// PutLFS stores a Git LFS object, whose ID is the SHA-256 of its content, as git lfs push does.
func (g *GiteaServer) PutLFS(repo, id, content string) {
	g.t.Helper()
	address := fmt.Sprintf("%s/info/lfs/objects/%s/%d", g.PushURL(repo), id, len(content))
	request, err := http.NewRequest(http.MethodPut, address, strings.NewReader(content))
	must(g.t, err)
	response, err := http.DefaultClient.Do(request)
	must(g.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		g.t.Fatalf("gitea: storing LFS object %s: %s", id, response.Status)
	}
}
