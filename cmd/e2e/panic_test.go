package e2e

import (
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/report"
)

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic(marker) }

func TestAPanicIsARefusalWithoutItsValue(t *testing.T) {
	t.Parallel()
	o := call{args: []string{"-n", "shop", "--release", "shop", "--from", "-"}, input: panicking{}}.report(t).
		wantRefusal(report.ReasonInternal)
	if !strings.Contains(o.stdout, "crashed in") || strings.Contains(o.stderr, "goroutine") {
		t.Errorf("want where it crashed and no trace, got:\n%s%s", o.stdout, o.stderr)
	}
}
