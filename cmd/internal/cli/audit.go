package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/audit"
	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// auditor holds the flags that all audits share. It runs their pipeline: audit, report, publish.
type auditor struct {
	*connection
	out       *output
	publisher *publisher

	// request is filled in by the flags, and then by each command.
	request    request.Request
	kinds      string
	configFile string
	dead       []string
	// scripts are the files of --plan and --adopt. A name is empty if its flag is not given.
	scripts []string
	// checkouts, fetchCharts and destinations are as the flags give them.
	checkouts, fetchCharts, destinations []string
}

func (a *app) newAuditor(cmd *cobra.Command, command request.Command) *auditor {
	u := &auditor{connection: a.newConnection(cmd), out: a.newOutput(cmd), kinds: "all"}
	u.publisher = u.newPublisher(cmd)

	req := &u.request
	req.Command = command
	req.Local.Stdin = &document.Replay{Reader: a.Stdin}
	req.Cluster.Stdin = a.Stdin
	req.Cluster.Connect = u.restConfig

	flags := cmd.Flags()
	flags.StringArrayVar(&req.Cluster.Dumps, "from", nil,
		"Read a dump from this `PATH` in place of the cluster. Make it with kubectl get --show-managed-fields (repeatable)")
	flags.StringSliceVar(&req.Exclude, "exclude-kind", nil,
		"Do not audit this `KIND[.GROUP]`. The report says that it was left out (repeatable)")

	if command != request.Preview {
		flags.StringVar(&u.kinds, "kinds", u.kinds,
			`Which kinds to list. "standard" lists only 18 common kinds, and the kinds that the manifest uses`)
		flags.StringArrayVar(&u.dead, "dead", nil, "Treat the field manager of this `NAME` as gone for good (repeatable)")
	}

	if command == request.Release || command == request.GitOps {
		flags.Func("skip-release",
			"Leave out the Helm release `NAMESPACE/NAME`, such as the release that is installing this Job", u.skipRelease)
	}

	// trace and prune have no findings that a user wrote.
	if command != request.Trace && command != request.Prune {
		flags.StringArrayVar(&req.AuditLogs, "audit-log", nil,
			"Look up who made each edit in this `FILE` of the API server's audit log. It may be gzipped (repeatable)")
	}

	flags.StringVar(&req.OwnerLabel, "owner-label", "",
		"Name each finding's owner. The owner is the value of the label `KEY` on the object, its release or its namespace")
	flags.StringVar(&u.configFile, "config", "", "Read exemptions, writers and dead managers from this `FILE`")
	flags.IntVar(&req.Cluster.Limits.Concurrency, "concurrency", cluster.DefaultConcurrency, "Send at most this many requests at a time")
	flags.Float32Var(&req.Cluster.Limits.QPS, "qps", 0, "Send at most this many requests a second. 0 means no limit")

	return u
}

func (u *auditor) skipRelease(given string) error {
	namespace, name, _ := strings.Cut(given, "/")
	if namespace == "" || name == "" {
		return errors.New("give the release as NAMESPACE/NAME")
	}

	u.request.SkipRelease = source.ReleaseID{Namespace: namespace, Name: name}

	return nil
}

// steps are one command's part in the pipeline.
type steps struct {
	// prepare checks the command's own flags, and completes the request.
	prepare func(*request.Request) error
	// finish, if set, sees the result before it is written.
	finish func(*result.Result) error
}

func (u *auditor) checkFlags() (err error) {
	req := &u.request
	limits := &req.Cluster.Limits

	if req.ReleaseStorage, err = request.StorageOf(u.Getenv("HELM_DRIVER")); err != nil {
		return err
	}

	switch {
	case u.kinds != "all" && u.kinds != "standard":
		return fmt.Errorf("--kinds %q is not known; give all or standard", u.kinds)
	case !slices.Contains([]string{"", report.UnmanagedAll, report.UnmanagedUsed}, req.Unmanaged):
		return fmt.Errorf("--unmanaged %q is not known; give all or used", req.Unmanaged)
	case limits.Concurrency < 1 || limits.QPS < 0 || u.timeout < 0:
		return errors.New("--concurrency must be at least 1, and --qps and --timeout cannot be negative")
	case req.OwnerLabel != "" && len(validation.IsQualifiedName(req.OwnerLabel)) > 0:
		return fmt.Errorf("--owner-label %q is not the key of a label; give a key such as team", req.OwnerLabel)
	case slices.Contains(u.dead, "") || slices.Contains(req.Exclude, ""):
		return errors.New("--dead and --exclude-kind need a name")
	}

	req.StandardKinds = u.kinds == "standard"
	req.Now = u.Now()
	req.Log = u.log
	limits.RequestTimeout, err = u.timeoutPerRequest()
	u.out.knowsNew = u.publisher.record

	return cmp.Or(err, u.fromHelm(), u.readCheckouts(), u.readDestinations(), u.out.check(), u.publisher.check(len(req.Cluster.Dumps) > 0))
}

func (u *auditor) loadSettings() error {
	if u.configFile != "" {
		settings, err := config.Load(u.configFile, u.Stdin)
		if err != nil {
			return err
		}

		u.request.Settings = *settings
	}

	byOwner := slices.ContainsFunc(u.request.Settings.Exemptions, func(e config.Exemption) bool { return e.Owner != "" })
	if byOwner && u.request.OwnerLabel == "" {
		u.log.Warn().Msg("an exemption in the configuration file has an owner, and matches nothing until you add --owner-label")
	}

	u.request.Settings.DeadManagers = slices.Concat(u.dead, u.request.Settings.DeadManagers)

	return nil
}

