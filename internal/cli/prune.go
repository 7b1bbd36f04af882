package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/run"
)

func (a *app) newPrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune KIND/NAME -f PATH",
		Short: "Say what a Kustomization or Application would delete",
		Long: `List what a Kustomization or Application would delete if PATH became its rendered output. Nothing is
deleted. With the new owner's output too, a move is told from a removal, and the safe order is printed.`,
		Example: `  driftaudit prune kustomization/apps -n flux-system -k apps/ --fail-on prune-hazard
  driftaudit prune kustomization/apps -n flux-system -f apps.yaml --to kustomization/secrets=secrets.yaml`,
		Args: cobra.ExactArgs(1),
	}
	u, from := a.newAuditor(cmd), run.Output{Local: run.Local{Stdin: a.Stdin}}
	addLocalFlags(cmd, &from.Local)
	to := cmd.Flags().StringArray("to", nil, "Another target's rendered output, as `KIND/NAME=PATH` (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var others []run.Output
		return u.run(cmd.Context(), job{
			command: "prune", name: args[0], keep: keepAll,
			prepare: func(o *run.Options) (err error) {
				if !from.Given() {
					return errors.New("prune needs the new output: give -f or -k")
				}
				if o.Namespace, err = u.namespace(); err != nil {
					return err
				}
				inputs := from.Local
				for _, spec := range *to {
					name, path, _ := strings.Cut(spec, "=")
					ref, err := prunerRef(name, o.Namespace)
					if err != nil || path == "" {
						return fmt.Errorf("--to %q is not kustomization/NAME=PATH or application/NAME=PATH", spec)
					}
					others, inputs.Values = append(others, run.Output{Ref: ref, Local: run.Local{Files: []string{path}, Stdin: a.Stdin}}), append(inputs.Values, path)
				}
				from.Ref, err = prunerRef(args[0], o.Namespace)
				return errors.Join(err, u.checkLocal(inputs))
			},
			audit: func(ctx context.Context, o run.Options) *result.Result { return run.Prune(ctx, o, from, others) },
		})
	}
	return cmd
}

// prunerRef reads KIND/NAME for the two kinds that prune.
func prunerRef(spec, namespace string) (object.Ref, error) {
	kindName, name, _ := strings.Cut(spec, "/")
	for _, r := range []catalog.Resource{
		{GroupVersionKind: gitops.Kustomization.WithVersion(""), Plural: "kustomizations", ShortNames: []string{"ks"}},
		{GroupVersionKind: gitops.Application.WithVersion(""), Plural: "applications", ShortNames: []string{"app", "apps"}},
	} {
		if r.Is(kindName) && name != "" {
			return object.NewRef(r.GroupKind(), namespace, name), nil
		}
	}
	return object.Ref{}, fmt.Errorf("%q is not kustomization/NAME or application/NAME", spec)
}
