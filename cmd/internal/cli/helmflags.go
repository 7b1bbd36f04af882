package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/driftaudit/driftaudit/internal/model/source"
)

// upgradeFlags are those of helm upgrade.
type upgradeFlags struct {
	source.Upgrade
	devel, verify bool
	keyring       string
	timeout       time.Duration
	labels        []string
	// ofChart are the flags that only mean something with a chart.
	ofChart *pflag.FlagSet
}

// These flags change nothing that a preview can tell. They are accepted so that a Helm command line can be copied.
var (
	idleSwitches = []string{
		"atomic", "cleanup-on-fail", "debug", "disable-openapi-validation", "dry-run", "hide-notes", "hide-secret",
		"render-subchart-notes", "rollback-on-failure", "wait", "wait-for-jobs",
	}
	idleSettings = []string{"burst-limit", "content-cache", "description", "history-max"}
)

// helm4Flags are the flags that Helm 3 lacks. Helm 3's --force is another name for --force-replace.
var helm4Flags = []string{"server-side", "force-conflicts", "rollback-on-failure", "color", "content-cache"}

var downloadFlags = []string{
	"version", "devel", "repo", "username", "password", "ca-file", "cert-file", "key-file",
	"insecure-skip-tls-verify", "plain-http", "pass-credentials",
}

// helmsNames maps Helm's name for a flag to our name, where the two differ.
var helmsNames = map[string]string{
	"force": "force-replace", "colour": "color",
	"kube-context": "context", "kube-token": "token", "kube-apiserver": "server", "kube-as-user": "as",
	"kube-as-group": "as-group", "kube-ca-file": "certificate-authority", "kube-tls-server-name": "tls-server-name",
}

func (u *upgradeFlags) addTo(flags *pflag.FlagSet, color *string) {
	u.ofChart = u.chartFlags()

	all := pflag.NewFlagSet("helm", pflag.ContinueOnError)
	all.AddFlagSet(u.ofChart)
	all.StringVar(&u.Download.RepositoryConfig, "repository-config", "", "The file of Helm's repositories (default: Helm's own)")
	all.StringVar(&u.Download.RepositoryCache, "repository-cache", "",
		"The folder in which Helm keeps the repositories' indexes (default: Helm's own)")
	all.StringVar(&u.Download.RegistryConfig, "registry-config", "", "The file of Helm's registry logins (default: Helm's own)")
	all.StringVar(&u.PostRenderer, "post-renderer", "", "Pass the rendered manifests through this program or Helm 4 plugin")
	all.StringArrayVar(&u.PostRendererArgs, "post-renderer-args", nil, "An argument for the post-renderer (repeatable)")
	all.StringVar(&u.ServerSide, "server-side", "auto", "Use server-side apply: true or false. auto keeps the release's own method")
	all.BoolVar(&u.TakeOwnership, "take-ownership", false, "Take over objects that already exist and do not belong to the release")
	all.BoolVar(&u.ForceConflicts, "force-conflicts", false, "In a server-side apply, overwrite the fields that another manager owns")
	all.BoolVar(&u.ForceReplace, "force-replace", false, "Replace each object in place of patching it. Helm 3's name --force works too")
	all.BoolVarP(&u.Install, "install", "i", false, "If there is no such release, preview its install")
	all.BoolVar(&u.NoHooks, "no-hooks", false, "Run no hooks")
	all.BoolVar(&u.CreateNamespace, "create-namespace", false, "At an install, create the release's namespace if it is absent")
	all.StringSliceVarP(&u.labels, "labels", "l", nil, "Labels for the release's record, as `KEY=VALUE`,… (repeatable)")
	all.DurationVar(&u.timeout, "timeout", 0, "Give up on one request to the cluster after this long (default 30s)")
	all.StringVar(color, "color", "auto", "Colour the text: never, auto or always")

	for _, name := range slices.Concat(idleSwitches, idleSettings) {
		all.String(name, "", "Has no bearing on a preview")
		all.Lookup(name).Hidden = true

		if slices.Contains(idleSwitches, name) {
			all.Lookup(name).NoOptDefVal = "true"
		}
	}

	all.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{helmFlag: {"true"}} })

	flags.AddFlagSet(all)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(helmsNames[name], name))
	})
}

