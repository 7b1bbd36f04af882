package schema

import (
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

type tree = object.Tree

// rule is a row of the table of defaults. A Node holds only the name of its rule, so that a Node stays plain data.
type rule struct {
	Value any
	From  func(parent tree) any
	Could []any
	Only  string
}

func (r rule) named(name string) *Default {
	d := &Default{Value: r.Value, Could: r.Could, Only: r.Only}
	if r.From != nil {
		d.Derived = name
	}

	return d
}

func is(v any) rule { return rule{Value: v} }

func in(kind string, v any) rule { return rule{Value: v, Only: kind} }

func sameAs(field ...string) rule {
	return rule{From: func(parent tree) any { return object.Get(parent, field...) }}
}

// made is the default of a struct that the server creates empty, and then fills with the defaults of its fields.
var made = is(tree{})

// defaults holds what the API server fills in, by Go type and JSON field. OpenAPI lacks most of
// these, so a test proves the table against a real server.
var defaults = map[string]rule{
	// Pods
	"PodSpec.dnsPolicy":                     is("ClusterFirst"),
	"PodSpec.restartPolicy":                 is("Always"),
	"PodSpec.schedulerName":                 is("default-scheduler"),
	"PodSpec.terminationGracePeriodSeconds": is(30),
	"PodSpec.enableServiceLinks":            in("Pod", true),
	"PodSpec.serviceAccountName":            in("Pod", "default"),
	"Container.imagePullPolicy":             pullPolicy("image"),
	"Container.terminationMessagePath":      is("/dev/termination-log"),
	"Container.terminationMessagePolicy":    is("File"),
	"ContainerPort.protocol":                is("TCP"),
	"ContainerPort.hostPort":                {From: sameAs("containerPort").From, Only: "Pod"},
	"ResourceRequirements.requests":         {From: sameAs("limits").From, Only: "Pod"},
	"Probe.timeoutSeconds":                  is(1),
	"Probe.periodSeconds":                   is(10),
	"Probe.successThreshold":                is(1),
	"Probe.failureThreshold":                is(3),
	"HTTPGetAction.path":                    is("/"),
	"HTTPGetAction.scheme":                  is("HTTP"),
	"GRPCAction.service":                    is(""),
	"ObjectFieldSelector.apiVersion":        is("v1"),
	"ResourceFieldSelector.divisor":         is("0"),
	"FileKeySelector.optional":              is(false),

	// Volumes
	"Volume.emptyDir":                                 {From: emptyDirIfNoSource},
	"SecretVolumeSource.defaultMode":                  is(0o644),
	"ConfigMapVolumeSource.defaultMode":               is(0o644),
	"DownwardAPIVolumeSource.defaultMode":             is(0o644),
	"ProjectedVolumeSource.defaultMode":               is(0o644),
	"ServiceAccountTokenProjection.expirationSeconds": is(3600),
	"PodCertificateProjection.maxExpirationSeconds":   is(86400),
	"HostPathVolumeSource.type":                       is(""),
	"ImageVolumeSource.pullPolicy":                    pullPolicy("reference"),
	"ISCSIVolumeSource.iscsiInterface":                is("default"),
	"ISCSIPersistentVolumeSource.iscsiInterface":      is("default"),
	"RBDVolumeSource.pool":                            is("rbd"),
	"RBDVolumeSource.user":                            is("admin"),
	"RBDVolumeSource.keyring":                         is("/etc/ceph/keyring"),
	"RBDPersistentVolumeSource.pool":                  is("rbd"),
	"RBDPersistentVolumeSource.user":                  is("admin"),
	"RBDPersistentVolumeSource.keyring":               is("/etc/ceph/keyring"),
	"AzureDiskVolumeSource.cachingMode":               is("ReadWrite"),
	"AzureDiskVolumeSource.fsType":                    is("ext4"),
	"AzureDiskVolumeSource.kind":                      is("Shared"),
	"AzureDiskVolumeSource.readOnly":                  is(false),
	"ScaleIOVolumeSource.fsType":                      is("xfs"),
	"ScaleIOVolumeSource.storageMode":                 is("ThinProvisioned"),
	"ScaleIOPersistentVolumeSource.fsType":            is("xfs"),
	"ScaleIOPersistentVolumeSource.storageMode":       is("ThinProvisioned"),

	// Storage
	"PersistentVolumeClaim.apiVersion":                   is("v1"),
	"PersistentVolumeClaim.kind":                         is("PersistentVolumeClaim"),
	"PersistentVolumeClaimSpec.volumeMode":               is("Filesystem"),
	"PersistentVolumeClaimSpec.dataSource":               sameAs("dataSourceRef"),
	"PersistentVolumeClaimSpec.dataSourceRef":            sameAs("dataSource"),
	"PersistentVolumeSpec.volumeMode":                    is("Filesystem"),
	"PersistentVolumeSpec.persistentVolumeReclaimPolicy": is("Retain"),
	"StorageClass.reclaimPolicy":                         is("Delete"),
	"StorageClass.volumeBindingMode":                     is("Immediate"),
	"CSIDriverSpec.attachRequired":                       is(true),
	"CSIDriverSpec.podInfoOnMount":                       is(false),
	"CSIDriverSpec.storageCapacity":                      is(false),
	"CSIDriverSpec.requiresRepublish":                    is(false),
	"CSIDriverSpec.seLinuxMount":                         is(false),
	"CSIDriverSpec.preventPodSchedulingIfMissing":        is(false),
	"CSIDriverSpec.fsGroupPolicy":                        is("ReadWriteOnceWithFSType"),
	"CSIDriverSpec.volumeLifecycleModes":                 is([]any{"Persistent"}),

	// Workloads
	"DeploymentSpec.replicas":                              is(1),
	"DeploymentSpec.revisionHistoryLimit":                  is(10),
	"DeploymentSpec.progressDeadlineSeconds":               is(600),
	"DeploymentStrategy.type":                              is("RollingUpdate"),
	"DeploymentStrategy.rollingUpdate":                     is(tree{"maxSurge": "25%", "maxUnavailable": "25%"}),
	"DaemonSetSpec.revisionHistoryLimit":                   is(10),
	"DaemonSetUpdateStrategy.type":                         is("RollingUpdate"),
	"DaemonSetUpdateStrategy.rollingUpdate":                is(tree{"maxSurge": 0, "maxUnavailable": 1}),
	"StatefulSetSpec.replicas":                             is(1),
	"StatefulSetSpec.revisionHistoryLimit":                 is(10),
	"StatefulSetSpec.podManagementPolicy":                  is("OrderedReady"),
	"StatefulSetSpec.persistentVolumeClaimRetentionPolicy": is(tree{"whenDeleted": "Retain", "whenScaled": "Retain"}),
	"StatefulSetUpdateStrategy.type":                       is("RollingUpdate"),
	"StatefulSetUpdateStrategy.rollingUpdate":              is(tree{"partition": 0, "maxUnavailable": 1}),
	"ReplicaSetSpec.replicas":                              is(1),
	"ReplicationControllerSpec.replicas":                   is(1),
	"ReplicationControllerSpec.selector":                   sameAs("template", "metadata", "labels"),
	"JobSpec.parallelism":                                  in("Job", 1),
	"JobSpec.completions":                                  in("Job", 1),
	"JobSpec.completionMode":                               in("Job", "NonIndexed"),
	"JobSpec.suspend":                                      in("Job", false),
	"JobSpec.manualSelector":                               in("Job", false),
	"JobSpec.backoffLimit":                                 {From: ifSet("backoffLimitPerIndex", 1<<31-1, 6), Only: "Job"},
	"JobSpec.podReplacementPolicy":                         {From: ifSet("podFailurePolicy", "Failed", "TerminatingOrFailed"), Only: "Job"},
	"PodFailurePolicyOnPodConditionsPattern.status":        is("True"),
	"CronJobSpec.concurrencyPolicy":                        is("Allow"),
	"CronJobSpec.suspend":                                  is(false),
	"CronJobSpec.successfulJobsHistoryLimit":               is(3),
	"CronJobSpec.failedJobsHistoryLimit":                   is(1),

	// Autoscaling
	"HorizontalPodAutoscalerSpec.minReplicas":                    is(1),
	"HorizontalPodAutoscalerSpec.targetCPUUtilizationPercentage": is(80),
	"HorizontalPodAutoscalerSpec.metrics": is([]any{tree{"type": "Resource", "resource": tree{
		"name": "cpu", "target": tree{"type": "Utilization", "averageUtilization": 80},
	}}}),
	"HorizontalPodAutoscalerBehavior.scaleUp": is(tree{"selectPolicy": "Max", "stabilizationWindowSeconds": 0, "policies": []any{
		tree{"type": "Pods", "value": 4, "periodSeconds": 15}, tree{"type": "Percent", "value": 100, "periodSeconds": 15},
	}}),
	"HorizontalPodAutoscalerBehavior.scaleDown": is(tree{"selectPolicy": "Max", "policies": []any{
		tree{"type": "Percent", "value": 100, "periodSeconds": 15},
	}}),

	// Networking
	"ServiceSpec.type":                          is("ClusterIP"),
	"ServiceSpec.sessionAffinity":               is("None"),
	"ServiceSpec.sessionAffinityConfig":         is(tree{"clientIP": tree{"timeoutSeconds": 10800}}),
	"ServiceSpec.externalTrafficPolicy":         is("Cluster"),
	"ServiceSpec.internalTrafficPolicy":         is("Cluster"),
	"ServiceSpec.allocateLoadBalancerNodePorts": is(true),
	"ServicePort.protocol":                      is("TCP"),
	"ServicePort.targetPort":                    sameAs("port"),
	"EndpointPort.protocol":                     is("TCP"),
	"EndpointPort.name":                         is(""),
	"NetworkPolicyPort.protocol":                is("TCP"),
	"NetworkPolicySpec.policyTypes":             {From: policyTypes, Could: []any{[]any{"Ingress"}, []any{"Ingress", "Egress"}}},
	"IngressClassParametersReference.scope":     is("Cluster"),

	// Policy and access
	"Secret.type":                    is("Opaque"),
	"NamespaceSpec.finalizers":       is([]any{"kubernetes"}),
	"RoleRef.apiGroup":               is("rbac.authorization.k8s.io"),
	"Subject.apiGroup":               is("rbac.authorization.k8s.io"),
	"PriorityClass.preemptionPolicy": is("PreemptLowerPriority"),
	"LimitRangeItem.default":         sameAs("max"),
	"LimitRangeItem.defaultRequest":  {From: defaultRequest},

	"FlowSchemaSpec.matchingPrecedence":                          is(1000),
	"LimitedPriorityLevelConfiguration.nominalConcurrencyShares": is(30),
	"LimitedPriorityLevelConfiguration.lendablePercent":          is(0),
	"ExemptPriorityLevelConfiguration.nominalConcurrencyShares":  is(0),
	"ExemptPriorityLevelConfiguration.lendablePercent":           is(0),
	"QueuingConfiguration.queues":                                is(64),
	"QueuingConfiguration.handSize":                              is(8),
	"QueuingConfiguration.queueLengthLimit":                      is(50),

	// Devices
	"ExactDeviceRequest.allocationMode": is("ExactCount"),
	"ExactDeviceRequest.count":          is(1),
	"DeviceSubRequest.allocationMode":   is("ExactCount"),
	"DeviceSubRequest.count":            is(1),
	"DeviceToleration.operator":         is("Equal"),

	// Admission and API extension
	"ValidatingWebhook.failurePolicy":             is("Fail"),
	"ValidatingWebhook.matchPolicy":               is("Equivalent"),
	"ValidatingWebhook.timeoutSeconds":            is(10),
	"ValidatingWebhook.namespaceSelector":         made,
	"ValidatingWebhook.objectSelector":            made,
	"MutatingWebhook.failurePolicy":               is("Fail"),
	"MutatingWebhook.matchPolicy":                 is("Equivalent"),
	"MutatingWebhook.timeoutSeconds":              is(10),
	"MutatingWebhook.reinvocationPolicy":          is("Never"),
	"MutatingWebhook.namespaceSelector":           made,
	"MutatingWebhook.objectSelector":              made,
	"RuleWithOperations.scope":                    is("*"),
	"NamedRuleWithOperations.scope":               is("*"),
	"ServiceReference.port":                       is(443),
	"apiServiceReference.port":                    is(443),
	"ValidatingAdmissionPolicySpec.failurePolicy": is("Fail"),
	"MutatingAdmissionPolicySpec.failurePolicy":   is("Fail"),
	"MatchResources.matchPolicy":                  is("Equivalent"),
	"MatchResources.namespaceSelector":            made,
	"MatchResources.objectSelector":               made,
	"CustomResourceDefinitionSpec.conversion":     is(tree{"strategy": "None"}),
	"CustomResourceDefinitionNames.singular":      {From: func(p tree) any { return strings.ToLower(object.String(p, "kind")) }},
	"CustomResourceDefinitionNames.listKind":      {From: func(p tree) any { return object.String(p, "kind") + "List" }},
}

func ifSet(field string, then, otherwise any) func(tree) any {
	return func(parent tree) any {
		if parent[field] != nil {
			return then
		}

		return otherwise
	}
}

func pullPolicy(field string) rule {
	return rule{Could: []any{"Always", "IfNotPresent"}, From: func(parent tree) any {
		image, _, pinned := strings.Cut(object.String(parent, field), "@")

		_, tag, tagged := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
		if tag == "latest" || !tagged && !pinned {
			return "Always"
		}

		return "IfNotPresent"
	}}
}

func emptyDirIfNoSource(volume tree) any {
	for field, source := range volume {
		if field != "name" && source != nil {
			return nil
		}
	}

	return tree{}
}

func policyTypes(spec tree) any {
	if len(object.List(spec, "egress")) > 0 {
		return []any{"Ingress", "Egress"}
	}

	return []any{"Ingress"}
}

func defaultRequest(item tree) any {
	requests := tree{}
	for _, from := range []string{"min", "max", "default"} {
		for name, amount := range object.Map(item, from) {
			requests[name] = amount
		}
	}

	return requests
}
