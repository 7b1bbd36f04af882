package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/report"
)

func TestAFailedUpgradeAndItsLeftovers(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		good := yamlList(deployment("", ""), `{apiVersion: batch/v1, kind: CronJob, metadata: {name: z}, spec: {schedule: '0 0 29 2 *',
			jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}`)
		s.deploy(helm, good)
		bad := strings.NewReplacer(`"web:1",`, `"web:1", env: [{name: NEW, value: must-not-print}]`, "0 0 29 2 *", "must-not-print").Replace(good)
		if _, err := s.tryDeploy(helm, bad+yamlList(configMap("brought", ""))); err == nil {
			t.Fatal("the upgrade should have failed")
		}
		stuck := "release-stuck Secret/sh.helm.release.v1.shop.v2"
		env := "field-live-only Deployment/web containers[name=app].env[name=NEW]"
		object := "object-unmanaged ConfigMap/brought"
		o := s.audit().wantFindings(stuck, env, object)
		equal(t, "revisions", []string{"1", "2", "2"}, []string{o.Targets[0].Revision, o.find(env).Revision, o.find(object).Revision})
		contains(t, o.find(stuck).Advice, "Revision 2 failed under 15 minutes ago", "finds an object invalid")

		predicted := o.find(env).OnUpgrade
		s.deploy(helm, good)
		if predicted == report.Survives {
			equal(t, "revision", "2", s.audit().wantFindings(env, object).find(env).Revision)
		} else {
			s.audit().wantFindings(object)
		}
		equal(t, "prediction", map[string]report.OnUpgrade{"helm3": report.Survives, "helm4": report.Reverted}[helm], predicted)
	})
}

func TestADeployerThatMayNotUpdateItsRecord(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, configMap("c", "data: {a: b}"))
		deployer := s.user(`[{apiGroups: [""], resources: [configmaps], verbs: ["*"]},
			{apiGroups: [""], resources: [secrets], verbs: [get, list, create]}]`)
		_, _ = s.tryDeploy(helm, configMap("c", "data: {a: must-not-print}"), "--kubeconfig", deployer)
		s.audit().wantRefusal(report.ReasonInProgress)

		c := s.command("-n", s.ns, "--release", "shop")
		c.later = 3 * time.Hour
		stuck := "release-stuck Secret/sh.helm.release.v1.shop.v2"
		changed := "field-changed ConfigMap/c data.a"
		o := c.report(t).wantFindings(stuck, changed)
		contains(t, o.find(stuck).Advice, "pending for 3 hours", "update the release Secret")
		equal(t, "revision", "2", o.find(changed).Revision)
	})
}

func TestAHookThatNeedsTheReleasesOwnCRD(t *testing.T) {
	s := newSpace(t)
	manifest := yamlList(definition("NAMESPACE.example.com", "Task", "v1"),
		`{apiVersion: NAMESPACE.example.com/v1, kind: Task,
			metadata: {name: t, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: before-hook-creation}}}`)
	if _, err := s.tryDeploy("helm3", manifest); err == nil {
		t.Fatal("the install should have failed")
	}
	o := s.audit()
	contains(t, o.find("release-stuck Secret/sh.helm.release.v1.shop.v1").Advice, "a chart of its own")
	contains(t, o.find("hook-hazard Task/t").Advice, "a chart of its own")
}

func TestKeptObjects(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, yamlList(configMap("c", ""), configMap("kept, annotations: {helm.sh/resource-policy: keep}", "")))
		s.deploy(helm, configMap("c", ""))
		contains(t, s.audit().wantFindings().find("kept ConfigMap/kept").Advice, "resource-policy has kept it")
	})
}

func TestOnlyTheNeededRecordMustBeSound(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", configMap("c", "data: {a: b}"))
	s.deploy("helm3", configMap("c", "data: {a: c}"))
	s.patch("vandal", "Secret/sh.helm.release.v1.shop.v1", "stringData: {release: must-not-print}")
	s.audit().wantFindings()
	s.patch("vandal", "Secret/sh.helm.release.v1.shop.v2", "stringData: {release: H4sImust-not-print}")
	s.audit().wantRefusal(report.ReasonUnreadable, "sh.helm.release.v1.shop.v2 is corrupt")
}
