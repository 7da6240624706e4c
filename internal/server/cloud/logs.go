package cloud

import (
	"math"
	"time"
)

// logOf is what a link to a log is for.
type logOf struct {
	Run   string `json:"run"`
	Apply bool   `json:"apply,omitempty"`
}

// A client reads a whole log through one link, however long the run takes.
var logLinks = links[logOf]{"log", 24 * time.Hour}

// The marks around a log. The clients drop the first three lines of an apply's.
const (
	logStart   = "\x02"
	applyStart = logStart + "\n\n\n"
	logEnd     = "\x03"
)

func readLog(c *call, of logOf) error {
	r, err := c.s.RemoteRun(c.ctx(), of.Run)
	if err != nil {
		return err
	}
	start, log := logStart, r.Told.Plan
	if of.Apply {
		start, log = applyStart, r.Told.Apply
	}
	text := start + log.Text
	if log.Ended {
		text += logEnd
	}
	text = text[min(c.positive("offset", 0), len(text)):]
	text = text[:min(c.positive("limit", math.MaxInt32), len(text))]
	return c.sendFile("text/plain; charset=utf-8", []byte(text))
}
