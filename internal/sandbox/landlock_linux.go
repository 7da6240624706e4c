package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The launcher runs from init, so that it works in every binary that links this package.
func init() {
	if len(os.Args) > 3 && os.Args[0] == launcher {
		fmt.Fprintf(os.Stderr, "The sandbox cannot start %s: %v\n", os.Args[2], launch(abi(), os.Args[1], os.Args[2], os.Args[3:]))
		os.Exit(126)
	}
}

// Available says why programs cannot be sandboxed here, if they cannot.
func Available() error {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return fmt.Errorf("this kernel has no Landlock (%w): it needs Linux 5.13 or later, with landlock in its lsm= list", err)
	}
	if version < truncateABI && auditArch[runtime.GOARCH] == 0 {
		return fmt.Errorf("on %s the sandbox needs Linux 6.2 or later", runtime.GOARCH)
	}
	return nil
}

func abi() int {
	version, _ := ll.LandlockGetABIVersion() // without one, no ruleset can be made
	return version
}

const (
	truncateABI = 3
	scopeABI    = 6

	readAccess   = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	deviceAccess = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	fileAccess   = deviceAccess | ll.AccessFSExecute
	noAccess     = ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev
)

// Ruleset returns the rules with all the rights that this kernel knows.
func (r *Rules) Ruleset() Ruleset { return r.ruleset(abi()) }

func (r *Rules) ruleset(abi int) Ruleset {
	set := Ruleset{Handled: ll.AccessFSRefer - 1, Paths: map[string]uint64{}}
	for since, right := range map[int]uint64{2: ll.AccessFSRefer, truncateABI: ll.AccessFSTruncate, 5: ll.AccessFSIoctlDev, 9: ll.AccessFSResolveUnix} {
		if abi >= since {
			set.Handled |= right
		}
	}
	if abi >= scopeABI {
		set.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	grant := func(paths []string, access uint64) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				set.Paths[path] |= access & set.Handled
			} else if err == nil {
				set.Paths[path] |= access & set.Handled & fileAccess
			}
		}
	}
	grant(r.Read, readAccess)
	grant(devices, deviceAccess)
	grant(r.Write, set.Handled&^noAccess)
	return set
}

// launch sandboxes this process and executes the program. It returns only if it fails. It restricts one thread, which
// is enough since exec ends all the others.
func launch(abi int, encoded, program string, args []string) error {
	var rules Rules
	if err := json.Unmarshal([]byte(encoded), &rules); err != nil {
		return err
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up privileges: %w", err)
	}
	if err := rules.ruleset(abi).enforce(); err != nil {
		return fmt.Errorf("applying Landlock: %w", err)
	}
	if abi < truncateABI {
		if err := forbidTruncation(); err != nil {
			return fmt.Errorf("applying seccomp: %w", err)
		}
	}
	// With no new privileges, not even root gets them back from exec.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	var env []string
	for _, pair := range os.Environ() {
		if pair, ok := strings.CutPrefix(pair, envPrefix); ok {
			env = append(env, strings.ReplaceAll(pair, OwnPID, strconv.Itoa(os.Getpid())))
		}
	}
	return syscall.Exec(program, args, env)
}

func (set Ruleset) enforce() error {
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: set.Handled, Scoped: set.Scoped}, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	for path, access := range set.Paths {
		at, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err == nil {
			err = ll.LandlockAddPathBeneathRule(fd, &ll.PathBeneathAttr{AllowedAccess: access, ParentFd: at}, 0)
			_ = unix.Close(at)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return ll.LandlockRestrictSelf(fd, 0)
}
