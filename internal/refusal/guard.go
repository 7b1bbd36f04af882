package refusal

import (
	"path"
	"runtime"
	"strings"

	"github.com/driftaudit/driftaudit/report"
)

// Guard runs f and turns a panic into a refusal that says where it happened but not with what value.
// Every goroutine that handles objects runs under it.
func Guard(f func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = New(report.ReasonInternal, "driftaudit crashed in %s. Please report that as a bug.", panicSite())
		}
	}()

	return f()
}

func panicSite() string {
	pcs := make([]uintptr, 16)

	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return path.Base(frame.Function)
		}
	}
}
