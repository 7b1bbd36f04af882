package judge

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/dryrun"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file has the server try each write. A dry run sees the cluster as it is now, and not as the earlier writes of the same
// deploy leave it. So the server's verdict counts only where it does not rest on one of those writes.

func (p *previewAudit) checksOnServer() bool { return p.inputs.DryRuns != nil }

// dryRun gives the outcome of a request. known is false if there is none yet, or if the server gave no verdict.
func (p *previewAudit) dryRun(o source.Object, request dryrun.Request, stage int) (outcome dryrun.Outcome, known bool) {
	resource, _ := p.Catalog.Find(o.GroupKind())

	request.Ref = o.Ref
	request.Stage = stage
	request.Resource = resource.In(o.Version)
	request.Manager = p.proposal.Manager

	switch outcome, known = p.inputs.DryRuns[request.Key]; {
	case !known:
		p.lacking.DryRuns = append(p.lacking.DryRuns, request)
	case outcome.Refusal != nil:
		return outcome, !p.Refuse(outcome.Refusal)
	case request.Verb != dryrun.Get && request.Verb != dryrun.Watch:
		p.result.Coverage.DryRuns++
	}

	return outcome, known
}

// tryWriting gives the faults of a write. Without --server-check, those are the faults that the simulation has found.
func (p *previewAudit) tryWriting(s *step, w upgrade.Write, local []upgrade.Fault) []upgrade.Fault {
	if !p.checksOnServer() {
		return local
	}

	if !p.serves(s.declared) {
		p.noteJudgedLocally(s, p.definers[s.declared.GroupKind()])
		return local
	}

	// No request can be made with such a name, and the simulation has said so. Nor can one be made without the values.
	if !isSendable(s.declared.Name) || s.hasUnknownValues() {
		return local
	}

	request, sends := w.Request(s.effect)
	if !sends {
		return local
	}

	request.Strict = request.Strict || request.Verb == dryrun.Update && p.proposal.ReplacesStrictly

	outcome, known := p.dryRun(s.declared, request, s.declared.Stage)
	if !known {
		return local
	}

	if cause := p.restsOn(s, outcome); cause.Name != "" {
		p.noteJudgedLocally(s, cause)
		return local
	}

	if outcome.Cause != 0 && (outcome.Cause != dryrun.Exists || !w.Replaces && s.known) {
		return withServersFaults(local, w, outcome, s.effect)
	}

	// The server has accepted the write. That overrules the simulation, except in what the dry run could not show.
	definer := p.definers[s.declared.GroupKind()]

	return slices.DeleteFunc(local, func(f upgrade.Fault) bool {
		return definer.Name == "" && (f.Check != upgrade.Ownership || !w.TakesOverFirst())
	})
}

// tryDeleting gives the failures of deleting a live object.
func (p *previewAudit) tryDeleting(c *comparison, stage int) []finding.Draft {
	p.quotas.release(c.Live)

	if !p.checksOnServer() {
		return nil
	}

	outcome, known := p.dryRun(c.declared, dryrun.Request{Key: dryrun.Key{Verb: dryrun.Delete}}, stage)
	if !known || outcome.Cause == 0 || p.restsOn(&step{comparison: c}, outcome).Name != "" {
		return nil
	}

	return []finding.Draft{finding.About(c.Live.Report(), report.UpgradeFails, "The upgrade has to delete this object. "+denial(outcome))}
}

// restsOn names the object, written earlier in this deploy, on which the server's refusal rests. It is the zero Ref if there
// is none.
func (p *previewAudit) restsOn(s *step, outcome dryrun.Outcome) object.Ref {
	by := outcome.By

	switch outcome.Cause {
	case dryrun.Malformed, dryrun.Invalid:
		return cmp.Or(p.definers[s.declared.GroupKind()], p.formerHolderOfPorts(s, outcome))
	case dryrun.WebhookDenies, dryrun.WebhookFails:
		return p.webhooks[by.Name]
	case dryrun.PodSecurityDenies:
		by = object.NewRef(object.Namespace, "", s.declared.Namespace)
	case dryrun.QuotaDenies:
		if freer := p.quotas.freedBy(s.declared.Namespace); freer.Name != "" {
			return freer
		}
	case dryrun.OtherwiseDenied:
		if s.declared.GroupKind() == object.Claim {
			by = object.NewRef(storageClass, "", object.String(s.effect.Stored, "spec", "storageClassName"))
		}
	case dryrun.Lacking:
		if role := object.Map(s.declared.Tree, "roleRef"); role != nil && by.GroupKind() != object.Namespace {
			by.Kind = object.String(role, "kind")
		}
	}

	if by = p.Catalog.Place(by, s.declared.Namespace); p.written[by] {
		return by
	}

	return object.Ref{}
}

func nodePortsOf(service object.Tree) (ports []int64) {
	for _, port := range object.List(service, "spec", "ports") {
		if number, isSet := object.Get(port, "nodePort").(int64); isSet {
			ports = append(ports, number)
		}
	}

	return ports
}

// freeNodePorts records the node ports that a live Service has given up in this deploy.
func (p *previewAudit) freeNodePorts(live *object.Object) {
	if live == nil || live.GroupKind() != object.Service {
		return
	}

	for _, port := range nodePortsOf(live.Tree) {
		if !slices.Contains(nodePortsOf(p.stored[live.Ref]), port) {
			p.nodePorts[port] = live.Ref
		}
	}
}

