VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null || echo devel)
# Without disablethp, a host that always uses huge pages triples the memory of candor.
# candor speaks only HTTP/1, and net/http links HTTP/2 unless told not to.
TAGS = nethttpomithttp2
GO_BUILD = CGO_ENABLED=0 go build -tags $(TAGS) -trimpath -buildvcs=false
STAMP = -s -w -X runtime.godebugDefault=disablethp=1 -X github.com/candor-init/candor/internal/model.stampedVersion=$(VERSION)
FUZZ_RUNS ?= 20000
SIMULATED_RUNS ?= 1000000
# The short form of `make torture` is `make torture FULL=`.
FULL ?= 1

# A tier fails for want of a program or a right. With CANDOR_TEST_NO_SKIP= it skips those tests.
export CANDOR_TEST_NO_SKIP ?= 1
CORES := $(shell nproc)
# Tests mostly wait for a container, so several go on each core.
GO_TEST = go test -count=1 -timeout 30m -vet=off -parallel $$((4 * $(CORES)))
# These are the settings of the build, so that nothing is compiled twice.
TEST = @echo 'go test: $@'; CGO_ENABLED=0 CANDOR_TEST_BINARIES="$$PWD/bin/test" $(GO_TEST) -trimpath
# A test's tier is the build tag of its file. This gives go test the names and the packages of one tag's tests.
files = $(shell grep -rlx --include='*_test.go' '//go:build $(1)' .)
tagged = -run '^($(shell sed -n 's/^func \(Test[[:alnum:]_]*\).*/\1/p' $(files) | paste -sd '|'))$$' $(sort $(dir $(files)))

.NOTPARALLEL:
.PHONY: build kubectl-candor binaries demo test test-servers test-slow test-all simulate test-race test-kubelet test-plugin test-k8s test-dist torture torture-k8s fuzz bench lint docs release-names dist publish clean

build:
	$(GO_BUILD) -ldflags '$(STAMP)' -o bin/candor ./cmd/candor

kubectl-candor:
	CGO_ENABLED=0 go -C kubernetes build -trimpath -buildvcs=false -ldflags '-s -w -X main.stampedVersion=$(VERSION)' \
		-o ../bin/kubectl-candor ./cmd/kubectl-candor

demo: build
	$(GO_BUILD) -o bin/demo ./examples/demo
	@bin/demo bin/candor

# Every package's containers run the binaries in this directory: candor as it is released, and the stand-ins.
binaries: build
	$(GO_BUILD) -ldflags '-s -w' -o bin/test/ ./test/standin/...
	cp bin/candor bin/test/

test: binaries
	$(TEST) -tags $(TAGS) ./...

# The wrappers run twice: as this machine is, and as on a node with an older kernel and Docker's capabilities.
test-servers: binaries
	$(TEST) -tags $(TAGS),servers $(call tagged,servers)
	$(TEST) -tags $(TAGS),servers -exec 'env CANDOR_TEST_OLD_NODE=1' ./test/wrappers

test-slow: binaries
	$(TEST) -tags $(TAGS),servers,slow -parallel $(CORES) $(call tagged,.*slow)
	$(TEST) -tags $(TAGS),servers,slow -parallel $(CORES) -exec 'env CANDOR_TEST_OLD_NODE=1' ./test/images
	go -C test/interop test -count=1 ./...

test-all: test test-servers test-slow test-race test-dist test-plugin test-k8s torture-k8s
	$(MAKE) torture FULL=

simulate:
	go test ./supervisor/internal/machine/simulation -run TestContainers -count=1 -timeout 30m -runs $(SIMULATED_RUNS)

test-race:
	CANDOR_TEST_RACE=1 $(GO_TEST) -trimpath -race -tags servers ./...

test-kubelet: build
	CANDOR_TEST_BINARY="$$PWD/bin/candor" CGO_ENABLED=0 $(GO_TEST) -trimpath -tags $(TAGS),k8s -run TestTheMainJob ./test/k8s/

# kubectl-candor's own module, and then the program and its chart against an API server with no node.
test-plugin: kubectl-candor
	CGO_ENABLED=0 go -C kubernetes test -count=1 -trimpath ./...
	CGO_ENABLED=0 $(GO_TEST) -trimpath -tags $(TAGS),k8s -run TestPlugin ./test/k8s/

test-k8s:
	go test -tags k8s -count=1 -timeout 30m -v -skip TestPlugin ./test/k8s/

test-dist:
	go test -tags dist -count=1 -timeout 40m -v ./test/dist/

torture:
	CANDOR_TEST_FULL=$(FULL) go test -tags torture -count=1 -timeout 60m -v ./test/torture/

torture-k8s:
	go test -tags k8s,torture -run Torture -count=1 -timeout 30m -v ./test/k8s/

fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' . | while IFS=: read -r file target; do \
		echo "$${target#func } in $$(dirname $$file)"; \
		go -C "$$(dirname $$file)" test -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZ_RUNS)x || exit 1; \
	done

