package message

import "github.com/driftaudit/driftaudit/report"

const (
	name  = `[a-z0-9][a-z0-9.-]{0,252}`
	field = `[a-zA-Z][a-zA-Z0-9]*(?:\.[a-zA-Z][a-zA-Z0-9]*){0,12}`
)

type rule struct {
	cause   report.Cause
	pattern string
	// says may use the pattern's named groups.
	says string
}

// rules are tried on the whole message. The rule that matches earliest wins, since later text may be a quoted value. If
// two rules match at the same place, the first in the table wins.
var rules = []rule{
	{report.CauseAdmission,
		`admission webhook "(?P<webhook>[a-z.-]*kyverno[a-z./-]*)" denied the request:\s+(?:resource|` +
			`policy) \S+ (?:was blocked due to the following policies|for resource violations?:)\s+(?P<rule>` + name + `):`,
		"Kyverno policy ${rule} denies it"},
	{report.CauseAdmission,
		`admission webhook "(?P<webhook>validation\.gatekeeper\.sh)" denied the request: \[(?:denied by )?(?P<rule>` + name + `)\]`,
		"Gatekeeper constraint ${rule} denies it"},
	{report.CauseAdmission, `admission webhook "(?P<webhook>` + name + `)" denied the request`, "webhook ${webhook} denies it"},
	{report.CauseAdmission, `admission webhook "(?P<webhook>` + name + `)" does not support dry run`,
		"webhook ${webhook} does not support dry run"},
	{report.CauseAdmission, `failed calling webhook "(?P<webhook>` + name + `)"[^\n]{0,400}?service "(?P<service>` + name + `)" not found`,
		"webhook ${webhook} has no backend: its Service ${service} does not exist"},
	{report.CauseAdmission, `failed calling webhook "(?P<webhook>` + name + `)"`, "webhook ${webhook} has no backend that answers"},
	{report.CauseAdmission, `ValidatingAdmissionPolicy '(?P<policy>` + name + `)'(?: with binding '` + name + `')? denied request`,
		"ValidatingAdmissionPolicy ${policy} denies it"},
	{report.CauseAccess, `secrets "sh\.helm\.release\.v1\.[^"]*" is forbidden: User "(?P<user>[\w:@.-]{1,253})" cannot (?P<verb>[a-z]+)`,
		"${user} may not ${verb} Helm's release Secret"},
	{report.CauseAccess, `User "(?P<user>[\w:@.-]{1,253})" cannot (?P<verb>[a-z]+) resource "(?P<resource>[a-z0-9./]{1,253})"`,
		"${user} may not ${verb} ${resource}"},
	{report.CauseAccess, `is attempting to grant RBAC permissions not currently held`,
		"the deployer may not grant permissions that it does not hold"},
	{report.CauseAccess,
		`(?i)authentication (?:required|failed)|permission denied|repository not found|is not permitted in project|Unauthorized`,
		"access to the source or the destination is denied"},
	{report.CauseStale, `rpc error: code = Unavailable`, "the controller's own repository server does not answer"},
	{report.CauseSource, `auto-sync will wipe out all resources`, "its source renders nothing, and auto-sync will not delete everything"},
	{report.CauseSource, `exceeded quota: (?P<quota>` + name + `)`, "quota ${quota} is exceeded"},
	{report.CauseSource, `failed quota: (?P<quota>` + name + `)`, "quota ${quota} requires requests or limits"},
	{report.CauseSource, `violates PodSecurity "(?P<level>baseline|restricted)`, "its pods violate the ${level} Pod Security profile"},
	{report.CauseSource, `error looking up service account (?P<account>` + name + `/` + name + `)`,
		"service account ${account} does not exist"},
	{report.CauseRejected, `is invalid: \[?(?P<path>` + field +
		`): (?:Invalid value|Forbidden): [^\n]*?(?:immutable|may not change|cannot change|are forbidden)`,
		"the API server refuses a change to an immutable field"},
	{report.CauseRejected, `is invalid: \[?(?P<path>` + field + `)[:\[]`, "the API server finds an object invalid"},
	{report.CauseRejected, `field is immutable`, "the API server refuses a change to an immutable field"},
	{report.CauseRejected, `no matches for kind "(?P<kind>[A-Z]\w{0,62})"`, "the cluster does not serve ${kind} in that version"},
	{report.CauseRejected, `could not find (?:version "\w+" of )?[a-z0-9.-]*/(?P<kind>[A-Z]\w{0,62}) for requested resource`,
		"the cluster does not serve ${kind} in that version"},
	{report.CauseRejected, `could not find the requested resource|resource mapping not found`,
		"the cluster does not serve a kind or version in it"},
	{report.CauseRejected, `Apply failed with \d+ conflicts?|conflict occurred while applying`,
		"another field manager owns a field that it changes"},
	{report.CauseRejected,
		`field not declared in schema|unknown field|failed to create typed patch object|cannot unmarshal|cannot be handled as`,
		"it does not fit the kind's schema"},
	{report.CauseRejected, `cannot re-?use a name that is still in use`,
		"its release was uninstalled with its history kept, and Helm does not install over that without install.replace"},
	{report.CauseRejected, `invalid ownership metadata|already exists`, "an object exists already and belongs to something else"},
	{report.CauseRejected, `namespaces "(?P<namespace>` + name + `)" not found`, "namespace ${namespace} does not exist"},
	{report.CauseRejected, `because it is being terminated`, "its namespace is being deleted"},
	{report.CauseRejected, `Too long: (?:must have at most|may not be more than)|[Rr]equest entity too large`,
		"it is too large for the API server"},
	{report.CauseSource, `path not found|app path does not exist`, "its path does not exist in the source"},
	{report.CauseSource,
		`(?:failed (?:pre|post)-[a-z]+|(?:pre|post)-[a-z]+ hooks? failed):[^\n]{0,80}?\s*(?:\* )?(?:timed out waiting|context deadline exceeded)`,
		"a hook did not finish in time"},
	{report.CauseAccess,
		`is not a valid chart repository or cannot be reached|dial tcp [^\n]{0,300}?(?:connection refused|no such host|i/o timeout)`,
		"a repository or a server that it needs cannot be reached"},
	{report.CauseSource, `timed out waiting|timeout waiting for|context deadline exceeded|not ready\. status:|stalled resources`,
		"its workloads did not become ready in time"},
}

// wrappers are texts that often stand before the real cause. They count only if no rule matches.
var wrappers = []rule{
	{report.CauseSource,
		`kustomize build|error converting YAML|YAML parse error|(?:parse|execution) error at|` +
			`values don't meet|[Mm]anifest generation error|failed to generate manifests?:`,
		"its manifests do not build"},
	{report.CauseSource,
		`BackoffLimitExceeded|(?:pre|post)-(?:install|upgrade|rollback) hooks? failed|failed (?:pre|post)-(?:install|upgrade)`, "a hook failed"},
}
