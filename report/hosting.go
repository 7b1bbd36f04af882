package report

// Hosting is the payload of the "::hosting:: audit=" line: the report of one target, with the
// lists from which a consumer works out the verdict again. Every finding shows in one of them.
type Hosting struct {
	Report

	Namespace          string   `json:"namespace" jsonschema_description:"The target's namespace."`
	Release            string   `json:"release" jsonschema_description:"The Helm release; empty where the target has none."`
	DeploymentName     string   `json:"deploymentName" jsonschema_description:"The primary Deployment."`
	ContainerName      string   `json:"containerName" jsonschema_description:"The primary container."`
	HelmRevision       int      `json:"helmRevision" jsonschema_description:"The audited Helm revision; 0 where there is none."`
	ManagedObjectCount int      `json:"managedObjectCount" jsonschema_description:"Declared objects, hooks included."`
	ChartVersion       *string  `json:"chartVersion" jsonschema:"nullable" jsonschema_description:"The chart's version."`
	RunningImage       *string  `json:"runningImage" jsonschema:"nullable" jsonschema_description:"The primary container's image on the cluster."`
	ManifestImage      *string  `json:"manifestImage" jsonschema:"nullable" jsonschema_description:"The primary container's declared image."`
	SkippedKinds       []string `json:"skippedKinds" jsonschema_description:"Standard kinds that the cluster does not serve, in lower case."`

	EnvLiveOnly               []string           `json:"envLiveOnly" jsonschema_description:"Env names only on the live primary container."`
	EnvManifestOnly           []string           `json:"envManifestOnly" jsonschema_description:"Declared env names that the live primary container lacks."`
	EnvFromLiveOnly           []string           `json:"envFromLiveOnly" jsonschema_description:"envFrom sources only on the live primary container."`
	MountsLiveOnly            []string           `json:"mountsLiveOnly" jsonschema_description:"Mount paths only on the live primary container."`
	VolumesLiveOnly           []string           `json:"volumesLiveOnly" jsonschema_description:"Volumes only on the live primary Deployment."`
	ContainersLiveOnly        []string           `json:"containersLiveOnly" jsonschema_description:"Containers and init containers only on the live primary Deployment."`
	PodAnnotationsLiveOnly    []string           `json:"podAnnotationsLiveOnly" jsonschema_description:"Pod annotations only on the live primary Deployment."`
	PodSpecDiffs              []PodSpecDiff      `json:"podSpecDiffs" jsonschema_description:"Pod spec differences, and every finding with no list of its own."`
	ConfigMaps                []ConfigMapDiff    `json:"configMaps" jsonschema_description:"One entry for each rendered ConfigMap, drifting or not."`
	UnmanagedObjects          []UnmanagedObjects `json:"unmanagedObjects" jsonschema_description:"Objects that nothing delivers, by kind."`
	UnmanagedSecrets          []string           `json:"unmanagedSecrets" jsonschema_description:"Secrets that a workload reads and nothing delivers."`
	PlainSecretEntries        []string           `json:"plainSecretEntries" jsonschema_description:"env:CONTAINER:NAME or configmap:CONFIGMAP/KEY."`
	VolumeCapacityBelowRecord []VolumeCapacity   `json:"volumeCapacityBelowRecord" jsonschema_description:"Claims that are absent or smaller than the release's values say."`
}

// PodSpecDiff is one differing field.
type PodSpecDiff struct {
	Field    string `json:"field" jsonschema_description:"A known pod spec field, or Kind/name:path, or Kind/name:type."`
	Live     string `json:"live" jsonschema:"maxLength=120" jsonschema_description:"Compact JSON in which each string but a quantity is an ellipsis."`
	Manifest string `json:"manifest" jsonschema:"maxLength=120" jsonschema_description:"The same for the declared side."`
}

// ConfigMapDiff compares the keys of one rendered ConfigMap.
type ConfigMapDiff struct {
	Name             string   `json:"name" jsonschema_description:"The ConfigMap."`
	MissingLive      bool     `json:"missingLive" jsonschema_description:"It is not on the cluster."`
	LiveOnlyKeys     []string `json:"liveOnlyKeys" jsonschema_description:"Keys only on the cluster."`
	ManifestOnlyKeys []string `json:"manifestOnlyKeys" jsonschema_description:"Declared keys that the cluster lacks."`
	DifferingKeys    []string `json:"differingKeys" jsonschema_description:"Keys whose content differs."`
}

// UnmanagedObjects names the unmanaged objects of one kind.
type UnmanagedObjects struct {
	Kind  string   `json:"kind" jsonschema_description:"Kind."`
	Names []string `json:"names" jsonschema_description:"Their names."`
}

// VolumeCapacity is a claim that is smaller than declared.
type VolumeCapacity struct {
	Volume    string `json:"volume" jsonschema_description:"The key under persistence in the release's values."`
	ClaimName string `json:"claimName" jsonschema_description:"The claim."`
	Declared  string `json:"declared" jsonschema_description:"The declared size."`
	Live      string `json:"live" jsonschema_description:"The claim's capacity, absent or unknown."`
}