// formerHolderOfPorts names the Service that has given up a node port, if the server refuses nothing but node ports.
func (p *previewAudit) formerHolderOfPorts(s *step, outcome dryrun.Outcome) (holder object.Ref) {
	for _, fault := range outcome.Fields {
		if !strings.HasSuffix(fault.Field, ".nodePort") {
			return object.Ref{}
		}
	}

	for _, port := range nodePortsOf(s.declared.Tree) {
		holder = cmp.Or(holder, p.nodePorts[port])
	}

	return holder
}

// checkRights tries the reads that the deployer needs beside its writes. It gets each object of the manifest, and watches hooks.
func (p *previewAudit) checkRights(s *step) {
	verb := dryrun.Get
	if s.declared.Hook {
		verb = dryrun.Watch
	}

	isRead := !s.declared.Hook || p.proposal.WatchesHooks || s.declared.Kind == "Job" || s.declared.Kind == "Pod"

	if p.checksOnServer() && isRead && p.serves(s.declared) && isSendable(s.declared.Name) {
		p.dryRun(s.declared, dryrun.Request{Key: dryrun.Key{Verb: verb}}, manifest)
	}
}

func isSendable(name string) bool { return name != "" && len(content.IsPathSegmentName(name)) == 0 }

// tryClosingRecord tries the last write of a deploy, which updates the deployer's records. If that fails, the release stays pending.
func (p *previewAudit) tryClosingRecord() []finding.Draft {
	record := p.proposal.Record
	if record.Name = p.proposal.LastRecord; !p.checksOnServer() || record.Name == "" {
		return nil
	}

	outcome, known := p.dryRun(record, dryrun.Request{Key: dryrun.Key{Verb: dryrun.Update}}, afterManifest)
	if !known || outcome.Cause == 0 || p.restsOn(&step{comparison: p.newComparison(record)}, outcome).Name != "" {
		return nil
	}

	return []finding.Draft{finding.About(record.Report(), report.UpgradeFails,
		"The upgrade has to update the release's records, or the release stays pending. "+denial(outcome))}
}

func (p *previewAudit) noteJudgedLocally(s *step, cause object.Ref) {
	if cause.Name != "" {
		p.add(finding.About(s.identity(), report.NotCompared,
			"The server could not try this write, because it depends on "+cause.String()+", which the same upgrade writes. It was judged locally."))
	}
}

// admits lists the kinds that decide which writes the server accepts.
var admits = []string{
	"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "LimitRange",
}

// noteNewAdmission says that the dry runs have not met an admission object as the deploy leaves it.
func (p *previewAudit) noteNewAdmission(s *step) {
	if !p.checksOnServer() || !slices.Contains(admits, s.declared.Kind) {
		return
	}

	p.add(finding.About(s.identity(), report.NotCompared,
		"The upgrade changes what this object admits. The dry runs of the later writes were judged by the cluster as it is now."))

	if s.Live != nil {
		for _, webhook := range object.List(s.Live.Tree, "webhooks") {
			p.webhooks[object.String(webhook, "name")] = s.declared.Ref
		}
	}
}

// withServersFaults adds the server's reasons to those of the simulation, which are more exact.
func withServersFaults(local []upgrade.Fault, w upgrade.Write, outcome dryrun.Outcome, effect upgrade.Effect) []upgrade.Fault {
	tree := effect.Stored
	if tree == nil {
		tree = w.Desired
	}

	faults := w.FaultsAt(outcome.Fields, tree)

	if outcome.Cause != dryrun.Invalid || len(faults) == 0 {
		fault := upgrade.Fault{Why: denial(outcome)}
		if len(faults) > 0 {
			fault.Path = faults[0].Path
		}

		faults = []upgrade.Fault{fault}
	}

	isAboutObject := outcome.Cause == dryrun.Malformed || outcome.Cause == dryrun.Conflict || outcome.Cause == dryrun.Invalid

	return append(local, slices.DeleteFunc(faults, func(f upgrade.Fault) bool {
		return isAboutObject && slices.ContainsFunc(local, func(known upgrade.Fault) bool { return known.Path.Overlaps(f.Path) })
	})...)
}

// denial words the server's refusal.
func denial(outcome dryrun.Outcome) string {
	const askServer = " Run kubectl apply --dry-run=server on the manifest to see the reason, which may quote values."

	switch name := outcome.By.Name; outcome.Cause {
	case dryrun.Malformed:
		return "The server cannot read the manifest. Look for a field that is unknown or has the wrong type, a list that repeats a key, or " +
			"too large an object."
	case dryrun.Conflict:
		return "Another manager owns a field that the upgrade changes. Declare the live value, or overwrite it with --force-conflicts."
	case dryrun.Exists:
		return "An object of that name has been created since the preview began. Run the preview again."
	case dryrun.Lacking:
		return "It needs the " + outcome.By.Kind + " " + name + ", which does not exist. Create that first."
	case dryrun.Terminating:
		return "Its namespace is being deleted, so nothing can be created there."
	case dryrun.WebhookDenies:
		return "The admission webhook " + name + " denies it." + askServer
	case dryrun.WebhookFails:
		return "The admission webhook " + name + " does not answer, and the server accepts nothing without it. Mend the webhook first."
	case dryrun.PolicyDenies:
		return "The ValidatingAdmissionPolicy " + name + " denies it." + askServer
	case dryrun.QuotaDenies:
		return "The ResourceQuota " + name + " does not allow it. Raise the quota, or ask for less."
	case dryrun.PodSecurityDenies:
		return "The pod does not meet the Pod Security level of its namespace. Change the pod's securityContext."
	}

	return "The server refuses it." + askServer
}
