package judge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/hazard"
	"github.com/driftaudit/driftaudit/audit/internal/judge/workload"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file says what is lost with each object that a proposed deploy deletes.

// deleteDropped judges the objects that the new source lacks.
func (p *previewAudit) deleteDropped(deployed []*comparison) {
	proposed := byRef(slices.DeleteFunc(slices.Clone(p.proposal.Objects), func(o source.Object) bool { return o.Hook }))

	for _, c := range deployed {
		if _, stays := proposed[c.declared.Ref]; stays || c.declared.Hook || !c.readable {
			continue
		}

		switch keep := p.proposal.Keep; {
		case c.Live == nil:
			p.judgeEdits(c.declared.Ref, func(handEdit) fate { return isDeclared })
		case c.Live.Annotations[keep.Key] == keep.Value:
			p.add(finding.About(c.Live.Report(), report.Kept, "The new source lacks this object, but its annotation "+keep.Key+" keeps it."))
		default:
			p.judgeDeletion(c, isDropped)
		}
	}
}

// remediate judges what the deployer does after a failed upgrade.
func (p *previewAudit) remediate() {
	switch p.proposal.AfterFailure {
	case source.RollsBack:
		note := finding.About(p.subject(), report.NotCompared,
			"Once the upgrade has failed, Flux rolls the release back. That can wipe out further hand edits.")
		note.Name = "remediation"
		p.add(note)
	case source.Uninstalls:
		p.stopped = false

		// An uninstall deletes what the failed revision declares, and reads the resource policy there.
		for _, s := range p.steps {
			isKept := object.Declared(s.declared.Tree).Annotations[p.proposal.Keep.Key] == p.proposal.Keep.Value

			if s.readable && s.Live != nil && !s.declared.Hook && !isKept {
				p.judgeDeletion(s.comparison, isRemediated)
			}
		}
	case source.LeavesFailed:
	}
}

// The reasons for a deletion.
const (
	isDropped     = "The new source lacks this object, so the upgrade deletes it"
	isReinstalled = "The release gets another name, namespace or chart. So Flux first uninstalls the release, which deletes this object"
	isRemediated  = "The upgrade fails, and upgrade.remediation has the strategy uninstall. So Flux uninstalls the release, " +
		"which deletes this object"
)

func (p *previewAudit) judgeDeletion(c *comparison, why string) {
	severity, loss := p.lossOfDeleting(c)

	if c.Live.GroupKind() != object.Claim && p.isUsed(c.Live.Ref) && severity == report.Low {
		severity = report.Medium
		loss = ", though a workload still uses it"
	}

	if p.proposal.Leaving[c.Live.Ref].Confirms {
		loss += ", once someone confirms"
	}

	f := finding.About(c.Live.Report(), report.UpgradeDeletes, why+loss+".")
	f.Severity = severity

	if severity == report.High && why == isRemediated {
		f.Advice += " To keep it, mend the failure or use the strategy rollback."
	} else if severity == report.High {
		f.Advice += " " + p.proposal.Advice.Keep
	}

	if to := p.proposal.MovesTo[c.Live.Ref]; to.Name != "" {
		f.Advice += " " + to.String() + " deploys the object from now on, but that does not prevent the deletion."
	}

	p.lose(f, !p.stopped)
	p.plan(c.Live.Ref, lookup.Planned{Before: c.Live}, !p.stopped)

	for _, refused := range p.tryDeleting(c, afterManifest) {
		if p.proposal.MustDelete {
			p.fail(refused)
		} else {
			p.add(finding.About(refused.Object, report.NotCompared, refused.Advice+" Helm 3 then goes on, and leaves the object behind."))
		}
	}

	p.judgeEdits(c.Live.Ref, func(e handEdit) fate {
		if e.Change == diff.Missing {
			return isDeclared
		}

		return lostIf(!p.stopped)
	})
}

// lose files a loss. reached is false if the deploy fails before it gets there.
func (p *previewAudit) lose(f finding.Draft, reached bool) {
	if !reached {
		f = notReached(f)
	}

	p.add(f)
}

// judgeHookDeletion judges a hook whose live object is deleted before the hook runs, or after it has run.
func (p *previewAudit) judgeHookDeletion(s *step, reached bool) {
	comesBack := !s.declared.Run.Transient
	kind := s.declared.GroupKind()

	// A Job is meant to run anew.
	if s.Live == nil || s.declared.Recreates != source.Always && comesBack || hazard.LossOfRerunning(kind) != "" {
		return
	}

	// The data of a Secret that comes back is judged key by key.
	if comesBack && holdsData(kind) && !p.ownsData(s.Live) {
		return
	}

	severity, loss := p.lossOfDeleting(s.comparison)

	if kind == object.ServiceAccount && p.isUsed(s.Live.Ref) && severity == report.Low {
		severity = report.Medium
		loss = ", and the tokens of the pods that use it stop working"
	}

	if severity != report.Low {
		f := finding.About(s.Live.Report(), report.UpgradeDeletes, "This object is a hook, so the upgrade deletes the live object"+loss+
			". To keep it, make it an ordinary object and no hook.")
		f.Severity = severity
		p.lose(f, reached)
	}
}

