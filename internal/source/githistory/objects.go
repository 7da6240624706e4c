package githistory

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
)

// objects reads a repository's objects through one long-running git process, because a history needs thousands of them.
type objects struct {
	cmd   *exec.Cmd
	in    io.WriteCloser
	out   *bufio.Reader
	trees *simplelru.LRU[string, []treeEntry] // parsed trees, by the name that they were asked for
}

const maxCachedTrees = 4096

type treeEntry struct{ mode, name, id string }

func openObjects(ctx context.Context, top string) (*objects, error) {
	trees, err := simplelru.NewLRU[string, []treeEntry](maxCachedTrees, nil)
	if err != nil {
		return nil, err
	}
	cmd := git.Command(ctx, top, "cat-file", "--batch")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &objects{cmd, in, bufio.NewReader(out), trees}, cmd.Start()
}

func (o *objects) close() {
	_ = o.in.Close()
	_ = o.cmd.Wait() // read has already reported any error
}

// read returns the ID and the content of the object that git knows by name.
func (o *objects) read(name string) (id string, content []byte, err error) {
	var header string
	_, err = fmt.Fprintln(o.in, name)
	if err == nil {
		header, err = o.out.ReadString('\n')
	}
	fields := strings.Fields(header)
	if err != nil || len(fields) != 3 {
		return "", nil, diag.Errorf("Git cannot read the history", "The repository does not have object %s. If it is a partial clone, clone it again without --filter.", name)
	}
	size, _ := strconv.Atoi(fields[2])
	if size > source.MaxFileSize {
		_, err = o.out.Discard(size + 1)
		return fields[0], nil, err
	}
	content = make([]byte, size+1)
	_, err = io.ReadFull(o.out, content)
	return fields[0], content[:size], err
}

func (o *objects) tree(name string) ([]treeEntry, error) {
	if entries, ok := o.trees.Get(name); ok {
		return entries, nil
	}
	id, rest, err := o.read(name)
	var entries []treeEntry
	for size := len(id) / 2; len(rest) > 0; {
		head, tail, _ := bytes.Cut(rest, []byte{0})
		if len(tail) < size {
			return nil, diag.Errorf("Git cannot read the history", "Tree %s is damaged. Run git fsck to check the repository.", id)
		}
		mode, base, _ := strings.Cut(string(head), " ")
		if base != "" && base != "." && base != ".." && !strings.Contains(base, "/") {
			entries = append(entries, treeEntry{mode, base, hex.EncodeToString(tail[:size])})
		}
		rest = tail[size:]
	}
	if err == nil {
		o.trees.Add(name, entries)
	}
	return entries, err
}
