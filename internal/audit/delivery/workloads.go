package delivery

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
)

// waitReasons are the states of a container that will not pass by themselves.
var waitReasons = map[string]string{
	"ImagePullBackOff": "cannot pull its image", "ErrImagePull": "cannot pull its image", "ErrImageNeverPull": "has no image on its node",
	"InvalidImageName": "has an invalid image name", "CrashLoopBackOff": "keeps crashing", "RunContainerError": "cannot be started",
	"CreateContainerConfigError": "lacks a Secret, ConfigMap or key that it refers to", "CreateContainerError": "cannot be created",
}

// workloads goes down from each workload to its ReplicaSets and Pods, for the reason that it is not healthy.
func (in Input) workloads(objects []object.Ref) (vague state) {
	for _, ref := range objects {
		if object.PodSpecPath(ref.GroupKind()) == nil {
			continue
		}
		workload, _ := in.Get(ref)
		if workload == nil {
			continue
		}
		owners := []*object.Object{workload}
		if ref.GroupKind() == object.Deployment || ref.Kind == "Rollout" {
			owners = append(owners, ownedBy(in.List(object.ReplicaSet, ref.Namespace), owners)...)
		}
		// A Deployment repeats its ReplicaSet's condition, so the ReplicaSets go first.
		for _, o := range slices.Backward(owners) {
			if c := gitops.ConditionOf(o.Tree, "ReplicaFailure"); c.Status == "True" {
				s, known := fromMessages(nil, c.Message)
				if !known || s.cause != admission {
					s.cause = source
				}
				if !known {
					s.says = "it cannot create pods"
				}
				s.says, s.evidence, s.path = "at "+o.String()+", "+s.says, o.Report(), ""
				return s
			}
		}
		pods := owners[:1]
		if ref.GroupKind() != object.Pod {
			pods = ownedBy(in.List(object.Pod, ref.Namespace), owners)
		}
		for _, pod := range pods {
			if s := podState(pod); s.blocked() {
				return s
			}
		}
		failed := gitops.ConditionOf(workload.Tree, "Failed").Status == "True" || gitops.ConditionOf(workload.Tree, "Progressing").Reason == "ProgressDeadlineExceeded"
		if failed && !vague.blocked() {
			vague = state{cause: source, says: ref.String() + " failed or ran out of time", evidence: workload.Report()}
		}
	}
	return vague
}

func ownedBy(all, owners []*object.Object) (owned []*object.Object) {
	for _, o := range all {
		for _, ref := range o.Owners {
			if !o.Deleting && slices.ContainsFunc(owners, func(owner *object.Object) bool { return owner.UID == string(ref.UID) }) {
				owned = append(owned, o)
			}
		}
	}
	return owned
}

func podState(pod *object.Object) state {
	for _, c := range slices.Concat(object.List(pod.Tree, "status", "initContainerStatuses"), object.List(pod.Tree, "status", "containerStatuses")) {
		if why := object.String(c, "state", "waiting", "reason"); waitReasons[why] != "" {
			says := "container " + object.String(c, "name") + " of " + pod.String() + " " + waitReasons[why] + " (" + why + ")"
			return state{cause: source, says: says, evidence: pod.Report()}
		}
	}
	if gitops.ConditionOf(pod.Tree, "PodScheduled").Reason == "Unschedulable" {
		return state{cause: source, says: "no node fits " + pod.String(), evidence: pod.Report()}
	}
	return state{}
}
