package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/driftaudit/driftaudit/internal/output/plan"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// remedyFlags ask for the scripts that undo or keep a release's edits.
type remedyFlags struct{ plan string }

func (f *remedyFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.plan, "plan", "", "Write a script that undoes the edits to this `FILE`, for a person to review")
}

func (f *remedyFlags) prepare(req *request.Request) error {
	req.Undo = f.plan != ""

	if req.Undo && req.Local.Given() {
		return errors.New("--plan restores what Helm has recorded, so it does not go with -f, -k or --chart")
	}

	return nil
}

func (f *remedyFlags) write(r *result.Result, isExempt func(report.Finding) bool) error {
	return writeScript(f.plan, r, func() []byte { return plan.Undo(r, isExempt) })
}

func (u *auditor) isExempt(f report.Finding) bool {
	return u.request.Settings.Exempts(f, u.request.Now)
}

// writeScript writes none where no file was named, or where part of the cluster is not known.
func writeScript(file string, r *result.Result, script func() []byte) error {
	if file == "" {
		return nil
	}

	if r.Verdict == report.Refused {
		return refusal.New(report.ReasonUnreadable, "No plan was written to %s, because the audit was refused.", file)
	}

	return writeFile(file, script(), 0o755)
}
