package dryrunner

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/dryrun"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// The server's messages quote values, and a webhook or a policy writes part of them. So each pattern is anchored to the
// start of the message, which the server itself writes, and takes only a name from there.
const (
	forbids = `^\S+(?: "[^"]*")? is forbidden: `
	named   = `([a-zA-Z0-9][\w.:/-]*)`
)

var (
	serviceAccount = object.Kind{Kind: "ServiceAccount"}
	rbacGroup      = "rbac.authorization.k8s.io"
)

// denials recognise the admission plugins. The group of a pattern, if it has one, is the name of an object of the kind.
var denials = []struct {
	pattern *regexp.Regexp
	cause   dryrun.Cause
	kind    object.Kind
}{
	{regexp.MustCompile(`^admission webhook "` + named + `" denied`), dryrun.WebhookDenies, object.Kind{}},
	{regexp.MustCompile(`^Internal error occurred: failed calling webhook "` + named + `"`), dryrun.WebhookFails, object.Kind{}},
	{regexp.MustCompile(forbids + `ValidatingAdmissionPolicy '` + named + `'`), dryrun.PolicyDenies, dryrun.Policy},
	{regexp.MustCompile(forbids + `(?:(?:exceeded|failed) quota|status unknown for quota): ([a-z0-9.-]+)`), dryrun.QuotaDenies, dryrun.Quota},
	{regexp.MustCompile(forbids + `violates PodSecurity`), dryrun.PodSecurityDenies, object.Kind{}},
	{regexp.MustCompile(forbids + `unable to create new content in namespace`), dryrun.Terminating, object.Kind{}},
	{regexp.MustCompile(forbids + `error looking up service account [^/]+/([a-z0-9.-]+):`), dryrun.Lacking, serviceAccount},
	{regexp.MustCompile(forbids + `no PriorityClass with name ([a-z0-9.-]+)`), dryrun.Lacking,
		object.Kind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}},
	{regexp.MustCompile(forbids + `pod rejected: RuntimeClass "([a-z0-9.-]+)" not found`), dryrun.Lacking,
		object.Kind{Group: "node.k8s.io", Kind: "RuntimeClass"}},
	{regexp.MustCompile(`^namespaces "` + named + `" not found`), dryrun.Lacking, object.Namespace},
	{regexp.MustCompile(`^roles?(?:bindings)?\.rbac\.authorization\.k8s\.io "` + named + `" not found`), dryrun.Lacking,
		object.Kind{Group: rbacGroup, Kind: "Role"}},
	{regexp.MustCompile(`^clusterroles?\.rbac\.authorization\.k8s\.io "` + named + `" not found`), dryrun.Lacking,
		object.Kind{Group: rbacGroup, Kind: "ClusterRole"}},
}

var (
	forbidden  = regexp.MustCompile(forbids)
	lacksVerb  = regexp.MustCompile(forbids + `User "[^"]*" cannot \w+ resource`)
	escalates  = regexp.MustCompile(forbids + `user "[^"]*" .*is attempting to grant RBAC permissions not currently held`)
	unreadable = regexp.MustCompile(`^failed to create typed patch object|^failed to create manager for existing fields|^error decoding`)
	// unknownField finds the field in the errors of strict decoding and of server-side apply.
	unknownField = regexp.MustCompile(`unknown field "([^"]+)"|: (\.\S+): (?:field not declared|expected |duplicate entries|element )`)
)

// outcomeOf classifies the server's answer.
func outcomeOf(r dryrun.Request, err error) dryrun.Outcome {
	answer, isAnswer := errors.AsType[*apierrors.StatusError](err)

	switch {
	case err == nil, (r.Verb == dryrun.Delete || r.Verb == dryrun.Get) && apierrors.IsNotFound(err):
		return dryrun.Outcome{}
	case !isAnswer:
		return noVerdict(r, report.ReasonUnreadable, "the connection failed, or no answer came in time")
	}

	status := answer.ErrStatus

	for _, d := range denials {
		if match := d.pattern.FindStringSubmatch(status.Message); match != nil {
			return dryrun.Outcome{Cause: d.cause, By: object.NewRef(d.kind, "", strings.Join(match[1:], "")), Fields: fieldsOf(status)}
		}
	}

	switch code := int(status.Code); {
	case lacksVerb.MatchString(status.Message):
		return dryrun.Outcome{Refusal: lacksRights(r)}
	case escalates.MatchString(status.Message):
		return noVerdict(r, report.ReasonForbidden,
			`it grants rights that this user lacks; give the user those rights, or the verbs "escalate" and "bind" on roles`)
	case apierrors.IsAlreadyExists(err):
		return dryrun.Outcome{Cause: dryrun.Exists}
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return dryrun.Outcome{Cause: dryrun.Conflict}
	case code == http.StatusUnprocessableEntity:
		return dryrun.Outcome{Cause: dryrun.Invalid, Fields: fieldsOf(status)}
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, unreadable.MatchString(status.Message):
		return dryrun.Outcome{Cause: dryrun.Malformed, Fields: unknownFieldsOf(status)}
	case code == http.StatusForbidden && forbidden.MatchString(status.Message):
		return dryrun.Outcome{Cause: dryrun.OtherwiseDenied}
	case code == http.StatusUnauthorized:
		return noVerdict(r, report.ReasonForbidden, "the API server did not accept the credentials")
	case code == http.StatusForbidden:
		return dryrun.Outcome{Refusal: lacksRights(r)}
	default:
		return noVerdict(r, report.ReasonUnreadable, fmt.Sprintf("the API server answered %d %s", code, http.StatusText(code)))
	}
}

func fieldsOf(status metav1.Status) (fields []schema.FieldError) {
	if status.Details == nil {
		return nil
	}

	for _, cause := range status.Details.Causes {
		if cause.Field != "" && cause.Field != "<nil>" {
			fields = append(fields, schema.NewFieldError(cause.Field, field.ErrorType(cause.Type), cause.Message))
		}
	}

	return fields
}

func unknownFieldsOf(status metav1.Status) (fields []schema.FieldError) {
	for _, match := range unknownField.FindAllStringSubmatch(status.Message, -1) {
		fields = append(fields, schema.FieldError{Field: match[1] + match[2]})
	}

	return fields
}

func noVerdict(r dryrun.Request, reason report.Reason, why string) dryrun.Outcome {
	refused := refusal.New(reason, "--server-check cannot try to %s %s: %s.", r.Verb, r.Ref, why)
	return dryrun.Outcome{Refusal: refused.For(r.Resource.KindName())}
}

// lacksRights asks for all the verbs that a deploy needs, so that the role has to be changed only once.
func lacksRights(r dryrun.Request) *refusal.Error {
	const advice = "--server-check needs the rights of the deploy itself. " +
		`Add {apiGroups: [%q], resources: [%q], verbs: ["get", "watch", "create", "patch", "update", "delete"]} to %s, or leave ` +
		"--server-check out."

	where := "a ClusterRole"
	if r.Namespace != "" {
		where = "a Role in " + r.Namespace
	}

	return refusal.New(report.ReasonForbidden, advice, r.Resource.Group, r.Resource.Plural, where).For(r.Resource.KindName())
}
