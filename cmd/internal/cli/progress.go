package cli

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// progressEvery is the time between two updates of the progress line, and before the first.
const progressEvery = 500 * time.Millisecond

// showProgress counts objects on a terminal's standard error, and gives a function that clears the line.
func (u *auditor) showProgress() (stop func()) {
	if !u.ErrTerminal {
		return func() {}
	}
	var seen atomic.Int64
	u.request.Progress = func(objects int) { seen.Store(int64(objects)) }
	done := make(chan struct{})
	var group sync.WaitGroup
	group.Go(func() {
		for shown := false; ; shown = true {
			select {
			case <-time.After(progressEvery):
				_, _ = fmt.Fprintf(u.Stderr, "\rReading the cluster: %d objects so far", seen.Load())
			case <-done:
				if shown {
					_, _ = fmt.Fprint(u.Stderr, "\r\x1b[K")
				}

				return
			}
		}
	})

	return func() {
		close(done)
		group.Wait()
	}
}
