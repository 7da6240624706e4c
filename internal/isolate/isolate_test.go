package isolate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

var toy = Task[string, string]{Name: "toy", Limits: Limits{time.Minute, 2 * sharedMemory}, Do: play}

func init() { toy.Serve() }

var hoard [][]byte

func play(job *Job, order string) string {
	job.At(diag.Pos{File: "toy.hcl", Line: 3})
	switch verb, object, _ := strings.Cut(order, " "); verb {
	case "pid":
		return strconv.Itoa(os.Getpid())
	case "environment":
		return strings.Join(os.Environ(), " ")
	case "read":
		content, _ := job.Tree().ReadFile(object)
		return string(content)
	case "call":
		conn, err := net.Dial("tcp", object)
		if err != nil {
			return err.Error()
		}
		defer conn.Close()
		spin()
	case "spin":
		spin()
	case "grow":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "take":
		mib, _ := strconv.Atoi(object)
		hoard = append(hoard, make([]byte, mib<<20))
		spin()
	case "hold":
		hoard = append(hoard, make([]byte, sharedMemory+32<<20))
		for memoryInUse() > sharedMemory && os.Args[3] == strconv.Itoa(sharedMemory) { // until the watch has seen it
			time.Sleep(time.Millisecond)
		}
		return play(job, "read "+object)
	case "recurse":
		return strconv.Itoa(recurse(0))
	case "answer":
		return strings.Repeat("a", maxResult+1)
	}
	panic(order)
}

func spin() {
	for n := 1; n != 0; n++ {
		continue
	}
}

func recurse(n int) int {
	if n < 0 {
		return 0
	}
	return recurse(n+1) + 1
}

func do(t *testing.T, tree *source.Tree, order string) string {
	t.Helper()
	out, err := toy.Run(t.Context(), tree, order)
	if err != nil {
		t.Errorf("%s: %v", order, err)
	}
	return out
}

func TestEachCauseIsToldApart(t *testing.T) {
	for order, c := range map[string]struct {
		limits Limits
		want   Cause
	}{
		"spin":         {Limits{Time: 500 * time.Millisecond}, Time},
		"grow":         {Limits{Memory: 64 << 20}, Memory},
		"take 1000":    {want: Memory},
		"take 1000000": {want: Memory},
		"recurse":      {want: Depth},
		"answer":       {want: Size},
		"hunter2":      {want: Crash},
	} {
		restore := Lower(c.limits)
		_, err := toy.Run(t.Context(), nil, order)
		limits := toy.limits()
		restore()
		stopped, ok := errors.AsType[*Stopped](err)
		if !ok || stopped.Cause != c.want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %#v, want cause %d", order, err, c.want)
		} else if c.want == Memory && (stopped.Limits != limits || stopped.Pos.String() != "toy.hcl:3") {
			t.Errorf("%s: got %#v, want the whole limits and the place", order, stopped)
		}
	}
}

func TestAProcessIsKeptAndReplaced(t *testing.T) {
	first := do(t, nil, "pid")
	if again := do(t, nil, "pid"); again != first || first == strconv.Itoa(os.Getpid()) {
		t.Fatalf("jobs ran in %s and %s, and the test in %d", first, again, os.Getpid())
	}
	idle.processes[len(idle.processes)-1].kill()
	if next := do(t, nil, "pid"); next == first {
		t.Errorf("a job ran in the killed process %s", first)
	}
}

func TestAJobSeesOnlyItsOwnTree(t *testing.T) {
	t.Setenv("TERRACE_KEY", "hunter2")
	Close()
	a, b := source.FromMap(".", map[string]string{"f": "a"}), source.FromMap(".", map[string]string{"f": "b"})
	got := do(t, a, "read f") + do(t, a, "read f") + do(t, b, "read f")
	if env := do(t, a, "environment"); strings.Contains(env, "hunter2") {
		t.Errorf("the environment is %q", env)
	}
	got += do(t, a, "read f")
	if got != "aaba" {
		t.Errorf("read %q", got)
	}
}

// crowd records how many jobs are reading a file at once.
type crowd struct {
	source.Blobs
	now, overlaps atomic.Int32
}

func (c *crowd) Blob(h source.Hash) ([]byte, error) {
	if c.now.Add(1) > 1 {
		c.overlaps.Add(1)
	}
	defer c.now.Add(-1)
	time.Sleep(200 * time.Millisecond) // room for an overlap, which passing does not depend on
	return c.Blobs.Blob(h)
}

func TestLargeJobsTakeTurns(t *testing.T) {
	tree := source.FromMap(".", map[string]string{"f": "a"})
	readers := &crowd{Blobs: tree.Blobs}
	tree.Blobs = readers
	var jobs sync.WaitGroup
	for range 3 {
		jobs.Go(func() {
			if got := do(t, tree, "hold f"); got != "a" {
				t.Errorf("read %q", got)
			}
		})
	}
	jobs.Wait()
	if readers.overlaps.Load() > 0 {
		t.Error("two jobs held more than the shared memory at once")
	}
}

// busyChild has start begin a job that spins, and returns a function that waits for the job's process to end.
func busyChild(t *testing.T, start func(order string)) (await func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	defer time.AfterFunc(time.Minute, func() { listener.Close() }).Stop()
	start("call " + listener.Addr().String())
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the process is still running")
		}
	}
}

func TestCancellingKillsTheProcess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	await := busyChild(t, func(order string) {
		go func() {
			_, err := toy.Run(ctx, nil, order)
			failed <- err
		}()
	})
	cancel()
	await()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAProcessDiesWithItsParent(t *testing.T) {
	if os.Getenv("BE_PARENT") != "" {
		order, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		do(t, nil, strings.TrimSpace(order))
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], fmt.Sprintf("-test.run=^%s$", t.Name()))
	parent.Env = append(os.Environ(), "BE_PARENT=1")
	await := busyChild(t, func(order string) {
		parent.Stdin = strings.NewReader(order + "\n")
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
	})
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // it was killed
	await()
}
