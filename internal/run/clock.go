package run

import "time"

// Now is the current time, as records store it.
func Now() time.Time { return time.Now().UTC() }
