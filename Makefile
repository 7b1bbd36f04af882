.DEFAULT_GOAL := help
.PHONY: help demo playground build image test test-race test-slow test-engines test-image bench lint generate fixtures tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: ## Audit a dozen drifting releases from a recorded dump; needs only Go
	@CGO_ENABLED=0 go run ./cmd/driftaudit release -A --from fixtures/dumps/estate.json -o text

playground: tools build ## Run a control plane with a few drifting releases, until Ctrl-C
	@CGO_ENABLED=0 go build -o bin/playground ./fixtures/playground
	@exec bin/playground

build: ## Build bin/driftaudit
	CGO_ENABLED=0 go build -o bin/driftaudit ./cmd/driftaudit

IMAGE ?= driftaudit:$(VERSION)
VERSION ?= devel
BUILDER ?= $(firstword $(foreach program,docker podman buildah,$(if $(shell command -v $(program)),$(program))))

image: ## Build the image IMAGE with docker, podman or buildah
	@[ -n "$(BUILDER)" ] || { echo "make image needs docker, podman or buildah." >&2; exit 1; }
	$(BUILDER) build --tag $(IMAGE) --build-arg VERSION=$(VERSION) $(IMAGE_FLAGS) .

test: tools ## Run the tests, on a real control plane with Helm 3 and 4
	.tools/bin/gotestsum --format pkgname-and-test-fails -- -vet=off -parallel 4 -timeout 20m ./...

CONCURRENT = During|InBulk|AllNamespaces|GitOps|Fault|Records|Receivers|Nightly|Hub

test-race: tools ## Run the short tests, and those of what runs side by side, with the race detector
	.tools/bin/gotestsum --format pkgname-and-test-fails -- -race -vet=off -short ./...
	.tools/bin/gotestsum --format pkgname-and-test-fails -- -race -vet=off -parallel 4 -timeout 20m -run '$(CONCURRENT)' ./cmd/e2e

test-slow: tools ## Run the long property tests in full
	DRIFTAUDIT_TEST_FULL=true .tools/bin/gotestsum --format pkgname-and-test-fails -- -vet=off -parallel 4 -timeout 60m -run '^TestLong' ./cmd/e2e

test-engines: tools ## Run the tests that need the real Argo CD; needs Linux
	scripts/tools.sh engines
	[ -z "$(KUSTOMIZE_CONTROLLER)" ] || scripts/tools.sh flux
	DRIFTAUDIT_TEST_ENGINES=true .tools/bin/gotestsum --format testname -- -vet=off -exec $(CURDIR)/scripts/loopback.sh -parallel 4 -timeout 60m -run '^TestEngine' ./cmd/e2e

test-image: tools ## Build the image with buildah, and run the CronJob's command in it; needs Linux
	DRIFTAUDIT_TEST_IMAGE=true .tools/bin/gotestsum --format testname -- -vet=off -count 1 -timeout 30m -run '^TestImage' ./cmd/e2e

bench: tools build ## Time driftaudit beside its baselines on a large cluster
	scripts/tools.sh flux
	CGO_ENABLED=0 go build -o bin/floor ./bench/floor
	go run ./bench $(SUITES)

lint: ## Run go vet and golangci-lint, and check the workflows and the release's settings
	scripts/tools.sh lint
	.tools/bin/actionlint
	.tools/bin/goreleaser check
	go vet ./...
	.tools/bin/lint run ./...

generate: tools ## Write the generated files again
	go generate ./...
	{ echo '# Generated from ../chart by make generate. Do not edit.'; .tools/bin/helm3 template driftaudit deploy/chart -n driftaudit; } > deploy/manifests/driftaudit.yaml
	$(MAKE) --no-print-directory build
	bin/driftaudit schema > report/schema.json
	scripts/reference.sh bin/driftaudit > docs/commands.md

fixtures: tools ## Record the demo's dumps from a real API server
	go run ./fixtures/record shop estate

tools: ## Fetch the control plane and Helm into .tools
	@scripts/tools.sh
