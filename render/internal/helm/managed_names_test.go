package helm

import (
	"errors"
	"testing"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/report"
)

func TestAFailureIsShownOnlyIfOtherSecretsGiveItToo(t *testing.T) {
	refused := func(advice string) attempt {
		return attempt{gaps: lookup.Gaps{Refusals: []report.Refusal{{Reason: report.ReasonForbidden, Advice: advice}}}}
	}

	for name, c := range map[string]struct {
		actual, other attempt
		want          bool
	}{
		"neither fails":                {want: true},
		"only the other fails":         {other: attempt{err: errors.New("a")}, want: true},
		"the same error":               {actual: attempt{err: errors.New("a")}, other: attempt{err: errors.New("a")}, want: true},
		"an error that holds a value":  {actual: attempt{err: errors.New("a")}, other: attempt{err: errors.New("b")}},
		"an error of its own":          {actual: attempt{err: errors.New("a")}},
		"the same refusal":             {actual: refused("a"), other: refused("a"), want: true},
		"a refusal that holds a value": {actual: refused("a"), other: refused("b")},
	} {
		if got := c.actual.failsLike(c.other); got != c.want {
			t.Errorf("%s: it is shown: got %t, want %t", name, got, c.want)
		}
	}
}
