package judge

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/hazard"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file says what is lost when a proposed deploy writes an object that stays, whoever wrote what is lost.

func holdsData(kind object.Kind) bool { return kind == object.Secret || kind == object.ConfigMap }

func isDataKey(path object.Path) bool {
	return len(path) == 2 && (path.Root() == "data" || path.Root() == "binaryData")
}

func (p *previewAudit) judgeLosses(s *step, reached bool) {
	if s.Live == nil {
		return
	}

	at := func(path object.Path, sort report.Type, severity report.Severity, advice string) finding.Draft {
		f := finding.Draft{Type: sort, Severity: severity, Object: s.Live.Report(), Path: path, Advice: advice}
		f.Subject, f.Name = rules.SubjectOf(s.declared.GroupKind(), path)

		return f
	}

	changes := s.effect.Changes

	if s.declared.Recreates == source.Always {
		changes = diff.Compare(s.against(s.declared))
	} else if len(changes) > 0 {
		for _, loss := range hazard.LossesOfUpgrade(s.Live, s.effect.Stored) {
			p.lose(at(loss.Path, report.UpgradeDeletes, loss.Severity, loss.Says), reached)
		}
	}

	for _, key := range p.redrawnByEngine(s) {
		f := at(object.NewPath("data", key), report.UpgradeReverts, report.Medium, "The chart draws this key anew at each sync, so the live "+
			"value is overwritten. "+stopsWorking+" Take the Secret out of the chart, or ignore the key with RespectIgnoreDifferences.")
		f.Underlying = report.UpgradeChanges
		p.lose(f, reached)
	}

	for _, d := range changes {
		isEdit := slices.ContainsFunc(p.edits[s.declared.Ref], func(e handEdit) bool { return e.Path.Overlaps(d.Path) })
		isWiped := d.Change == diff.Changed || d.Change == diff.LiveOnly

		if !holdsData(s.declared.GroupKind()) || !isDataKey(d.Path) || !isWiped || isEdit || d.Live == "" {
			continue
		}

		if was, severity, advice := p.lossOfKey(s, d); advice != "" {
			f := at(d.Path, report.UpgradeReverts, severity, advice)
			f.Underlying = was
			f.Managers = object.Reported(d.Owners)
			p.lose(f, reached)
		}
	}
}

const stopsWorking = "Whatever was encrypted, signed or set up with that value stops working."

// redrawnByEngine lists the keys of a live Secret that an engine overwrites with a new random value.
func (p *previewAudit) redrawnByEngine(s *step) (keys []string) {
	r, declared := p.proposal.Reconcile, s.declared
	if r == nil || !r.RedrawsUnknownValues || declared.GroupKind() != object.Secret || declared.Method == source.Untouched {
		return nil
	}

	overwritten := s.Live.Tree

	for _, rule := range declared.Ignores {
		if rule.Kept {
			overwritten = rule.Without(overwritten)
		}
	}

	for _, key := range slices.Sorted(maps.Keys(object.Map(overwritten, "data"))) {
		if object.HasOpaque(object.Get(declared.Tree, "data", key)) || object.HasOpaque(object.Get(declared.Tree, "stringData", key)) {
			keys = append(keys, key)
		}
	}

	return keys
}

// lossOfKey judges a key whose live value the deploy removes or overwrites. advice is "" if the value can be had back from
// the source. was is the type of the note that the key would otherwise have.
func (p *previewAudit) lossOfKey(s *step, d diff.Difference) (was report.Type, _ report.Severity, advice string) {
	isSecret := s.declared.GroupKind() == object.Secret

	switch {
	case !s.Deployer.All(d.Owners) && p.differsFromDeployed(s, d.Path):
		severity := report.Medium
		if isSecret {
			severity = report.High
		}

		advice = "Something other than the deploy filled this key in, and the upgrade erases its value. "
		if object.Get(s.declared.Tree, "stringData", d.Path.Last()) == nil && d.Path.In(s.declared.Tree) == nil && p.proposal.Reconcile != nil {
			return report.ControllerWritten, severity, advice + "If the value is still needed, " + p.proposal.Advice.Declare + "."
		}

		return report.ControllerWritten, severity, advice + p.proposal.Advice.Fill
	case !isSecret, p.proposal.Reconcile != nil:
		// Git has the value that the engine overwrites.
	case p.isDrawn(s.declared, d.Path.Last()):
		advice = "The chart draws this key anew at each upgrade, so the live value is overwritten. " +
			stopsWorking + " Give the live value in the values, or have the chart look it up."
	case p.keepsElsewhere(d.Live):
	case holdsAny(d.Live, p.proposal.DroppedValues) && !holdsAny(d.Desired, p.proposal.DroppedValues):
		advice = "The live value of this key came from a value that the release has, and that this upgrade is not given. " +
			p.proposal.Advice.Reuse
	case d.Change == diff.LiveOnly, d.Desired == "":
		advice = "The upgrade erases this key of a live Secret, and puts its value nowhere else. " +
			"If the value is still needed, give it in the values, or have the chart look it up."
	case object.NamedLikeCredential(d.Path.Last()) && !holdsAny(d.Desired, p.proposal.NewValues):
		advice = "The upgrade overwrites this credential with a value that you did not give. " +
			"If you do not mean to change it, give the live value in the values."
	}

	return report.UpgradeChanges, report.Medium, advice
}

// keepsElsewhere reports whether a Secret of the new source has a value, which is in base64. That is so if a key is only renamed.
func (p *previewAudit) keepsElsewhere(value any) bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool {
		inClear := slices.Collect(maps.Values(object.Map(s.declared.Tree, "stringData")))
		encoded := slices.Collect(maps.Values(object.Map(s.declared.Tree, "data")))

		return s.declared.GroupKind() == object.Secret && (slices.Contains(encoded, value) || slices.Contains(inClear, any(decoded(value))))
	})
}

// holdsAny reports whether a Secret's value, which is in base64, was made from one of the texts. A short text could be part of
// the value by chance, so it must be the whole value.
func holdsAny(value any, texts []string) bool {
	const shortestPart = 8

	inClear := decoded(value)

	return slices.ContainsFunc(texts, func(text string) bool {
		return text == value || text == inClear || len(text) >= shortestPart && strings.Contains(inClear, text)
	})
}

func decoded(value any) string {
	data, _ := base64.StdEncoding.DecodeString(object.String(value)) // What does not decode holds no text.
	return string(data)
}

// differsFromDeployed reports whether the live value at a path is not the one that the last deploy declared.
func (p *previewAudit) differsFromDeployed(s *step, path object.Path) bool {
	before := p.deployed[s.declared.Ref]

	if before == nil || before.declared.Tree == nil {
		return true
	}

	return slices.ContainsFunc(diff.Compare(s.against(before.declared)), func(d diff.Difference) bool {
		return d.IsDrift() && d.Path.Overlaps(path)
	})
}

// isDrawn reports whether two renderings of the new source give a Secret's key different values.
func (p *previewAudit) isDrawn(secret source.Object, key string) bool {
	again := p.proposal.Redrawn[secret.Ref]

	return again != nil && slices.ContainsFunc([]string{"data", "stringData"}, func(field string) bool {
		return !reflect.DeepEqual(object.Get(secret.Tree, field, key), object.Get(again, field, key))
	})
}
