package saved

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/cmd/internal/output/hosting"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

func cutOff(line int) error {
	return fmt.Errorf("line %d: the log is cut off in the middle of its hosting lines; fetch the whole log", line)
}

// logRun is the hosting lines of one run, as far as they have been read.
type logRun struct {
	blocks      []*result.Result
	multiTarget bool
	// said holds the lines of the block that is open.
	said map[string]string
	last int
}

func parseLog(log []byte) ([]*result.Result, error) {
	lines, err := hostingLines(log)
	if err != nil {
		return nil, err
	}
	var results []*result.Result

	open := map[string]*logRun{}
	for _, l := range lines {
		if !strings.HasPrefix(l.key, "audit") && l.value != "" {
			continue // Another program's line.
		}

		if l.key == "audit_targets" && l.value == "0" && open[l.writer] == nil && len(results) > 0 &&
			results[len(results)-1].Verdict == report.Refused {
			results[len(results)-1].MultiTarget = true // The run was refused before it had a target.
			continue
		}

		if open[l.writer] == nil {
			open[l.writer] = &logRun{said: map[string]string{}}
		}
		run := open[l.writer]

		run.last = l.number
		if done, err := run.read(l); err != nil {
			return nil, err
		} else if done {
			whole := result.Join(run.blocks)
			whole.MultiTarget = run.multiTarget
			results = append(results, whole)
			delete(open, l.writer)
		}
	}

	for _, run := range open {
		return nil, cutOff(run.last)
	}

	if len(results) == 0 {
		return nil, errNoReport
	}

	return results, nil
}

// read takes one line, and reports whether it ends the run.
func (run *logRun) read(l line) (done bool, err error) {
	var block *result.Result
	switch l.key {
	case "audit":
		block, err = run.payload(l)
	case "audit_refused":
		block = run.refused(l)
	case "audit_targets":
		targets := 0
		for _, b := range run.blocks {
			targets += len(b.Targets)
		}

		if run.multiTarget = true; len(run.said) > 0 || l.value != strconv.Itoa(targets) || len(run.blocks) == 0 {
			return false, cutOff(l.number)
		}

		return true, nil
	default:
		// A block that starts again, or a target with a block already open, means lines were lost.
		if _, again := run.said[l.key]; again || l.key == "audit_target" && len(run.said) > 0 {
			return false, cutOff(l.number)
		}
		run.said[l.key] = l.value
		run.multiTarget = run.multiTarget || l.key == "audit_target"

		return false, nil
	}

	if err != nil {
		return false, err
	}
	run.blocks = append(run.blocks, block)
	run.said = map[string]string{}

	return !run.multiTarget, nil
}

// refused rebuilds what a refused block says, which is only its reason.
func (run *logRun) refused(l line) *result.Result {
	r := result.New("", time.Time{})
	id := ""
	if target, ok := result.ParseTarget(run.said["audit_target"]); ok {
		r.Targets = []report.Target{target}
		id = target.ID()
	}

	r.Refuse(id, refusal.New(report.Reason(l.value), "The audit was refused. The text above line %d of its log says why.", l.number))
	r.Finish()

	return r
}

func (run *logRun) payload(l line) (*result.Result, error) {
	data, err := base64.StdEncoding.DecodeString(l.value)
	if err != nil || !json.Valid(data) {
		return nil, cutOff(l.number)
	}

	var h report.Hosting
	if err := decode(data, &h); err != nil {
		return nil, fmt.Errorf("line %d: %w", l.number, err)
	}

	r, err := checked(h.Report)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", l.number, err)
	}

	if len(r.Targets) != 1 || r.Verdict == report.Clean && (hosting.Drifts(h) || run.said["audit_verdict"] == string(report.Drift)) {
		return nil, fmt.Errorf(
			"line %d: the report in this line contradicts itself or the lines before it, so the log has been damaged or edited", l.number)
	}
	r.Details[r.Targets[0].ID()] = hosting.DetailsOf(h)

	return r, nil
}