bench: build
	CANDOR_TEST_BINARY="$$PWD/bin/candor" go test -p 1 -tags bench,k8s -run '^$$' -bench . -benchtime 1x -timeout 40m ./test/bench/ ./test/k8s/

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags bench,dist,k8s,servers,slow,torture ./...
	@! go list -f '{{.ImportPath}}: {{.TestImports}} {{.XTestImports}}' ./... | grep -E ': .*testkit/(need|servers)' || \
		{ echo 'make test needs only Go: give the test files that import need or servers the tag servers'; exit 1; }
	GOARCH=arm64 go build ./...
	golangci-lint run ./...
	actionlint .github/workflows/*.yml
	cd test/interop && go vet ./... && golangci-lint run ./...
	cd kubernetes && export CGO_ENABLED=0 GOFLAGS=-trimpath && go vet ./... && golangci-lint run ./...

docs:
	go test ./internal/config -run Manual -write-manual

# A release. REGISTRY is a host and a path, and has no default. The programs and the chart name the image, so dist needs it too.
IMAGE = $(REGISTRY)/candor:$(VERSION)
CHART_VERSION = $(VERSION:v%=%)
CHART = dist/candor-$(CHART_VERSION).tgz
WORK = bin/release
# buildah gets a store of its own, of the kind that works without root or FUSE.
BUILDAH = buildah --storage-driver vfs --root "$$PWD/$(WORK)/store" --runroot "$$PWD/$(WORK)/run"
# That store has read-only directories, which only root can empty.
UNLOCK = chmod -Rf u+w $(WORK);
RELEASE_TOOLS = crane=0.21.6 go-licenses=2.0.1 goreleaser=2.11.2 jq=1.8.2 kubernetes-helm=4.2.0 syft=1.44.0
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/candor-release/$(firstword $(shell echo $(RELEASE_TOOLS) | cksum))
# These come first on the PATH. The Go that go-licenses brings is taken out, so that yours builds the release.
dist publish: export PATH := $(TOOLS)/bin:$(PATH)

$(TOOLS)/complete:
	@command -v micromamba >/dev/null || { echo 'a release takes its tools from conda-forge; install micromamba' >&2; exit 1; }
	rm -rf $(TOOLS)
	micromamba create -q -y -p $(TOOLS) --override-channels -c conda-forge $(RELEASE_TOOLS)
	rm $(TOOLS)/bin/go
	touch $@

# One version has to suit Go, Helm, krew and an image's tag, which cannot have a +.
number = (0|[1-9][0-9]*)
label = ($(number)|[0-9]*[A-Za-z-][0-9A-Za-z-]*)
release-names:
	@echo '$(VERSION)' | grep -Eqx 'v$(number)(\.$(number)){2}(-$(label)(\.$(label))*)?' || \
		{ echo '"$(VERSION)" is no version for a release; tag the commit, or give one such as VERSION=v1.2.3 or VERSION=v0.0.0-test' >&2; exit 1; }
	@echo '$(VERSION)' | grep -q '^v[01]\.' || \
		{ echo 'go install would refuse $(VERSION), as the module paths have no /v2 or the like; use a version that begins with v0 or v1' >&2; exit 1; }
	@echo '$(REGISTRY)' | grep -Eqx '(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+)(:[0-9]+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*' || \
		{ echo 'REGISTRY is "$(REGISTRY)"; set it to where the image and the chart go, as REGISTRY=HOST/PATH in lower case' >&2; exit 1; }

dist: release-names $(TOOLS)/complete
	@command -v buildah >/dev/null || { echo 'the image is built with buildah; install it' >&2; exit 1; }
	$(UNLOCK) rm -rf dist $(WORK)
	VERSION=$(VERSION) IMAGE=$(IMAGE) TAGS=$(TAGS) STAMP='$(STAMP)' GORELEASER_CURRENT_TAG=$(VERSION) GOROOT="$$(go env GOROOT)" \
		goreleaser release --snapshot --parallelism 2 --timeout 1h --config release/goreleaser.yaml
	mkdir dist
	cd $(WORK)/out && mv *.tar.gz *.zip *.cdx.json krew/candor.yaml "$(CURDIR)/dist"
	for arch in amd64 arm64; do $(BUILDAH) build --quiet --isolation chroot --timestamp 0 --identity-label=false --platform linux/$$arch \
		--build-arg VERSION=$(VERSION) --manifest candor -f release/Dockerfile dist || exit 1; done
	$(BUILDAH) manifest push --quiet --all --rm candor oci:$(WORK)/image
	tar -czf dist/candor-image.tar.gz --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -C $(WORK)/image .
	cp -RL kubernetes/charts/candor $(WORK)/chart
	cp LICENSE $(WORK)/chart
	sed -i 's|^  repository: .*|  repository: $(REGISTRY)/candor|' $(WORK)/chart/values.yaml
	find $(WORK)/chart -exec touch -d @0 {} +
	helm package $(WORK)/chart --version $(CHART_VERSION) --app-version $(VERSION) --destination dist
	cd dist && export LC_ALL=C && sha256sum * >SHA256SUMS

# This pushes what dist has built, with the login of `docker login`. The release workflow attests the digests.
publish: release-names $(TOOLS)/complete
	@helm show values $(CHART) 2>/dev/null | grep -Fqx '  repository: $(REGISTRY)/candor' || \
		{ echo 'dist/ has no release of $(IMAGE); run make dist with the same VERSION and REGISTRY' >&2; exit 1; }
	rm -rf $(WORK)/image && mkdir -p $(WORK)/image && tar -xzf dist/candor-image.tar.gz -C $(WORK)/image
	crane push $(WORK)/image $(IMAGE)
	helm push $(CHART) oci://$(REGISTRY)/charts
	image=$$(crane digest $(IMAGE)) && chart=$$(crane digest $(REGISTRY)/charts/candor:$(CHART_VERSION)) && \
		printf 'image=%s\nchart=%s\n' $$image $$chart >$(WORK)/digests

clean:
	$(UNLOCK) rm -rf bin dist
