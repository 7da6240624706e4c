package cloud

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// largeState returns a state of about 100 MB, made of some resources that hold random text, which hardly compresses.
func largeState(serial int64, resources int) file {
	random := make([]byte, 100_000_000/resources*3/4)
	text := fmt.Appendf(nil, `{"version": 4, "terraform_version": "1.5.0", "serial": %d, "lineage": "large", "outputs": {"n": {"value": 1, "type": "number"}}, "resources": [`, serial)
	for i := range resources {
		_, _ = rand.Read(random)
		text = fmt.Appendf(text, `{"mode": "managed", "type": "terraform_data", "name": "r%d", "provider": "provider[\"terraform.io/builtin/terraform\"]",
			"instances": [{"attributes": {"id": "id-%[1]d", "input": {"type": "string", "value": "%s"}}}]},`, i, base64.StdEncoding.AppendEncode(nil, random))
	}
	return file{"large", serial, append(bytes.TrimSuffix(text, []byte(",")), "]}"...)}
}

// peakMemory returns the most bytes that a process has had in memory.
func peakMemory(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Must(b, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	rig.Must(b, err)
	return kilobytes * 1024
}

// BenchmarkLargeState reports the server's peak memory as a multiple of a state's size. In each round a new version goes
// up, is indexed and comes down, and its outputs are read.
func BenchmarkLargeState(b *testing.B) {
	for _, store := range []string{"SQLite", "PostgreSQL"} {
		for _, resources := range []int{1, 20_000} {
			b.Run(fmt.Sprint(store, "/", resources, "-resources"), func(b *testing.B) {
				o := rig.Options{TLS: true}
				if store == "PostgreSQL" {
					o.Store, o.Env = testenv.Postgres(b), []string{"TERRACE_KEY=the key of this benchmark's store"}
				}
				s := rig.NewServer(b, o)
				s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "cli_driven": true}, nil)
				c := connect(b, s, rig.AdminToken)
				c.lock()
				var state file
				for b.Loop() {
					state = largeState(state.serial+2, resources)
					rig.Must(b, c.push(state))
					s.Call(http.MethodGet, "/resources?q=id-0", nil, nil)
					if !bytes.Equal(c.pull(), state.text) {
						b.Fatal("another state came down")
					}
					_, err := c.StateVersionOutputs.ReadCurrent(b.Context(), c.workspace.ID)
					rig.Must(b, err)
				}
				b.ReportMetric(peakMemory(b, s.PID())/float64(len(state.text)), "peak/size")
			})
		}
	}
}
