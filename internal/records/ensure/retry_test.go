package ensure

import (
	"context"
	"errors"
	"testing"
)

func TestOnlyBusyStorageIsRetried(t *testing.T) {
	busy, denied := errors.New("busy"), errors.New("denied")
	isBusy := func(err error) bool { return errors.Is(err, busy) }
	answers := []error{busy, denied, nil}
	tries := 0
	err := retryWhileBusy(t.Context(), isBusy, func() error {
		tries++
		return answers[tries-1]
	})
	if tries != 2 || !errors.Is(err, denied) {
		t.Errorf("%d tries gave %v", tries, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := retryWhileBusy(ctx, isBusy, func() error { return busy }); !errors.Is(err, busy) {
		t.Errorf("after a cancel, got %v", err)
	}
}
