// Package gather does every read of an audit. It asks the deployers what should exist, fetches
// what they and the judge say that they lack, and files their answers in a result.
package gather

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/auditlog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// Audit is a request that has been checked, and what carries it out.
type Audit struct {
	request.Request
	// DefaultNamespace is the user's own, also in an audit of all.
	DefaultNamespace string
	Reader           cluster.Reader
	// ReaderOf connects to the context of a destination.
	ReaderOf  func(context string) (cluster.Reader, error)
	Deployers []render.Deployer
	Rules     *rules.Set
}

// NewAudit prepares an audit by the known deployers, and any more. It has no reader yet.
func NewAudit(req request.Request, more ...render.Deployer) Audit {
	writers := rules.InForce(req.Settings.Writers)
	deployers := append(render.Deployers(source.Settings{ReleaseStorage: req.ReleaseStorage, IsPerson: writers.IsPerson}), more...)

	profiles := make([]source.Profile, len(deployers))
	for i, d := range deployers {
		profiles[i] = d.Profile()
	}

	a := Audit{Request: req, DefaultNamespace: req.Namespace, Deployers: deployers, Rules: rules.New(profiles, writers, req.Settings.DeadManagers)}
	if req.AllNamespaces {
		a.Namespace = ""
	}

	return a
}

// run is what the steps of one audit share.
type run struct {
	Audit
	fetcher *fetcher
	ledger  *ledger
	// checkouts is nil unless the user gave some.
	checkouts *render.Checkouts
	// context is that of the destination which is being read, or empty.
	context string
}

// errFiled ends a run whose refusals are already in the ledger.
var errFiled = errors.New("refused")

// Run carries an audit out. Whatever goes wrong ends as a refusal in the result.
func (a Audit) Run(ctx context.Context) *result.Result {
	r := &run{Audit: a, ledger: newLedger(string(a.Command), a.Now)}
	sole, isSole := a.soleTarget()

	if len(a.Checkouts) > 0 {
		r.checkouts = render.OpenCheckouts(a.Checkouts)
		defer r.checkouts.Close()

		// A run that is stopped may be given up on before it returns.
		defer context.AfterFunc(ctx, r.checkouts.Close)()
	}

	r.ledger.result.Coverage.Unmanaged = a.Unmanaged
	r.ledger.result.Framed = !isSole

	if !isSole || a.Command == request.Managers {
		r.ledger.result.Coverage.Scope = cmp.Or(a.Namespace, "*")
	}

	r.ledger.end(refusal.Guard(func() error { return r.dispatch(ctx) }))
	r.ledger.refuse("", ctx.Err())

	if len(a.AuditLogs) > 0 && r.fetcher != nil {
		logs := auditlog.Logs{Files: a.AuditLogs, Stdin: a.Cluster.Stdin}
		r.ledger.refuse("", logs.Attribute(ctx, r.ledger.result, r.fetcher.blank.Catalog))
	}

	if isSole {
		r.ledger.attributeAllTo(sole)
	}

	return r.ledger.close()
}

func (r *run) dispatch(ctx context.Context) error {
	kinds, err := r.Reader.Discover(ctx)
	if err != nil {
		return err
	}

	r.fetcher = r.newFetcher(kinds)
	r.ledger.result.Coverage.FromDump = kinds.Dump

	if r.Command == request.Labels {
		r.findLabels(ctx)
		return nil
	}

	defer r.noteVanished()
	defer r.addOwners(ctx)

	switch r.Command {
	case request.Managers:
		return r.sweepManagers(ctx)
	case request.Prune:
		return r.prune(ctx)
	case request.Trace:
		return r.trace(ctx)
	case request.Preview:
		return r.preview(ctx)
	case request.GitOps:
		return r.auditGitOps(ctx)
	case request.Manifests:
		return r.auditFiles(ctx)
	default:
		return r.auditReleases(ctx)
	}
}

// soleTarget is the run's one target, where that is known before anything is read.
func (a Audit) soleTarget() (report.Target, bool) {
	switch a.Command {
	case request.Release, request.Preview:
		return report.Target{Type: report.TargetHelm, Namespace: a.Namespace, Name: a.Name}, a.Name != ""
	case request.Manifests:
		return report.Target{Type: report.TargetManifests, Namespace: a.Namespace, Name: a.Name, Evidence: []string{source.FromManifests}}, true
	case request.Prune:
		ref, _ := PrunerNamed(a.Rules, a.Name, a.Namespace)
		return source.TargetOf(ref), true
	case request.Managers, request.Trace:
		return judge.ScopeTarget(a.Namespace), true
	default:
		return report.Target{}, false
	}
}

// noteVanished records the kinds that were deleted while the run was reading them.
func (r *run) noteVanished() {
	if api, connected := r.Reader.(*cluster.API); connected {
		for _, kind := range api.Vanished() {
			coverage := &r.ledger.result.Coverage
			coverage.Audited = slices.DeleteFunc(coverage.Audited, func(audited string) bool { return audited == kind.String() })

			r.ledger.skip(kind, report.SkipNotServed, "")
		}
	}
}
