package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/cmd/internal/output/publish"
	"github.com/driftaudit/driftaudit/cmd/internal/output/saved"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// output holds the flags that say where a report goes and what it means for the exit code.
type output struct {
	*app
	specs, labels            []string
	gate                     result.Gate
	filter                   result.Filter
	baselineFile, notifyFile string
	// byDefault is the format when none is given and standard output is no terminal.
	byDefault string
	isDefault bool
	// color is Helm's flag of that name, where a command has it.
	color string
	// knowsNew means that something other than --baseline tells which findings are new.
	knowsNew bool

	baseline *result.Result

	destinations []destination
}

// destination is a format and a file, which is empty for standard output.
type destination struct{ format, file string }

func (d destination) isHosting() bool { return d.format == "hosting" }

func (a *app) newOutput(cmd *cobra.Command) *output {
	o := &output{app: a, byDefault: "hosting"}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.specs, "output", "o", nil,
		"Write the report as `FORMAT[=FILE]`. The formats are "+strings.Join(format.Names(), ", ")+
			". The default is text on a terminal. Elsewhere it is hosting, which is the text and then ::hosting:: lines for programs "+
			"(repeatable)")
	flags.StringSliceVar((*[]string)(&o.gate), "fail-on", nil,
		"Exit with 3 if a finding matches `WHAT`: any, a severity and above, a type of finding, or new or changed since the baseline")
	flags.StringArrayVar(&o.labels, "label", nil, "Add the label `KEY=VALUE` to the report, such as cluster=eu (repeatable)")
	flags.StringVar(&o.baselineFile, "baseline", "", "Mark a finding as new if the earlier report in this `FILE` lacks it")
	flags.StringVar((*string)(&o.filter.Severity), "severity", "", "Show only findings of this `SEVERITY` and above: low, medium or high")
	flags.StringSliceVar(&o.filter.Only, "only", nil, "Show only findings that match `WHAT`: new, changed or a type of finding (repeatable)")

	// In a Helm command line, -l is --labels.
	shorthand := "l"
	if flags.ShorthandLookup(shorthand) != nil {
		shorthand = ""
	}

	flags.StringVarP(&o.filter.Selector, "selector", shorthand, "", "Show only the releases and GitOps targets that have these `LABELS`")
	flags.StringSliceVar(&o.filter.Include, "include-namespace", nil,
		"Show only namespaces that match this `PATTERN`. A * stands for any text (repeatable)")
	flags.StringSliceVar(&o.filter.Exclude, "exclude-namespace", nil, "Leave out namespaces that match this `PATTERN` (repeatable)")
	flags.StringVar(&o.notifyFile, "notify-url-file", "",
		"Tell Slack or Mattermost of refusals, and of new or changed findings. This `FILE` holds the webhook's URL")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(format.Names(), cobra.ShellCompDirectiveNoFileComp))

	return o
}

func (o *output) check() error {
	if len(o.specs) == 0 && o.OutTerminal {
		o.specs = []string{"text"}
	} else if len(o.specs) == 0 {
		o.specs = []string{o.byDefault}
		o.isDefault = true
	}

	for _, spec := range o.specs {
		name, file, toFile := strings.Cut(spec, "=")
		if name == "table" {
			name = "text" // That is Helm's name for it.
		}

		if _, ok := format.Lookup(name); !ok || toFile && file == "" {
			return fmt.Errorf("-o %q is not FORMAT or FORMAT=FILE; the formats are %s", spec, strings.Join(format.Names(), ", "))
		}

		if file == "-" {
			file = ""
		} else if toFile && slices.ContainsFunc(o.destinations, func(d destination) bool { return d.file == file }) {
			return fmt.Errorf("-o names the file %s twice; give each format a file of its own", file)
		}
		o.destinations = append(o.destinations, destination{name, file})
	}
	// The hosting lines come last.
	slices.SortStableFunc(o.destinations, func(a, b destination) int {
		return strings.Count(a.format, "hosting") - strings.Count(b.format, "hosting")
	})

	for _, label := range o.labels {
		if key, _, ok := strings.Cut(label, "="); !ok || key == "" {
			return errors.New("--label needs KEY=VALUE")
		}
	}

	if err := cmp.Or(o.gate.Check(), o.filter.Check()); err != nil {
		return err
	}

	return o.loadBaseline()
}

