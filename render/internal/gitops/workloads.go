package gitops

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// waitReasons are the states of a container that will not pass by themselves.
var waitReasons = map[string]string{
	"ImagePullBackOff":           "cannot pull its image",
	"ErrImagePull":               "cannot pull its image",
	"ErrImageNeverPull":          "has no image on its node",
	"InvalidImageName":           "has an invalid image name",
	"CrashLoopBackOff":           "keeps crashing",
	"RunContainerError":          "cannot be started",
	"CreateContainerConfigError": "lacks a Secret, ConfigMap or key that it refers to",
	"CreateContainerError":       "cannot be created",
}

// Workloads goes down from each workload to its ReplicaSets and Pods, for the reason that it is not healthy.
func Workloads(look *lookup.Lookup, objects []object.Ref) source.Delivery {
	var vague source.Delivery

	look = look.Audited()

	for _, ref := range objects {
		if object.PodSpecPath(ref.GroupKind()) == nil {
			continue
		}

		workload, err := look.Related(ref)
		if look.DoWithout(err) || workload == nil {
			continue
		}

		if exact := whyUnhealthy(look, workload); exact.Blocked() {
			return exact
		}

		failed := workload.Condition("Failed").Status == "True" || workload.Condition("Progressing").Reason == "ProgressDeadlineExceeded"
		if failed && !vague.Blocked() {
			vague = BlockedAt(workload.Report(), report.CauseSource, ref.String()+" failed or ran out of time")
		}
	}

	return vague
}

func whyUnhealthy(look *lookup.Lookup, workload *object.Object) source.Delivery {
	owners := []*object.Object{workload}
	if workload.GroupKind() == object.Deployment || workload.Kind == "Rollout" {
		owners = append(owners, children(look, object.ReplicaSet, owners)...)
	}

	// A Deployment repeats its ReplicaSet's condition, so the ReplicaSets go first.
	for _, o := range slices.Backward(owners) {
		if c := o.Condition("ReplicaFailure"); c.Status == "True" {
			return whyNoPods(o, c)
		}
	}

	pods := []*object.Object{workload}
	if workload.GroupKind() != object.Pod {
		pods = children(look, object.Pod, owners)
	}

	for _, pod := range pods {
		if d := whyNotRunning(pod); d.Blocked() {
			return d
		}
	}

	return source.Delivery{}
}

// children lists the objects of a kind that one of the owners has made, and that are not being deleted.
func children(look *lookup.Lookup, kind object.Kind, owners []*object.Object) []*object.Object {
	all, err := look.List(object.NewRef(kind, owners[0].Namespace, ""))
	look.DoWithout(err)

	isOwner := func(ref metav1.OwnerReference) bool {
		return slices.ContainsFunc(owners, func(owner *object.Object) bool { return owner.UID == string(ref.UID) })
	}

	return slices.DeleteFunc(slices.Clone(all), func(o *object.Object) bool { return o.Deleting || !slices.ContainsFunc(o.Owners, isOwner) })
}

func whyNoPods(owner *object.Object, failure object.Condition) source.Delivery {
	d, known := FromMessages(nil, failure.Message)
	if !known {
		d.Says = "it cannot create pods"
	}

	if d.Cause != report.CauseAdmission {
		d.Cause = report.CauseSource
	}

	d.Says = "at " + owner.String() + ", " + d.Says
	d.ShownBy = owner.Report()
	d.Path = nil

	return d
}

func whyNotRunning(pod *object.Object) source.Delivery {
	for _, c := range slices.Concat(object.List(pod.Status("initContainerStatuses")), object.List(pod.Status("containerStatuses"))) {
		why := object.String(c, "state", "waiting", "reason")
		if waitReasons[why] != "" {
			says := "container " + object.String(c, "name") + " of " + pod.String() + " " + waitReasons[why] + " (" + why + ")"
			return BlockedAt(pod.Report(), report.CauseSource, says)
		}
	}

	if pod.Condition("PodScheduled").Reason == "Unschedulable" {
		return BlockedAt(pod.Report(), report.CauseSource, "no node fits "+pod.String())
	}

	return source.Delivery{}
}
