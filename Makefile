VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# Without disablethp, a host that always uses huge pages triples the memory of candor.
# candor speaks only HTTP/1, and net/http links HTTP/2 unless told not to.
TAGS = nethttpomithttp2
GO_BUILD = CGO_ENABLED=0 go build -tags $(TAGS) -trimpath -buildvcs=false
BUILD = $(GO_BUILD) \
	-ldflags '-s -w -X runtime.godebugDefault=disablethp=1 -X github.com/candor-init/candor/internal/model.stampedVersion=$(VERSION)'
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
.PHONY: build kubectl-candor binaries demo test test-servers test-slow test-all simulate test-race test-kubelet test-plugin test-k8s test-dist torture torture-k8s fuzz bench lint docs dist clean

build:
	$(BUILD) -o bin/candor ./cmd/candor

kubectl-candor:
	CGO_ENABLED=0 go -C kubernetes build -trimpath -buildvcs=false -ldflags '-s -w -X main.version=$(VERSION)' \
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
	go test -tags dist -count=1 -timeout 20m -v ./test/dist/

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
	CANDOR_TEST_BINARY="$$PWD/bin/candor" go test -p 1 -tags bench,k8s -run '^$$' -bench . -benchtime 1x -timeout 30m ./test/bench/ ./test/k8s/

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags bench,dist,k8s,servers,slow,torture ./...
	@! go list -f '{{.ImportPath}}: {{.TestImports}} {{.XTestImports}}' ./... | grep -E ': .*testkit/(need|servers)' || \
		{ echo 'make test needs only Go: give the test files that import need or servers the tag servers'; exit 1; }
	GOARCH=arm64 go build ./...
	golangci-lint run ./...
	cd test/interop && go vet ./... && golangci-lint run ./...
	cd kubernetes && export CGO_ENABLED=0 GOFLAGS=-trimpath && go vet ./... && golangci-lint run ./...

docs:
	go test ./internal/config -run Manual -write-manual

dist:
	rm -rf dist
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch $(BUILD) -o dist/$$arch/candor ./cmd/candor || exit 1; done
	.ci/package dist $(VERSION)

clean:
	rm -rf bin dist
