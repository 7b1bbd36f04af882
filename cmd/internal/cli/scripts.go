package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/driftaudit/driftaudit/cmd/internal/output/plan"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// remedyFlags ask for the scripts that undo or keep a release's edits.
type remedyFlags struct{ plan, adopt string }

func (f *remedyFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.plan, "plan", "", "Write an undo script to this `FILE`. driftaudit does not run the script")
	flags.StringVar(&f.adopt, "adopt", "",
		"Write a script to this `FILE`. The script prints Helm values that keep the edits")
}

func (f *remedyFlags) prepare(req *request.Request) error {
	req.Undo = f.plan != ""
	req.Adopt = f.adopt != ""

	if req.Adopt {
		req.AdoptChart = req.Local.Chart
		req.Local.Chart = ""
	}

	switch {
	case req.Adopt && (!req.NamesRelease || req.Local.Given() || len(req.Local.Values) > 0):
		return errors.New("--adopt adds to the values of one release, so it needs a release's name, and does not go with -f, -k or --values")
	case req.Undo && req.Local.Given():
		return errors.New("--plan restores what Helm has recorded, so it does not go with -f, -k or --chart")
	}

	return nil
}

func (f *remedyFlags) write(r *result.Result, isExempt func(report.Finding) bool) error {
	return errors.Join(
		writeScript(f.plan, r, func() []byte { return plan.Undo(r, isExempt) }),
		writeScript(f.adopt, r, func() []byte { return plan.Adopt(r) }),
	)
}

// newWorker makes the command by which this program runs a chart's templates in a second process.
func (a *app) newWorker() *cobra.Command {
	return &cobra.Command{
		Use:    render.WorkerCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return render.ServeTemplates(a.Stdin, a.Stdout) },
	}
}

// exempting gives a function that says whether the configuration exempts a finding. A plan also asks about fields that
// are not findings. Such a field takes the target and the owner of its object.
func (u *auditor) exempting(r *result.Result) func(report.Finding) bool {
	ofObject := map[object.Ref]report.Finding{}
	for _, f := range slices.Concat(r.Findings, r.Notes) {
		ofObject[object.RefOf(f.Object)] = f
	}

	return func(f report.Finding) bool {
		known := ofObject[object.RefOf(f.Object)]
		f.Target = cmp.Or(f.Target, known.Target)
		f.Owner = known.Owner

		return u.request.Settings.Exempts(f, u.request.Now)
	}
}

// checkScripts refuses filters beside a script, which would act on more than the report shows.
func (u *auditor) checkScripts(files ...string) error {
	u.scripts = files

	if flags := u.out.filter.Flags(); len(flags) > 0 && cmp.Or(files...) != "" {
		return fmt.Errorf("a script covers the whole audit, so it does not go with %s; to leave findings out of a script, exempt them", flags[0])
	}

	return nil
}

// writeScript writes a script to a file. It writes nothing if no file was named, or if part of the cluster could not be
// read.
func writeScript(file string, r *result.Result, script func() []byte) error {
	if file == "" {
		return nil
	}

	if r.Verdict == report.Refused {
		return refusal.New(report.ReasonUnreadable, "No script was written to %s, because the audit was refused. Mend that, and run again.", file)
	}

	return writeFile(file, script(), 0o755)
}
