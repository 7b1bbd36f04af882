package object

import "testing"

func TestWhatAPatternCovers(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		want          bool
	}{
		{"spec.replicas", "spec.replicas", true},
		{"spec.replica", "spec.replicas", false},
		{"spec", "spec.ports[port=80].name", true},
		{"spec.ports[*].nodePort", "spec.ports[port=80,protocol=TCP].nodePort", true},
		{"spec.ports[*].nodePort", "spec.ports[port=80,protocol=TCP]", false},
		{"spec.ports[protocol=UDP]", "spec.ports[port=80,protocol=TCP]", false},
		{"*.securityContext", "spec.containers[name=a].securityContext.privileged", true},
		{"*.securityContext", "securityContext", true},
		{"*.securityContext", `data["a.securityContext.b"]`, false},
		{"*.env[name=STAKATER_*]", "spec.containers[name=a].env[name=STAKATER_A].value", true},
		{"spec.*ontainers[*].image", "spec.initContainers[name=a].image", true},
		{`metadata.labels["a.io/*"]`, `metadata.labels["a.io/b"]`, true},
		{`metadata.labels["a.io/*"]`, `spec.template.metadata.labels["a.io/b"]`, false},
		{`metadata.labels["*"]`, "metadata.labels", false},
		{"data.*", `data["app.conf"]`, true},
		{"data.app*", `data["app.conf"]`, true},
		// Text outside brackets does not match inside an element's brackets.
		{"*.resources", "spec.containers[name=a].env[name=spring.resources.cache]", false},
		{"*resources*", "spec.containers[name=a].env[name=spring.resources.cache]", false},
		{"*resources*", `data["spring.resources.cache"]`, false},
		// Exemptions have always been able to spell a * in these ways.
		{"*", "", true},
		{"*resources*", "spec.containers[name=a].resources.limits", true},
		{"*env[name=A]", "spec.containers[name=a].env[name=A].value", true},
		{"*env[name=A]", "spec.containers[name=a].env[name=AB].value", false},
		{"spec*image", "spec.containers[name=a].image", true},
		{"spec*image", "spec.containers[name=image].name", false},
		{"spec.temp*.image", "spec.template.containers[name=a].image", true},
		{"*[name=debug]*", "spec.containers[name=debug].image", true},
		{"*.env[name=DD_*", "spec.env[name=DD_A]", true},
		{"*.env[*DD_*]", "spec.env[name=A]", false},
		{"spec.ports[port=80,*]", "spec.ports[port=80,protocol=TCP]", true},
		{"metadata.labels[*]", `metadata.labels["a.io/b"]`, true},
		{"metadata.labels[*a.io*]", `metadata.labels["a.io/b"]`, true},
		{`metadata.labels["a.io/*`, `metadata.labels["a.io/b"]`, true},
	} {
		if got := MustPatterns(c.pattern).Cover(ParsePath(c.path)); got != c.want {
			t.Errorf("%s on %s: got %v", c.pattern, c.path, got)
		}
	}
}

func TestTextThatIsNoPattern(t *testing.T) {
	for _, text := range []string{"", ".a", "a.", "a..b", "a[", "a[b]", "a[b=c", `a["b`, `a["b"]c`, "a[b=c,]", "a]"} {
		if _, ok := ParsePattern(text); ok {
			t.Errorf("%q parses", text)
		}
	}
}