func (u *upgradeFlags) chartFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("chart", pflag.ContinueOnError)
	flags.StringSliceVarP(&u.ValueFiles, "values", "f", nil, "Take values from this `FILE` or URL, or from standard input for - (repeatable)")
	flags.StringArrayVar(&u.Set, "set", nil, "Set values, as `KEY=VALUE`,… (repeatable)")
	flags.StringArrayVar(&u.SetString, "set-string", nil, "Set values as text, as `KEY=VALUE`,… (repeatable)")
	flags.StringArrayVar(&u.SetFile, "set-file", nil, "Set values from files, as `KEY=FILE`,… (repeatable)")
	flags.StringArrayVar(&u.SetJSON, "set-json", nil, "Set values in JSON, as `KEY=JSON`,… (repeatable)")
	flags.StringArrayVar(&u.SetLiteral, "set-literal", nil, "Set one value exactly as written, as `KEY=VALUE` (repeatable)")
	flags.BoolVar(&u.ReuseValues, "reuse-values", false, "Keep the release's values, and the defaults of its old chart")
	flags.BoolVar(&u.ResetValues, "reset-values", false, "Drop the release's values, and start from the chart's defaults")
	flags.BoolVar(&u.ResetThenReuse, "reset-then-reuse-values", false, "Keep the release's values, and take the defaults of the new chart")
	flags.BoolVar(&u.SkipSchema, "skip-schema-validation", false, "Do not check the values against the chart's schema")
	flags.BoolVar(&u.SkipCRDs, "skip-crds", false, "At an install, leave out the chart's crds folder")
	flags.BoolVar(&u.EnableDNS, "enable-dns", false, "Let the templates resolve host names")

	how := &u.Download
	flags.BoolVar(&how.Dependencies, "dependency-update", false, "Fetch the chart's dependencies if one is missing. They are not saved")
	flags.BoolVar(&u.verify, "verify", false, "Check the chart's signature")
	flags.StringVar(&u.keyring, "keyring", "", "The public keys for --verify (default: GnuPG's pubring.gpg)")
	flags.StringVar(&how.Version, "version", "", "The chart's version, or a range (default: the newest)")
	flags.BoolVar(&u.devel, "devel", false, "Count prereleases as versions")
	flags.StringVar(&how.Repository, "repo", "", "The URL of the chart's repository")
	flags.StringVar(&how.Username, "username", "", "The user for the repository or registry")
	flags.StringVar(&how.Password, "password", "", "The password for the repository or registry")
	flags.StringVar(&how.CAFile, "ca-file", "", "The certificate authority of the repository or registry")
	flags.StringVar(&how.CertFile, "cert-file", "", "A client certificate for the repository or registry")
	flags.StringVar(&how.KeyFile, "key-file", "", "The key of the client certificate")
	flags.BoolVar(&how.Insecure, "insecure-skip-tls-verify", false, "Do not check the certificate of the repository or registry")
	flags.BoolVar(&how.PlainHTTP, "plain-http", false, "Reach the registry without TLS")
	flags.BoolVar(&how.PassCredentials, "pass-credentials", false, "Send the password to other hosts that the repository points to")

	return flags
}

func (u *upgradeFlags) check(flags *pflag.FlagSet, log zerolog.Logger) error {
	var needsChart []string

	_, err := os.Stat(u.Chart)
	isOnDisk := err == nil

	flags.Visit(func(f *pflag.Flag) {
		if slices.Contains(idleSwitches, f.Name) || slices.Contains(idleSettings, f.Name) {
			log.Warn().Msgf("--%s makes no difference to a preview, and is ignored", f.Name)
		}

		u.ByHelm4 = u.ByHelm4 || slices.Contains(helm4Flags, f.Name)

		if isOnDisk && slices.Contains(downloadFlags, f.Name) {
			log.Warn().Msgf("--%s has no effect on a chart that is on disk", f.Name)
		}

		if u.ofChart.Lookup(f.Name) != nil {
			needsChart = append(needsChart, f.Name)
		}
	})

	if u.devel {
		u.Download.Version = cmp.Or(u.Download.Version, ">0.0.0-0")
	}

	if u.verify {
		home, _ := os.UserHomeDir()
		u.Download.Keyring = cmp.Or(u.keyring, filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(home, ".gnupg")), "pubring.gpg"))
	} else if u.keyring != "" {
		log.Warn().Msg("--keyring has no effect without --verify")
	}

	u.Labels = map[string]string{}

	for _, label := range u.labels {
		key, value, isPair := strings.Cut(label, "=")
		if !isPair {
			return errors.New("in preview, -l means Helm's --labels and needs KEY=VALUE; to filter the report, use --selector")
		}

		u.Labels[key] = value
	}

	switch {
	case u.timeout < 0:
		return errors.New("--timeout cannot be negative")
	case u.Chart == "" && !u.Manifests.Given():
		return errors.New("give a CHART after the release's name, or --manifests in its place")
	case u.Chart != "" && u.Manifests.Given():
		return errors.New("give a CHART or --manifests, and not both")
	case u.Chart == "" && len(needsChart) > 0:
		return fmt.Errorf("--%s needs a CHART, and does not go with --manifests", needsChart[0])
	case !slices.Contains([]string{"auto", "true", "false"}, u.ServerSide):
		return fmt.Errorf("--server-side %q is not true, false or auto", u.ServerSide)
	case u.ForceConflicts && u.ForceReplace:
		return errors.New("--force-conflicts does not go with --force-replace")
	case u.PostRenderer == "" && len(u.PostRendererArgs) > 0:
		return errors.New("--post-renderer-args needs --post-renderer")
	}

	return nil
}
