package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/run"
)

// auditor holds the flags that all audits share, and is their pipeline: read, audit, report, publish.
type auditor struct {
	*connection
	out       *output
	publisher *publisher

	from       []string
	kinds      string
	configFile string
	limits     cluster.Limits
	options    run.Options
	settings   *config.Config
}

func (a *app) newAuditor(cmd *cobra.Command) *auditor {
	u := &auditor{connection: a.newConnection(cmd), out: a.newOutput(cmd)}
	u.publisher = u.newPublisher(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&u.from, "from", nil, "Read the cluster from this kubectl get --show-managed-fields dump, and make no connection (repeatable)")
	flags.StringVar(&u.kinds, "kinds", "all", "Kinds to list: all, or standard (18 common ones, and those that the manifest uses)")
	flags.StringSliceVar(&u.options.Exclude, "exclude-kind", nil, "Leave out this `KIND[.GROUP]`, and record it as not audited (repeatable)")
	flags.StringArrayVar(&u.options.Dead, "dead", nil, "A field manager known to be gone (repeatable)")
	flags.StringVar(&u.configFile, "config", "", "File of exemptions and dead managers")
	flags.IntVar(&u.limits.Concurrency, "concurrency", 16, "Most requests in flight")
	flags.Float32Var(&u.limits.QPS, "qps", 0, "Most requests a second; 0 leaves pacing to the API server")
	return u
}

// job is one command's part in the pipeline.
type job struct {
	command string
	// name is the one target that was asked for, if one was.
	name string
	// prepare checks names and sets the namespace, before any request. A refusal is reported as one.
	prepare func(*run.Options) error
	// keep says what to hold in memory of a dump. Nil keeps the audited namespace and cluster scope.
	keep  func(kind object.Kind, namespace string) bool
	audit func(context.Context, run.Options) *result.Result
	// finish sees the result once exemptions are applied.
	finish func(*result.Result) error
}

var storageByDriver = map[string]object.Kind{
	"": object.Secret, "secret": object.Secret, "secrets": object.Secret, "configmap": object.ConfigMap, "configmaps": object.ConfigMap,
}

func (u *auditor) check() (err error) {
	driver := u.Getenv("HELM_DRIVER")
	var known bool
	switch u.options.Storage, known = storageByDriver[strings.ToLower(driver)]; {
	case !known:
		return fmt.Errorf("HELM_DRIVER is %q; only releases in secret or configmap storage can be read", driver)
	case u.kinds != "all" && u.kinds != "standard":
		return fmt.Errorf("--kinds %q is not all or standard", u.kinds)
	case u.limits.Concurrency < 1 || u.limits.QPS < 0 || u.timeout < 0:
		return errors.New("--concurrency must be at least 1, and --qps and --timeout cannot be negative")
	case slices.Contains(u.options.Dead, "") || slices.Contains(u.options.Exclude, ""):
		return errors.New("--dead and --exclude-kind need a name")
	}
	u.options.StandardKinds, u.options.Now = u.kinds == "standard", u.Now()
	u.limits.RequestTimeout, err = u.timeoutPerRequest()
	u.out.knowsNew = u.publisher.record
	return cmp.Or(err, u.fromHelm(), u.out.check(), u.publisher.check(len(u.from) > 0))
}

func (u *auditor) run(ctx context.Context, p job) error {
	if err := u.check(); err != nil {
		return err
	}
	u.settings = &config.Config{}
	if u.configFile != "" {
		var err error
		if u.settings, err = config.Load(u.configFile, u.Stdin); err != nil {
			return err
		}
	}
	u.options.Dead = append(u.options.Dead, u.settings.DeadManagers...)

	started := time.Now()
	r, err := u.measure(ctx, p)
	if _, refused := errors.AsType[*refusal.Error](err); err != nil && !refused {
		return err
	} else if err != nil {
		r = result.New(p.command, u.options.Now)
		r.Refuse("", err)
	}
	r.Duration = time.Since(started)
	u.settings.Apply(r, u.options.Now)
	var failures []error
	if p.finish != nil {
		failures = append(failures, p.finish(r))
	}

	// Whatever fails from here on, the report is still written in full.
	ctx, cancel := u.publisher.afterAudit(ctx)
	defer cancel()
	failures = append(failures, u.publisher.markNew(ctx, r))
	u.out.complete(r)
	failures = append(failures, u.out.write(r)...)
	scope := strings.Trim(cmp.Or(u.options.Namespace, "*")+"/"+p.name, "/")
	failures = append(failures, u.publisher.publish(ctx, r, scope, u.options.Now)...)
	return u.out.exit(r, append(failures, u.publisher.terminate(r, failures)))
}

// grace is how long an audit that was told to stop has to hand in what it measured.
const grace = 250 * time.Millisecond

func (u *auditor) measure(ctx context.Context, p job) (_ *result.Result, err error) {
	if err := p.prepare(&u.options); err != nil {
		return nil, err
	}
	if u.options.Reader, err = u.reader(p.keep); err != nil {
		return nil, err
	}
	ctx, cancel := u.withTimeout(ctx)
	defer cancel()
	clearProgress := u.showProgress()
	defer clearProgress()

	// The audit runs on the side, since reading stdin or building a kustomization cannot be cancelled.
	var r *result.Result
	done := make(chan error, 1)
	go func() {
		done <- refusal.Guard(func() error {
			r = p.audit(ctx, u.options)
			return nil
		})
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			return nil, &refusal.Error{Refusal: refusal.Of(ctx.Err())}
		}
	}
	if api, ok := u.options.Reader.(*cluster.API); ok {
		requests, bytes := api.Traffic()
		u.log.Info().Int64("requests", requests).Int64("bytes", bytes).Msg("read the cluster")
	}
	return r, err
}

func (u *auditor) reader(keep func(object.Kind, string) bool) (cluster.Reader, error) {
	if len(u.from) == 0 {
		config, err := u.restConfig()
		if err != nil {
			return nil, err
		}
		return cluster.NewAPI(config, u.limits, u.log)
	}
	if audited := u.options.Namespace; keep == nil {
		keep = func(_ object.Kind, namespace string) bool {
			return audited == "" || namespace == "" || namespace == audited
		}
	}
	return &cluster.Dump{Files: u.from, Stdin: u.Stdin, Keep: keep}, nil
}
