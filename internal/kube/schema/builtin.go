package schema

import (
	"maps"
	"reflect"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
)

//go:generate go run ./gen topology.go

// topology is what Go types do not say about a field or a type: how server-side apply merges it.
type topology struct {
	keys        []string
	set, atomic bool
}

// apiService mirrors the Go type of APIService. Importing the real type would add a module for that one kind.
type apiService struct {
	Spec struct {
		Service               *apiServiceReference `json:"service"`
		Group                 string               `json:"group"`
		Version               string               `json:"version"`
		InsecureSkipTLSVerify bool                 `json:"insecureSkipTLSVerify"`
		CABundle              []byte               `json:"caBundle"`
		GroupPriorityMinimum  int32                `json:"groupPriorityMinimum"`
		VersionPriority       int32                `json:"versionPriority"`
	} `json:"spec"`
}

type apiServiceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      *int32 `json:"port"`
}

// GoType is the type by which Helm and kubectl work out a strategic merge patch for the kind.
func GoType(gvk kschema.GroupVersionKind) (reflect.Type, bool) {
	if gvk == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		return reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), true
	}
	t, ok := scheme.Scheme.AllKnownTypes()[gvk]

	return t, ok
}

// Builtin describes a built-in kind, or gives nil.
func Builtin(gvk kschema.GroupVersionKind) *Node {
	t, ok := GoType(gvk)
	if gvk.Group == "apiregistration.k8s.io" && gvk.Kind == "APIService" {
		t = reflect.TypeFor[apiService]()
		ok = true
	}

	if !ok {
		return nil
	}

	return asObject(describe(t))
}

var rootMetadata = sync.OnceValue(func() *Node {
	meta := *describe(reflect.TypeFor[metav1.ObjectMeta]())
	meta.Fields = maps.Clone(meta.Fields)
	meta.Fields["name"] = ignored
	meta.Fields["namespace"] = ignored

	return &meta
})

var (
	structsMu sync.Mutex
	structs   = map[reflect.Type]map[string]*Node{}
)

func describe(t reflect.Type) *Node {
	structsMu.Lock()
	defer structsMu.Unlock()

	return nodeOf(t)
}

// forms holds the types whose JSON is not that of their Go struct.
var forms = map[reflect.Type]Form{
	reflect.TypeFor[resource.Quantity]():    Quantity,
	reflect.TypeFor[[]byte]():               Bytes,
	reflect.TypeFor[intstr.IntOrString]():   Scalar,
	reflect.TypeFor[metav1.Time]():          Scalar,
	reflect.TypeFor[metav1.MicroTime]():     Scalar,
	reflect.TypeFor[metav1.Duration]():      Scalar,
	reflect.TypeFor[runtime.RawExtension](): Free,
	reflect.TypeFor[apiextensionsv1.JSON](): Free,
}

// headings are optional structs that only group their fields. Each of their fields is a setting of its own.
var headings = map[string]bool{"SecurityContext": true, "PodSecurityContext": true, "Capabilities": true}

// hollow holds the optional structs that mean nothing when they are empty. Other empty structs, such as emptyDir or a
// namespaceSelector, mean something just by being there.
var hollow = map[string]bool{
	"Affinity": true, "NodeAffinity": true, "PodAffinity": true, "PodAntiAffinity": true,
	"Lifecycle": true, "PodDNSConfig": true, "SELinuxOptions": true, "WindowsSecurityContextOptions": true,
}

var serverMetadata = map[string]bool{
	"creationTimestamp": true, "deletionTimestamp": true, "deletionGracePeriodSeconds": true,
	"generation": true, "managedFields": true, "resourceVersion": true, "selfLink": true, "uid": true,
}

func nodeOf(t reflect.Type) *Node {
	n := &Node{Form: Scalar}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
		n.KeepsZero = !headings[t.Name()]
	}

	if strings.HasPrefix(t.Name(), "JSONSchemaPropsOr") {
		t = reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()
	}

	if form, ok := forms[t]; ok {
		n.Form = form
		return n
	}

	switch t.Kind() {
	case reflect.Struct:
		n.Form = Struct
		n.Fields = fieldsOf(t)
		n.Hollow = hollow[t.Name()]
		n.Atomic = topologies[TypeName(t)].atomic
	case reflect.Map:
		n.Form = Map
		n.Elem = elemOf(t)
	case reflect.Slice:
		n.Form = List
		n.Elem = elemOf(t)
	default:
	}

	return n
}

func elemOf(t reflect.Type) *Node {
	elem := nodeOf(t.Elem())
	elem.KeepsZero = true

	return elem
}

func fieldsOf(t reflect.Type) map[string]*Node {
	fields, ok := structs[t]
	if !ok {
		// The map is stored before it is filled, because a type such as JSONSchemaProps contains itself.
		fields = map[string]*Node{}
		structs[t] = fields
		addFields(fields, t, t)
	}

	return fields
}

func addFields(fields map[string]*Node, outer, t reflect.Type) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "" && f.Anonymous:
			addFields(fields, outer, f.Type)
		case name == "" || name == "-":
		case name == "status" && f.Type.Kind() == reflect.Struct, t.Name() == "ObjectMeta" && serverMetadata[name]:
			fields[name] = ignored
		default:
			n := nodeOf(f.Type)
			merge := topologies[TypeName(outer)+"."+name]
			n.Keys = merge.keys
			n.Set = merge.set
			n.Atomic = n.Atomic || merge.atomic

			key := outer.Name() + "." + name
			if row, ok := defaults[key]; ok {
				n.Default = row.named(key)
			}
			fields[name] = n
		}
	}
}

// TypeName is the last three parts of a type's OpenAPI name, such as core.v1.PodSpec.
func TypeName(t reflect.Type) string {
	parts := strings.Split(t.PkgPath(), "/")
	return strings.Join(append(parts[max(0, len(parts)-2):], t.Name()), ".")
}

// Versioned reports whether a kind gains fields between Kubernetes releases, and the server has a schema that says
// which fields it has.
func Versioned(gvk kschema.GroupVersionKind) bool { return scheme.Scheme.Recognizes(gvk) }

// IsBuiltinGroup reports whether an API group is part of Kubernetes itself.
func IsBuiltinGroup(group string) bool { return builtinGroups()[group] }

var builtinGroups = sync.OnceValue(func() map[string]bool {
	groups := map[string]bool{apiextensionsv1.GroupName: true, "apiregistration.k8s.io": true}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		groups[gvk.Group] = true
	}

	return groups
})