// isUsed reports whether a workload that stays needs an object.
func (p *previewAudit) isUsed(ref object.Ref) bool {
	if p.used == nil {
		p.used = map[object.Ref]bool{}

		for _, o := range p.proposal.Objects {
			for _, use := range workload.Uses(o.Ref, o.Tree) {
				p.used[use.Ref] = p.used[use.Ref] || !o.Hook && !use.Optional
			}
		}
	}

	return p.used[ref]
}

// lossOfDeleting says how grave it is to delete a live object. loss is a clause that says what goes with the object, or "".
func (p *previewAudit) lossOfDeleting(c *comparison) (_ report.Severity, loss string) {
	live := c.Live
	kind := live.GroupKind()
	isCustom := !schema.IsBuiltinGroup(live.Group)

	switch loss = (leaving{Meta: live.Meta, rules: p.rules}).loss(); {
	case p.snapshot.IsMerge && !p.snapshot.Identity.Remote() && p.rules.KindOf(kind).Kind != "":
		// The removal of a target is previewed by itself, and that preview names what is lost.
		return report.Low, ""
	case p.hasSuccessor(c):
		return report.Low, ""
	case loss != "" || object.Precious(kind):
	case live.Spec("persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete", hazard.HasEphemeralClaims(live), p.ownsData(live):
		loss = ", with its claims or Secrets"
	case hasOwnAddress(live):
		loss = ", and its address is lost"
	case isCustom && object.Get(live.Tree, "metadata", "finalizers") != nil:
		loss = ", and its controller may delete what it stands for, such as a database"
	case holdsData(kind) && c.declared.Tree != nil && slices.ContainsFunc(diff.Compare(c.against(c.declared)), isFilledIn):
		loss = ", with the keys that only the cluster has"
	case p.otherRelease(c) != "":
		loss = ", though it now belongs to " + p.otherRelease(c)
	case serves(live):
		return report.Medium, ""
	default:
		return report.Low, ""
	}

	return report.High, loss
}

// contentHash is the suffix that kustomize's generators give a name.
var contentHash = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

// hasSuccessor reports whether a generated Secret only makes way for the same Secret with new content, and has nothing of its own.
func (p *previewAudit) hasSuccessor(c *comparison) bool {
	unhashed := func(ref object.Ref) object.Ref {
		ref.Name = contentHash.ReplaceAllString(ref.Name, "-")
		return ref
	}

	isGenerated := c.Live.GroupKind() == object.Secret && contentHash.MatchString(c.Live.Name) && c.declared.Tree != nil

	return isGenerated && len(p.edits[c.Live.Ref]) == 0 && !slices.ContainsFunc(diff.Compare(c.against(c.declared)), isFilledIn) &&
		slices.ContainsFunc(p.steps, func(s *step) bool { return s.Live == nil && unhashed(s.declared.Ref) == unhashed(c.Live.Ref) })
}

func isFilledIn(d diff.Difference) bool { return d.Change == diff.LiveOnly && isDataKey(d.Path) }

// otherRelease names the release that has stamped an object, unless that is the target's own.
func (p *previewAudit) otherRelease(c *comparison) string {
	for _, profile := range p.rules.Profiles {
		id, isStamped := profile.Release.On(c.Live.Meta)
		if !isStamped || id == p.result.Identity.Release {
			continue
		}

		// A stamp that was written by hand can hold any text, so it is a value and not a name.
		for _, key := range []string{profile.Release.Namespace, profile.Release.Name} {
			if !profile.Managers.Any(c.Own.Owners(object.Annotation(key))) {
				return "another release, as its annotations say"
			}
		}

		return "the release " + id.Namespace + "/" + id.Name
	}

	return ""
}

// ownsData reports whether Kubernetes would delete a claim or a Secret together with an object.
func (p *previewAudit) ownsData(live *object.Object) bool {
	owns := false

	for _, kind := range []object.Kind{object.Claim, object.Secret} {
		if live.Namespace == "" || p.Excludes(kind) {
			continue
		}

		// A forbidden list is a refusal, because the deletion would otherwise pass for harmless.
		others, err := p.Metadata(kind, live.Namespace, "")
		p.DoWithout(err)

		for _, other := range others {
			owns = owns || other.Annotations["kubernetes.io/service-account.uid"] == live.UID

			for _, owner := range other.Owners {
				owns = owns || string(owner.UID) == live.UID
			}
		}
	}

	return owns
}

// hasOwnAddress reports whether something outside the cluster has been set up for an object. An Ingress usually shows the
// address of its controller. One that has a load balancer of its own has a finalizer, which takes that down.
func hasOwnAddress(live *object.Object) bool {
	if live.GroupKind() == object.Service {
		return live.Spec("type") == "LoadBalancer"
	}

	hasFinalizers := object.Get(live.Tree, "metadata", "finalizers") != nil

	return live.Status("loadBalancer", "ingress") != nil && hasFinalizers || live.Kind == "Gateway" && live.Status("addresses") != nil
}

// routers are the kinds that route traffic, beside those that have Route in their names.
var routers = []string{"Service", "Ingress", "Gateway", "VirtualService", "HTTPProxy"}

// serves reports whether an object runs pods, or routes traffic to them.
func serves(live *object.Object) bool {
	hasEnded := live.Status("completionTime") != nil || live.Status("phase") == "Succeeded"
	isWorkload := object.PodSpecPath(live.GroupKind()) != nil && live.Kind != "PodTemplate"

	return isWorkload && !hasEnded || slices.Contains(routers, live.Kind) || strings.Contains(live.Kind, "Route")
}
