package web

import (
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	eventsPath = "/events"
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 20 * time.Second
)

// events streams a signal, with no content, whenever something changes. The page then reloads itself, with the usual permission checks.
func events(v *visit) error {
	changed, err := v.s.Watch(v.ctx(), v.query.Get("stack"), v.query.Get("run"))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no")
	stream, beat := http.NewResponseController(v.w), time.NewTicker(heartbeat)
	defer beat.Stop()
	send := func(message string) bool {
		_ = stream.SetWriteDeadline(time.Now().Add(2 * heartbeat))
		_, err := io.WriteString(v.w, message+"\n\n")
		return err == nil && stream.Flush() == nil
	}
	for open := send("retry: 2000"); open; {
		message := ": alive"
		select {
		case _, open = <-changed:
			message = "data: changed"
		case <-beat.C:
		}
		// If the caller's grants have changed, end the stream. The browser reconnects, and is authorised again.
		open = open && v.callerUnchanged() && send(message)
	}
	return nil
}

func (v *visit) callerUnchanged() bool {
	now, err := v.s.Auth.Refresh(v.who)
	return err == nil && slices.Equal(now.Grants, v.who.Grants)
}
