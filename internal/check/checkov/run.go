package checkov

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/sandbox"
)

// inputDir stands, in a job's arguments, for the folder that its files are written to.
const inputDir = "<input>"

// job is one run of Checkov.
type job struct {
	args  []string
	files map[string][]byte
}

func (j job) key() string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q", j.args)
	for _, name := range slices.Sorted(maps.Keys(j.files)) {
		_, _ = fmt.Fprintf(sum, "%q %d\n%s", name, len(j.files[name]), j.files[name])
	}
	return string(sum.Sum(nil))
}

// output is the result of one run of Checkov. Both streams can hold values, so neither goes into an error.
type output struct {
	code           int
	stdout, stderr []byte
}

var exceptionName = regexp.MustCompile(`(?m)^((?:[a-z_]+\.)*[A-Z][A-Za-z]*(?:Error|Exception))(?::|\r?$)`)

func (o output) ending() string {
	text := fmt.Sprintf("exit status %d", o.code)
	if o.code < 0 {
		text = "killed by a signal"
	}
	if all := exceptionName.FindAllSubmatch(o.stderr, -1); all != nil {
		text += ", " + string(all[len(all)-1][1])
	}
	return text
}

func stopped(ctx context.Context) error {
	return fmt.Errorf("the Checkov scan did not finish: %w", context.Cause(ctx))
}

// run carries out a job in a folder of its own: in the worker if there is one, else with the plain program.
func (s *Scanner) run(ctx context.Context, j job) (output, error) {
	s.mu.Lock()
	if s.life.Err() != nil {
		s.mu.Unlock()
		return output{}, errClosed
	}
	s.busy.Add(1)
	s.mu.Unlock()
	defer s.busy.Done()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errClosed) })()
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return output{}, stopped(ctx)
	}
	ctx, release := context.WithTimeoutCause(ctx, timeLimit, diag.Errorf("Checkov timed out",
		"It ran for more than %s. Split the module, or leave large files out with skip-path in .checkov.yaml.", timeLimit))
	defer release()

	dir, err := privateDir(s.temp)
	if err != nil {
		return output{}, fmt.Errorf("making a folder for Checkov: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	args, err := j.write(dir)
	if err != nil {
		return output{}, fmt.Errorf("writing Checkov's input: %w", err)
	}
	rules, err := s.program.rules(dir, homeIn(dir))
	if err != nil {
		return output{}, err
	}
	out, ok := s.warmWorker().run(ctx, dir, args, rules)
	if !ok && ctx.Err() == nil {
		out, err = s.program.run(ctx, dir, args, rules)
	}
	if ctx.Err() != nil {
		return output{}, stopped(ctx)
	}
	return out, err
}

// privateDir makes a folder with an empty home in it, and returns its real, absolute path.
func privateDir(temp string) (string, error) {
	temp, err := filepath.Abs(cmp.Or(temp, os.TempDir()))
	if err != nil {
		return "", err
	}
	temp, err = filepath.EvalSymlinks(temp)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(temp, "checkov")
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(homeIn(dir), 0o700); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return dir, nil
}

func homeIn(dir string) string { return filepath.Join(dir, "home") }

func (j job) write(dir string) (args []string, err error) {
	input := filepath.Join(dir, "input")
	for name, content := range j.files {
		file := filepath.Join(input, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return nil, err
		}
	}
	for _, arg := range j.args {
		args = append(args, filepath.FromSlash(strings.Replace(arg, inputDir, input, 1)))
	}
	return args, nil
}

func (p program) run(ctx context.Context, dir string, args []string, rules *sandbox.Rules) (output, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Dir, cmd.Env = homeIn(dir), p.environment(homeIn(dir))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second
	killAsGroup(cmd)
	rules.Apply(cmd)
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		return output{}, diag.Errorf("Checkov does not run", "%v. Reinstall Checkov.", err)
	}
	return output{cmd.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes()}, nil
}
