package audit_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/driftaudit/driftaudit/audit"
	"github.com/driftaudit/driftaudit/report"
)

// Audit one release with the user's kubeconfig. In a pod, use [rest.InClusterConfig].
func ExampleRun() {
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		log.Fatal(err)
	}

	r, err := audit.Run(context.Background(), audit.Options{Config: config, Namespace: "shop", Release: "shop"})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(r.Verdict)

	for _, f := range r.Findings {
		fmt.Println(f.Type, f.Object.Kind, f.Object.Name, f.Path)
	}
}

// What cannot be measured is a refusal in the report. Only a wrong call is an error.
func ExampleRun_refusal() {
	config := &rest.Config{Host: "https://127.0.0.1:1"}

	r, err := audit.Run(context.Background(), audit.Options{Config: config, Namespace: "Not A Namespace"})
	fmt.Println(r.Verdict == report.Refused, r.Refusals[0].Reason, err)

	_, err = audit.Run(context.Background(), audit.Options{Config: config})
	fmt.Println(err)

	// Output:
	// true invalid-name <nil>
	// audit: set Namespace or AllNamespaces
}
