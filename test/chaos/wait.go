package main

import (
	"context"
	"fmt"
	"time"
)

// waitTimeout only ends a wait that would hang.
const waitTimeout = time.Minute

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func eventually(ctx context.Context, what string, attempt func() error) error {
	for giveUp := time.Now().Add(waitTimeout); ; pause(ctx, 5*time.Millisecond) {
		err := attempt()
		if err == nil {
			return nil
		} else if ctx.Err() != nil || time.Now().After(giveUp) {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
	}
}
