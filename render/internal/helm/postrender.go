package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// postRender passes the output through the user's program. Helm 4 passes the hooks too, and Helm 3 does not.
func postRender(name string, args []string, files map[string]string, withHooks bool) (output, error) {
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return output{}, doesNotRender(name, err)
	}

	var passed, kept bytes.Buffer
	for _, m := range manifests {
		fmt.Fprintf(&passed, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}

	hookOutput := &kept
	if withHooks {
		hookOutput = &passed
	}

	for _, h := range hooks {
		fmt.Fprintf(hookOutput, "---\n# Source: %s\n%s\n", h.Path, h.Manifest)
	}

	words, environment := commandOf(name)

	program := exec.CommandContext(context.Background(), words[0], slices.Concat(words[1:], args)...)
	program.Env = environment
	program.Stdin = &passed

	changed, err := program.Output()

	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		return output{}, refusal.New(report.ReasonUnreadable,
			"The post-renderer %s is no program, and no Helm plugin that runs one. "+useManifests, name)
	}

	if err != nil || len(bytes.TrimSpace(changed)) == 0 {
		return output{}, refusal.New(report.ReasonUnreadable,
			"The post-renderer %s failed or wrote nothing. Run helm template to see its message, which may quote values. "+useManifests, name)
	}

	return sortOutput(name, map[string]string{"the post-renderer": string(changed), "the hooks": kept.String()})
}

// postRendererPlugin is the part of a Helm 4 plugin's description that says how to run it.
type postRendererPlugin struct {
	Name, Type    string
	RuntimeConfig struct {
		PlatformCommand []struct {
			OS, Arch, Command string
			Args              []string
		}
	}
}

// commandOf gives the command of the Helm 4 plugin with that name, and the environment that Helm gives a plugin. If there
// is no such plugin, the name itself is the command.
func commandOf(name string) (words, environment []string) {
	settings := cli.New()

	for _, folder := range filepath.SplitList(settings.PluginsDirectory) {
		descriptions, _ := filepath.Glob(filepath.Join(folder, "*", "plugin.yaml"))

		for _, file := range descriptions {
			var plugin postRendererPlugin

			text, err := os.ReadFile(file)
			if err != nil || yaml.Unmarshal(text, &plugin) != nil || plugin.Name != name || plugin.Type != "postrenderer/v1" {
				continue
			}

			variables := settings.EnvVars()
			variables["HELM_BIN"] = cmp.Or(os.Getenv("HELM_BIN"), "helm")
			variables["HELM_PLUGIN_NAME"] = name
			variables["HELM_PLUGIN_DIR"] = filepath.Dir(file)

			if words = plugin.command(variables); len(words) > 0 {
				environment = os.Environ()
				for variable, value := range variables {
					environment = append(environment, variable+"="+value)
				}

				return words, environment
			}
		}
	}

	return []string{name}, nil
}

// command gives the plugin's command that fits this platform most closely.
func (p postRendererPlugin) command(variables map[string]string) (words []string) {
	best := -1

	for _, c := range p.RuntimeConfig.PlatformCommand {
		fits := cmp.Or(c.OS, runtime.GOOS) == runtime.GOOS && cmp.Or(c.Arch, runtime.GOARCH) == runtime.GOARCH
		if closeness := len(c.OS + c.Arch); fits && closeness > best {
			best = closeness
			words = append(strings.Fields(c.Command), c.Args...)
		}
	}

	for i, word := range words {
		words[i] = os.Expand(word, func(variable string) string { return cmp.Or(variables[variable], os.Getenv(variable)) })
	}

	return words
}