func (u *auditor) run(ctx context.Context, command steps) error {
	if err := u.checkFlags(); err != nil {
		return err
	}

	if err := u.loadSettings(); err != nil {
		return err
	}

	u.request.Namespace = u.namespace()
	if err := command.prepare(&u.request); err != nil {
		return err
	}

	if err := u.checkOutputs(); err != nil {
		return err
	}

	hasNoLabels := slices.Contains([]request.Command{request.Manifests, request.Managers, request.Trace}, u.request.Command)
	if u.out.filter.Selector != "" && hasNoLabels {
		return errors.New("-l selects releases and GitOps targets, and this command has neither; leave -l out")
	}

	r, err := u.audit(ctx)
	if err != nil {
		return err
	}

	var failures []error
	if command.finish != nil {
		failures = append(failures, command.finish(r))
	}

	return u.deliver(ctx, r, failures)
}

func (u *auditor) audit(ctx context.Context) (*result.Result, error) {
	ctx, cancel := u.withTimeout(ctx)
	defer cancel()

	clearProgress := u.showProgress()
	defer clearProgress()

	return audit.Execute(ctx, u.request)
}

// deliver writes and publishes a result. Whatever fails on the way, the report is still written in full.
func (u *auditor) deliver(ctx context.Context, r *result.Result, failures []error) error {
	errMarking := u.publisher.markNew(ctx, r, u.request.ReleaseStorage)
	failures = append(failures, errMarking)
	u.out.complete(r)
	u.warnOfPrimary(r)
	r = u.out.narrow(r)

	failures = append(failures, u.out.write(r)...)
	sent := u.publisher.publish(ctx, r, u.out, u.scope(), u.request.Now)
	failures = append(failures, sent.chat, sent.record, sent.post, sent.push)
	code := u.out.exit(r, append(failures, u.publisher.terminate(r, failures)))

	// If the records could not be read, the marks that were announced are not those that the records wait for.
	if errMarking == nil {
		u.publisher.recordAnnounced(ctx, r, u.request.Now, announcement{
			hasReceivers: u.out.notifyFile != "" || u.publisher.postURL != "", reachedAll: sent.chat == nil && sent.post == nil,
			gate: u.out.gate, code: code,
		})
	}

	return code
}

// warnOfPrimary says when the Deployment that one release's hosting lines describe was picked from several.
func (u *auditor) warnOfPrimary(r *result.Result) {
	isOfOneTarget := !r.MultiTarget && len(r.Targets) == 1 && (u.request.NamesRelease || u.request.Command == request.Manifests)
	if !isOfOneTarget || u.request.Deployment != "" || !slices.ContainsFunc(u.out.destinations, destination.isHosting) {
		return
	}

	picked := r.Targets[0].Deployment
	isAnother := func(o report.Object) bool {
		return object.RefOf(o).GroupKind() == object.Deployment && o.Name != picked
	}

	if picked != "" && slices.ContainsFunc(r.Targets[0].Objects, isAnother) {
		const advice = " was picked from several for the hosting lines; choose one with --deployment"
		u.log.Warn().Msg(printable.Line("Deployment " + picked + advice))
	}
}

// scope names what was audited, so that the metrics of different audits do not replace each other.
func (u *auditor) scope() string {
	namespace := u.request.Namespace
	name := u.request.Name
	if u.request.AllNamespaces {
		namespace = "*"
	}

	if u.request.Command == request.Trace {
		name = ""
	}

	return strings.Trim(namespace+"/"+name, "/")
}

func (u *auditor) addLocalFlags(cmd *cobra.Command) {
	local := &u.request.Local
	cmd.Flags().StringArrayVarP(&local.Files, "filename", "f", nil,
		"Take rendered manifests from this `PATH`: a file, a folder, or - for standard input (repeatable)")
	cmd.Flags().StringArrayVarP(&local.Kustomizations, "kustomize", "k", nil, "Take the manifests that kustomize builds from this `FOLDER`")
}

// checkInputs refuses more than one source of truth, and two readers of standard input.
func (u *auditor) checkInputs() error {
	local := &u.request.Local
	local.Kustomizations = slices.DeleteFunc(local.Kustomizations, func(dir string) bool { return dir == "" })

	// Several sources can be combined only in an audit of all releases.
	addsUp := u.request.Command == request.Release
	if last := len(local.Kustomizations) - 1; last > 0 && !addsUp {
		local.Kustomizations = local.Kustomizations[last:]
		u.log.Warn().Msg("-k was given more than once, and only the last one counts; several count only together with -A")
	}

	sources := slices.DeleteFunc([]bool{len(local.Files) > 0, len(local.Kustomizations) > 0, local.Chart != ""},
		func(given bool) bool { return !given })

	switch {
	case len(sources) > 1 && !addsUp:
		return errors.New("give only one of -f, -k and --chart; -f takes rendered manifests, and --values takes the values for --chart")
	case len(slices.DeleteFunc(u.inputs(), func(name string) bool { return name != "-" })) > 1:
		return errors.New("only one input can come from standard input; put the others in files")
	}

	return nil
}
