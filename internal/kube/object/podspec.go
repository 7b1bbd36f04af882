package object

var template = []string{"spec", "template", "spec"}

var podSpecs = map[Kind][]string{
	Pod:                                     {"spec"},
	Deployment:                              template,
	StatefulSet:                             template,
	ReplicaSet:                              template,
	Job:                                     template,
	{Group: "apps", Kind: "DaemonSet"}:      template,
	{Kind: "ReplicationController"}:         template,
	{Group: "argoproj.io", Kind: "Rollout"}: template,
	{Kind: "PodTemplate"}:                   {"template", "spec"},
	{Group: "batch", Kind: "CronJob"}:       {"spec", "jobTemplate", "spec", "template", "spec"},
}

// PodSpecPath leads to the pod spec of a workload kind. It is nil for other kinds.
func PodSpecPath(kind Kind) []string { return podSpecs[kind] }

// Container is one container of a workload.
type Container struct {
	Name string
	Path Path
	Tree Tree
}

// Containers lists a workload's containers, then its init containers.
func Containers(kind Kind, workload Tree) []Container {
	at := PodSpecPath(kind)
	if at == nil {
		return nil
	}

	var containers []Container
	for _, list := range []string{"containers", "initContainers"} {
		for _, c := range List(Map(workload, at...), list) {
			name := String(c, "name")
			containers = append(containers, Container{name, NewPath(at...).Field(list).Item(Tree{"name": name}), Map(c)})
		}
	}

	return containers
}
