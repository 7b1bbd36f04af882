// Command floor does the least that any audit must: discovery, and a parallel listing of every kind's
// metadata with client-go. Its argument, if any, is the one namespace to list.
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// These are driftaudit's defaults.
const (
	concurrency = 16
	pageSize    = 500
)

func main() {
	flag.Parse()

	if err := listAll(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func listAll(namespace string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}

	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}

	served, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	if err != nil {
		return err
	}

	isWanted := func(groupVersion string, r *metav1.APIResource) bool {
		return discovery.SupportsAllVerbs{Verbs: []string{"list"}}.Match(groupVersion, r) && (r.Namespaced || namespace == "")
	}

	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.ResourcePredicateFunc(isWanted), served))
	if err != nil {
		return err
	}

	var group errgroup.Group
	group.SetLimit(concurrency)

	client := metadata.NewForConfigOrDie(config)
	for resource := range resources {
		group.Go(func() error { return list(client.Resource(resource).Namespace(namespace)) })
	}

	return group.Wait()
}

func list(client metadata.ResourceInterface) error {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := client.List(context.Background(), options)
		if err != nil || page.Continue == "" {
			return err
		}

		options.Continue = page.Continue
	}
}
