package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

const (
	definitions = 200
	releases    = 100
	revisions   = 10
	// perKind custom objects, with the releases' objects and records, make about 12,500.
	perKind = 49
)

var shopChart = filepath.Join(testcluster.Root(), "fixtures", "charts", "shop")

func parallel(n int, f func(int) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

func apply(c *testcluster.Cluster, manager, format string, args ...any) error {
	objects, err := testcluster.Parse("", fmt.Sprintf(format, args...))
	if err == nil {
		_, err = c.Apply(manager, objects[0])
	}
	return err
}

// definition is a CRD that keeps any content, given its plural, group, kind and version.
const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
	metadata: {name: %s.%s}, spec: {group: %[2]s, scope: Namespaced,
	names: {kind: %s, plural: %[1]s}, versions: [{name: %[4]s, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// kindOf names a custom kind. Two are the standard kinds that are not built in.
func kindOf(i int) (group, kind, plural string) {
	switch i {
	case 0:
		return "keda.sh", "ScaledObject", "scaledobjects"
	case 1:
		return "secrets-store.csi.x-k8s.io", "SecretProviderClass", "secretproviderclasses"
	}
	return fmt.Sprintf("g%d.example.com", i/10), fmt.Sprint("Thing", i), fmt.Sprintf("thing%ds", i)
}

// install puts a release of the fixture chart into each of so many namespaces.
func install(c *testcluster.Cluster, releases int) error {
	if _, err := c.Run("kubectl", "create", "--field-manager=bench", "-f", filepath.Join(shopChart, "crds")); err != nil {
		return err
	}

	return parallel(releases, func(i int) error {
		namespace := fmt.Sprint("team-", i)

		_, err := c.Run("helm3", "install", "app", shopChart, "-n", namespace,
			"--create-namespace", "--skip-crds", "--disable-openapi-validation")
		if err != nil {
			return err
		}

		return addRevisions(c, namespace)
	})
}

func populate(c *testcluster.Cluster) error {
	// The releases go first, since Helm is slow once there are many kinds.
	if err := install(c, releases); err != nil {
		return err
	}

	if err := parallel(definitions-1, func(i int) error {
		group, kind, plural := kindOf(i)
		return apply(c, "bench", definition, plural, group, kind, "v1")
	}); err != nil {
		return err
	}
	return parallel((definitions-1)*perKind, func(i int) error {
		group, kind, _ := kindOf(i / perKind)
		object := fmt.Sprintf(`{apiVersion: %s/v1, kind: %s, metadata: {name: o-%d, namespace: team-%d},
			spec: {size: 1, text: %s, parts: {a: 1, b: 2}%%s}}`, group, kind, i, i%releases, strings.Repeat("x", 400))
		var old error
		if i%50 == 0 { // One object in fifty still has a field of a deployer that is gone.
			old = apply(c, "kustomize-controller", object, ", old: true")
		}
		return errors.Join(old, apply(c, "argocd-controller", object, ""))
	})
}

// addRevisions writes the records that plain upgrades would, as copies of the first.
func addRevisions(c *testcluster.Cluster, namespace string) error {
	ctx := context.Background()
	secrets := c.Client.CoreV1().Secrets(namespace)
	first, err := secrets.Get(ctx, "sh.helm.release.v1.app.v1", metav1.GetOptions{})
	if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(first.Data["release"])))
	if err != nil {
		return err
	}
	var record map[string]any
	if err := json.NewDecoder(unpacked).Decode(&record); err != nil {
		return err
	}
	for revision := 1; revision <= revisions; revision++ {
		status := "superseded"
		if revision == revisions {
			status = "deployed"
		}
		record["version"] = revision
		record["info"].(map[string]any)["status"] = status
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if err := errors.Join(json.NewEncoder(w).Encode(record), w.Close()); err != nil {
			return err
		}
		next := first.DeepCopy()
		next.Data["release"] = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
		next.Labels["version"] = fmt.Sprint(revision)
		next.Labels["status"] = status
		if revision == 1 {
			_, err = secrets.Update(ctx, next, metav1.UpdateOptions{FieldManager: "Helm"})
		} else {
			next.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("sh.helm.release.v1.app.v", revision), Labels: next.Labels}
			_, err = secrets.Create(ctx, next, metav1.CreateOptions{FieldManager: "Helm"})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
