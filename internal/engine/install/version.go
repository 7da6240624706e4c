package install

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/stack"
)

// smallestEngine is below the size of any real engine and above that of a version manager's shim.
const smallestEngine = 24 << 20

// versionOf returns a program's version, from the cache while the file is unchanged.
func (f *finder) versionOf(ctx context.Context, name stack.EngineName, path string) (string, error) {
	cacheFile := f.versionCacheFile(name, path)
	if cacheFile == "" {
		return f.runVersion(ctx, path)
	}
	if saved, err := os.ReadFile(cacheFile); err == nil {
		if v, err := parseVersionOutput(saved); err == nil {
			return v, nil
		}
	}
	v, err := f.runVersion(ctx, path)
	// A half-written file does not parse, and a cache that cannot be written only costs time.
	if err == nil && os.MkdirAll(filepath.Dir(cacheFile), 0o755) == nil {
		_ = os.WriteFile(cacheFile, fmt.Appendf(nil, `{"terraform_version":%q}`, v), 0o644)
	}
	return v, err
}

// versionCacheFile returns "" for a version manager's shim, whose answer changes while its file stays the same.
func (f *finder) versionCacheFile(name stack.EngineName, path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || f.Cache == "" || !strings.HasPrefix(filepath.Base(target), string(name)) {
		return ""
	}
	info, err := os.Stat(target)
	if err != nil || info.Size() < smallestEngine {
		return ""
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %d %d", target, info.Size(), info.ModTime().UnixNano()))
	return filepath.Join(f.Cache, "engines", "versions", fmt.Sprintf("%x.json", key[:16]))
}

// runVersion runs `version -json` away from the user's folder, CLI configuration and TF_ settings, any of which can break it.
func (f *finder) runVersion(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "terrace-version")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	config := filepath.Join(dir, "empty.tfrc")
	if err := os.WriteFile(config, nil, 0o600); err != nil {
		return "", err
	}
	env := slices.DeleteFunc(slices.Clone(f.Env), func(entry string) bool {
		return strings.HasPrefix(strings.ToUpper(entry), "TF_")
	})
	env = append(env, "CHECKPOINT_DISABLE=1", "GOGC=400", "TF_CLI_CONFIG_FILE="+config)
	out, err := backoff.Retry(ctx, func() ([]byte, error) {
		cmd := exec.CommandContext(ctx, path, "version", "-json")
		cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, 5*time.Second
		out, err := cmd.Output()
		// A new file is busy while a child process that was forked during its download still has it open.
		if err != nil && !errors.Is(err, syscall.ETXTBSY) {
			return nil, backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)))
	if err != nil {
		return "", fmt.Errorf("`version -json` failed: %w", err)
	}
	return parseVersionOutput(out)
}

// parseVersionOutput skips whatever a wrapper prints around the JSON. OpenTofu keeps Terraform's name for the field.
func parseVersionOutput(out []byte) (string, error) {
	var answer struct {
		Version string `json:"terraform_version"`
	}
	if start := bytes.IndexByte(out, '{'); start >= 0 && json.NewDecoder(bytes.NewReader(out[start:])).Decode(&answer) == nil {
		if v, err := version.NewSemver(answer.Version); err == nil {
			return v.String(), nil
		}
	}
	return "", errors.New("`version -json` printed no version")
}
