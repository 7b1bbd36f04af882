package audit

import (
	"context"
	"errors"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/audit/internal/gather"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/dryrunner"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/dryrun"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Execute is [Run] for driftaudit's own commands. Its types are internal, so other programs cannot call it.
func Execute(ctx context.Context, req request.Request) (*result.Result, error) {
	started := time.Now()

	r, err := measure(ctx, req)
	if refused, isRefusal := errors.AsType[*refusal.Error](err); isRefusal {
		r = result.New(req.Command.Reported(), req.Now)
		r.Refuse("", refused)
	} else if err != nil {
		return nil, err
	}

	r.Duration = time.Since(started)
	req.Settings.Apply(r, req.Now)

	return r, nil
}

func measure(ctx context.Context, req request.Request) (*result.Result, error) {
	a := gather.NewAudit(req)
	defer a.Close()

	a.ReaderOf = func(context string) (cluster.Reader, error) {
		return connect(a, func() (*rest.Config, error) { return a.Request.Cluster.ConnectTo(context) })
	}

	if req.Upgrade.ServerCheck {
		a.DryRun = dryRunner(req)
	}

	err := checkNames(a)
	if err != nil {
		return nil, err
	}

	if a.Reader, err = open(a); err != nil {
		return nil, err
	}

	r, err := runAside(ctx, a)

	if api, connected := a.Reader.(*cluster.API); connected {
		requests, bytes := api.Traffic()
		req.Log.Info().Int64("requests", requests).Int64("bytes", bytes).Msg("read the cluster")
	}

	return r, err
}

// checkNames refuses an invalid name before any request is made. In a URL or a selector, such a name could change the
// request.
func checkNames(a *gather.Audit) error {
	if a.Request.NamesRelease && chartutil.ValidateReleaseName(a.Request.Name) != nil {
		const advice = "%q cannot be the name of a Helm release. Such a name has at most 53 lower-case letters, digits, hyphens and dots."
		return refusal.New(report.ReasonInvalidName, advice, a.Request.Name)
	}

	if err := object.CheckNamespace(a.Request.Namespace); err != nil && !a.Request.AllNamespaces {
		return err
	}

	if a.Request.Command != request.Prune {
		return nil
	}

	for _, output := range append([]request.Output{{Name: a.Request.Name}}, a.Request.Moves...) {
		if _, err := gather.PrunerNamed(a.Rules, output.Name, a.Request.Namespace); err != nil {
			return err
		}
	}

	return nil
}

func open(a *gather.Audit) (cluster.Reader, error) {
	if len(a.Request.Cluster.Dumps) > 0 {
		return &cluster.Dump{Files: a.Request.Cluster.Dumps, Stdin: a.Request.Cluster.Stdin}, nil
	}

	return connect(a, a.Request.Cluster.Connect)
}

func connect(a *gather.Audit, configure func() (*rest.Config, error)) (cluster.Reader, error) {
	config, err := configure()
	if err != nil {
		return nil, err
	}

	return cluster.NewAPI(config, a.Request.Cluster.Limits, a.Request.Log)
}

// dryRunner is the only way in which an audit gets a client that can send a write.
func dryRunner(req request.Request) func(context.Context, string, []dryrun.Request) ([]dryrun.Outcome, error) {
	return func(ctx context.Context, destination string, requests []dryrun.Request) ([]dryrun.Outcome, error) {
		configure := req.Cluster.Connect
		if destination != "" {
			configure = func() (*rest.Config, error) { return req.Cluster.ConnectTo(destination) }
		}

		config, err := configure()
		if err != nil {
			return nil, err
		}

		limits := req.Cluster.Limits

		client, err := dryrunner.New(config, limits.Concurrency, limits.QPS, limits.RequestTimeout, req.Log)
		if err != nil {
			return nil, err
		}

		return client.Try(ctx, requests), nil
	}
}

// grace is how long an audit has to return what it has measured, after it was told to stop.
const grace = 250 * time.Millisecond

// runAside runs the audit in a goroutine of its own, since reading stdin or building a kustomization cannot be cancelled.
func runAside(ctx context.Context, a *gather.Audit) (*result.Result, error) {
	var r *result.Result

	done := make(chan error, 1)
	go func() {
		done <- refusal.Guard(func() error {

			r = a.Run(ctx)

			return nil
		})
	}()

	select {
	case err := <-done:
		return r, err
	case <-ctx.Done():
	}

	select {
	case err := <-done:
		return r, err
	case <-time.After(grace):
		return nil, refusal.From(ctx.Err())
	}
}