func (o *output) loadBaseline() (err error) {
	if o.baselineFile == "" {
		if flag := o.needsBaseline(); flag != "" && !o.knowsNew {
			return errors.New(flag + " needs --baseline or --record, to tell which findings are new")
		}

		return nil
	}

	if o.baseline, err = saved.Load([]string{o.baselineFile}, o.Stdin); err == nil && o.baseline.Narrowed != nil {
		o.log.Warn().Msg("the baseline was saved with filters, so each finding that those filters left out counts as new")
	}

	return err
}

// needsBaseline names a flag that needs a baseline, or gives "".
func (o *output) needsBaseline() string {
	if i := slices.IndexFunc(o.gate, result.IsAboutBaseline); i >= 0 {
		return "--fail-on " + o.gate[i]
	}

	if i := slices.IndexFunc(o.filter.Only, result.IsAboutBaseline); i >= 0 {
		return "--only " + o.filter.Only[i]
	}

	if o.notifyFile != "" {
		return "--notify-url-file"
	}

	return ""
}

// narrow gives what the filters leave of a result.
func (o *output) narrow(whole *result.Result) *result.Result {
	shown := o.filter.Apply(whole)
	if len(shown.Targets) == 0 && len(whole.Targets) > 0 {
		o.log.Warn().Msg("the filters match no target, so the report is empty")
	}

	return shown
}

func (o *output) notify(ctx context.Context, r *result.Result, timeout time.Duration) error {
	if o.notifyFile == "" {
		return nil
	}

	return publish.Notify(ctx, o.notifyFile, timeout, format.Chat(r))
}

// rewrite is the last step of the commands that read saved reports.
func (o *output) rewrite(ctx context.Context, r *result.Result) error {
	switch {
	case r.Narrowed != nil && o.isDefault:
		o.destinations = []destination{{format: "text"}}
	case r.Narrowed != nil && slices.ContainsFunc(o.destinations, destination.isHosting):
		return errors.New("this report was saved with filters, and as hosting lines it would look cleaner than it is; choose another format")
	}

	o.complete(r)
	shown := o.narrow(r)

	ctx, cancel := context.WithTimeout(ctx, defaultDeliveryTimeout)
	defer cancel()

	return o.exit(shown, append(o.write(shown), o.notify(ctx, shown, defaultAttemptTimeout)))
}

// complete adds the labels and marks what the baseline lacks.
func (o *output) complete(r *result.Result) {
	r.Finish()

	for _, label := range o.labels {
		key, value, _ := strings.Cut(label, "=")
		r.Labels[key] = value
	}

	if o.baseline != nil {
		r.MarkNew(result.SeenIn(o.baseline.Report))
	}
}

// write writes the report to each destination, and goes on past one that fails.
func (o *output) write(r *result.Result) (failures []error) {
	if readsIt := o.OutTerminal && slices.Contains(o.destinations, destination{format: "text"}); !readsIt {
		for _, message := range format.Refusals(r.Report) {
			o.logError(message)
		}
	}

	for _, d := range o.destinations {
		failures = append(failures, o.writeTo(d, r))
	}

	return failures
}

// exit logs what could not be delivered, and gives the run's exit code.
func (o *output) exit(r *result.Result, failures []error) exitCode {
	code := exitMeasured
	if r.Verdict == report.Refused {
		code = exitFailed
	} else if o.gate.Trips(r) {
		code = exitMatched
	}

	said := map[string]bool{}
	for _, err := range failures {
		if err == nil {
			continue
		}

		if advice := refusal.Of(err).Advice; !said[advice] {
			o.logError(advice)
			said[advice] = true
			code = exitFailed
		}
	}

	return exitCode(code)
}

func (o *output) writeTo(d destination, r *result.Result) error {
	var data bytes.Buffer

	wantsColor := d.file == "" && o.OutTerminal && o.Getenv("NO_COLOR") == "" && o.Getenv("TERM") != "dumb"
	wantsColor = o.color == "always" || wantsColor && o.color != "never"

	write, _ := format.Lookup(d.format)
	if err := write(&data, r, format.Options{Color: wantsColor, Width: o.width(d.file != "")}); err != nil {
		return err
	}

	if d.file != "" {
		return writeFile(d.file, data.Bytes(), 0o644)
	}

	if _, err := data.WriteTo(o.Stdout); err != nil {
		return refusal.File("write to", "standard output", err)
	}

	return nil
}

// writeFile replaces a file atomically. A device, a pipe or a link is written through instead.
func writeFile(name string, data []byte, mode os.FileMode) error {
	write := maybe.WriteFile
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		write = os.WriteFile
	}

	if err := write(name, data, mode); err != nil {
		return refusal.File("write", name, err)
	}

	return nil
}
