package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// The tests in this file are about the steps that must not run, or must not run unless they are named.

const (
	keptVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAMESPACE}, spec: {capacity: {storage: 1Gi},
		accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, csi: {driver: disks.example.com, volumeHandle: one},
		claimRef: {namespace: NAMESPACE, name: long-gone, uid: 00000000-0000-0000-0000-000000000000}}}`

	databaseWithClaims = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, replicas: 1,
		podManagementPolicy: Parallel, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: "db:16", env: [{name: A, value: must-not-print}],
			volumeMounts: [{name: data, mountPath: /data}]}]}},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`

	gadgetDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.NAMESPACE.example.com},
		spec: {group: NAMESPACE.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true,
			storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: string}}}}}}}]}}`

	gadgetFields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"

	migration = `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: i}]}}}}`
)

// undoAll audits the release, and runs the undo script with no step named. It gives what the script printed.
func (s *space) undoAll(helm string, args ...string) (script, *outcome, string) {
	s.t.Helper()

	undo, o := s.scriptOf(helm, "--plan", append(args, "--kinds", "standard")...)

	return undo, o, undo.mustRun("--apply")
}

// wantHeld checks that a script has held the step of a finding, for a loss that has those words.
func (s script) wantHeld(said string, o *outcome, finding, loss string) (id string) {
	s.t.Helper()

	id = o.find(finding).ID
	equal(s.t, "whether "+finding+" is held", true, slices.Contains(s.held(), id))

	_, line, _ := strings.Cut(said, "("+id+"): ")
	line, _, _ = strings.Cut(line, "\n")
	contains(s.t, line, loss, "--apply "+id)

	return id
}

func TestUndoLeavesAnObjectThatIsBeingDeleted(t *testing.T) {
	eachHelmWithAllControllers(t, func(t *testing.T, s *space, helm string) {
		const finding = "field-live-only PersistentVolumeClaim/data metadata.finalizers"

		s.deploy(helm, claim)
		s.patch("k9s", "PersistentVolumeClaim/data", "metadata: {finalizers: [example.com/do-not-delete]}")

		early, o := s.scriptOf(helm, "--plan", "--kinds", "standard")
		id := early.wantHeld(early.mustRun("--apply"), o, finding, "finalizer")

		s.delete("PersistentVolumeClaim/data")
		contains(t, early.mustFail("--apply", id), "the object is being deleted")

		late, _, _ := s.undoAll(helm)
		equal(t, "steps", nil, late.ids())
		contains(t, readFile(t, late.path), "The object is being deleted")
		contains(t, fmt.Sprint(s.get("PersistentVolumeClaim/data").GetFinalizers()), "example.com/do-not-delete")
	})
}

func TestUndoHoldsTheReclaimPolicyOfAVolume(t *testing.T) {
	eachHelmWithAllControllers(t, func(_ *testing.T, s *space, helm string) {
		s.deploy(helm, keptVolume)
		s.patch("k9s", "PersistentVolume/NAMESPACE", "spec: {persistentVolumeReclaimPolicy: Retain}")
		s.awaitField("PersistentVolume/NAMESPACE", "status.phase", "Released")

		undo, o, said := s.undoAll(helm)
		undo.wantHeld(said, o, "field-changed PersistentVolume/"+s.ns+" spec.persistentVolumeReclaimPolicy", "files are deleted")
		s.awaitField("PersistentVolume/NAMESPACE", "spec.persistentVolumeReclaimPolicy", "Retain")
	})
}

// awaitField waits until a field of an object has a value.
func (s *space) awaitField(kindAndName, path string, want any) {
	s.t.Helper()

	must(s.t, testcluster.Eventually(func() error {
		if have := places("", s.get(kindAndName).Object, map[string]any{})["."+path]; fmt.Sprint(have) != fmt.Sprint(want) {
			return fmt.Errorf("%s of %s is %v, not %v", path, kindAndName, have, want)
		}

		return nil
	}))
}

// awaitGone waits until an object has been deleted.
func (s *space) awaitGone(kindAndName string) {
	s.t.Helper()

	must(s.t, testcluster.Eventually(func() error {
		if live, err := s.Get(s.ref(kindAndName)); err == nil && live.GetDeletionTimestamp() == nil {
			return errors.New(kindAndName + " is still there")
		}

		return nil
	}))
}

func TestLongUndoHoldsScalingAStatefulSetDown(t *testing.T) {
	long(t)
	eachHelmWithAllControllers(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, databaseWithClaims)
		s.do("kubectl", "scale", "statefulset/db", "--replicas=3")
		s.patch("k9s", "StatefulSet/db", inApp("env: [{name: DEBUG, value: must-not-print}]"))
		s.await("PersistentVolumeClaim/data-db-2")

		undo, o, said := s.undoAll(helm)
		id := undo.wantHeld(said, o, "field-changed StatefulSet/db spec.replicas", "deletes the claims")
		s.audit("--kinds", "standard").wantFindings("field-changed StatefulSet/db spec.replicas")

		// The loss is real.
		contains(t, undo.mustRun("--apply", id), "deletes the claims")
		s.awaitGone("PersistentVolumeClaim/data-db-2")
	})
}

func TestLongRestoreHoldsScalingAStatefulSetDown(t *testing.T) {
	long(t)
	s := newSpace(t)
	s.deploy("helm4", databaseWithClaims)
	s.do("kubectl", "scale", "statefulset/db", "--replicas=0")

	undo, o, _ := s.undoAll("helm4")
	contains(t, undo.mustFail("--restore"), "HELD", "deletes the claims")
	s.awaitField("StatefulSet/db", "spec.replicas", 1)

	undo.mustRun("--restore", o.find("field-changed StatefulSet/db spec.replicas").ID)
	s.awaitField("StatefulSet/db", "spec.replicas", 0)
}

func TestUndoHoldsTheSchemaOfADefinition(t *testing.T) {
	eachHelmWithAllControllers(t, func(t *testing.T, s *space, helm string) {
		name := "CustomResourceDefinition/gadgets." + s.ns + ".example.com"

		s.deploy(helm, gadgetDefinition)
		s.patch("k9s", name, "[{op: add, path: "+gadgetFields+"/colour, value: {type: string}}]")

		undo, o, said := s.undoAll(helm)
		undo.wantHeld(said, o, "field-changed "+name+" spec.versions", "prunes a field")
		contains(t, fmt.Sprint(s.get(name).Object["spec"]), "colour")
	})
}

func TestLongUndoHoldsRunningAJobAgain(t *testing.T) {
	long(t)
	eachHelmWithAllControllers(t, func(_ *testing.T, s *space, helm string) {
		s.deploy(helm, yamlList(migration, configMap("c", "")))
		s.do("kubectl", "delete", "job/migrate", "configmap/c")

		undo, o, said := s.undoAll(helm)
		id := undo.wantHeld(said, o, "object-missing Job/migrate", "runs its work again")
		s.audit("--kinds", "standard").wantFindings("object-missing Job/migrate")

		undo.mustRun("--apply", id)
		s.audit("--kinds", "standard").wantFindings().wantNotes()
	})
}

func TestWhatAFailedRevisionWroteGetsNoStep(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		version := func(image, mode string) string {
			return strings.Replace(deployment("", "env: [{name: MODE, value: "+mode+"}]"), "web:1", image, 1)
		}

		s.deploy(helm, yamlList(version("web:1.15", "a"), configMap("c", "data: {kept: a, dropped: a}"), configMap("dropped", "")))

		// No pod ever becomes ready here, so the wait fails.
		_, err := s.tryDeploy(helm, yamlList(version("web:1.18", "b"), configMap("c", "data: {kept: a, new: a}"), configMap("new", "")),
			"--wait", "--timeout=1s")
		equal(t, "whether the upgrade failed", true, err != nil)

		s.patch("k9s", "Deployment/web", inApp("env: [{name: MODE, value: by-hand}, {name: ADDED, value: by-hand}]"))

		undo, o, said := s.undoAll(helm)
		held := undo.wantHeld(said, o, "field-changed "+env+"[name=MODE].value", "Revision 2 failed")
		equal(t, "steps", sortedCopy([]string{held, o.find("field-live-only " + env + "[name=ADDED]").ID}), sortedCopy(undo.ids()))
		contains(t, readFile(t, undo.path), "Deployment/web "+podSpec+"containers[name=app].image: It is no hand edit: revision 2")

		s.awaitField("Deployment/web", podSpec+"containers[app].image", "web:1.18")
		equal[any](t, "data", map[string]any{"kept": "a", "new": "a"}, s.get("ConfigMap/c").Object["data"])
	})
}

func TestWhatAnotherDeployerWroteGetsNoStep(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, yamlList(secret("s"), configMap("c", "data: {a: must-not-print}")))

		takeOver := []string{"install", "other", s.chart(strings.Replace(secret("s"), marker, "must-not-print-new", 1)), "--take-ownership"}
		if helm == "helm4" {
			takeOver = append(takeOver, "--force-conflicts")
		}

		s.do(helm, takeOver...)
		s.apply("terraform", configMap("c", "data: {b: must-not-print}"))
		s.patch("k9s", "ConfigMap/c", "data: {c: must-not-print}")

		config := writeTemp(t, "config.yaml", "writers: [{manager: terraform, role: deployer, reason: our Terraform}]")

		undo, o, _ := s.undoAll(helm, "--config", config)
		equal(t, "steps", []string{o.find("field-live-only ConfigMap/c data.c").ID}, undo.ids())
		contains(t, readFile(t, undo.path), "another release has taken the object over", "terraform deploys it")
		s.awaitField("Secret/s", "data.key", encoded("must-not-print-new"))
	})
}

func TestLongUndoKeepsWhatSomethingStillDependsOn(t *testing.T) {
	long(t)
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		reads := func(key string) string {
			return fmt.Sprintf("{name: %s, valueFrom: {secretKeyRef: {name: s, key: %s}}}", strings.ToUpper(key), key)
		}

		s.deploy(helm, yamlList(secret("s"), deployment("", "")))
		s.patch("k9s", "Secret/s",
			"stringData: {exempt: must-not-print, hotfix: must-not-print, foreign: must-not-print, unused: must-not-print}")
		s.patch("k9s", "Deployment/web", inApp("env: ["+reads("exempt")+", "+reads("hotfix")+"]"))
		s.do(helm, "install", "other", s.chart(strings.ReplaceAll(deployment("", "env: ["+reads("foreign")+"]"), "web", "other")))

		config := writeTemp(t, "config.yaml", "exemptions: [{reason: on purpose, kind: Deployment, entry: EXEMPT}]")
		undo, o := s.scriptOf(helm, "--plan", "--config", config)

		key := o.find("field-live-only Secret/s data.hotfix").ID
		variable := o.find("field-live-only " + env + "[name=HOTFIX]").ID
		contains(t, undo.mustFail("--apply", key), "something still depends on it; first run the step "+variable)

		undo.mustRun("--apply", variable)
		undo.mustRun("--apply", key)

		said := undo.mustRun("--apply")
		undo.wantHeld(said, o, "field-live-only Secret/s data.exempt", "Deployment/web refers to this key")
		undo.wantHeld(said, o, "field-live-only Secret/s data.foreign", "Deployment/other refers to this key")
		s.audit("--config", config).wantFindings("field-live-only Secret/s data.exempt", "field-live-only Secret/s data.foreign")
	})
}

func TestUndoSkipsAReleaseThatWasUninstalled(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, yamlList(secret("s"), configMap("c", "")))
		s.delete("ConfigMap/c")

		undo, _ := s.scriptOf(helm, "--plan")
		s.do(helm, "uninstall", "shop", "--keep-history")

		contains(t, undo.mustFail("--apply"), "SKIPPED "+s.ns+" ConfigMap/c", "its release is not installed any more")
		s.awaitGone("ConfigMap/c")
	})
}

func TestUndoHoldsCreatingAStatefulSetOverItsOrphans(t *testing.T) {
	eachHelmWithAllControllers(t, func(t *testing.T, s *space, helm string) {
		const finding = "object-missing StatefulSet/db"

		s.deploy(helm, databaseWithClaims)
		s.do("kubectl", "scale", "statefulset/db", "--replicas=2")
		s.await("Pod/db-1")
		s.do("kubectl", "delete", "statefulset/db", "--cascade=orphan")

		undo, o, said := s.undoAll(helm)
		undo.wantHeld(said, o, finding, "claims are deleted")
		contains(t, o.find(finding).Advice, "claims are deleted")
	})
}

func TestAnOrderThatAFailedRevisionDoesNotDeclareIsAHandEdit(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		const pods = `{apiVersion: v1, kind: PodTemplate, metadata: {name: web}, template: {spec: {containers: [{name: app, image: i}],
			initContainers: [{name: first, image: i}, {name: second, image: i}]}}}`

		s.deploy(helm, pods)

		_, err := s.try(helm, "upgrade", "shop", s.chart(yamlList(pods, configMap("c", "data: {'not a key': a}"))))
		equal(t, "whether the upgrade failed", true, err != nil)
		s.do("kubectl", "patch", "podtemplate/web", "--type=json", "--patch",
			`[{"op": "move", "from": "/template/spec/initContainers/1", "path": "/template/spec/initContainers/0"}]`)

		s.undoAll(helm)
		contains(t, s.do("kubectl", "get", "podtemplate/web", "-o", "jsonpath={.template.spec.initContainers[*].name}"), "first second")
	})
}
