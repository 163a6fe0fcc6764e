VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# Without disablethp, a host that always uses huge pages triples the memory of candor.
# candor speaks only HTTP/1, and net/http links HTTP/2 unless told not to.
# Go aligns functions to 32 bytes on amd64, and half of that saves 0.1 MiB of padding.
BUILD = CGO_ENABLED=0 go build -tags nethttpomithttp2 -trimpath -buildvcs=false \
	-ldflags '-s -w -funcalign=16 -X runtime.godebugDefault=disablethp=1 -X github.com/candor-init/candor/internal/version.stamped=$(VERSION)'
FUZZ_RUNS ?= 20000
SIMULATED_RUNS ?= 1000000
# The short form of `make torture` is `make torture FULL=`.
FULL ?= 1

.PHONY: build demo test simulate test-race test-k8s test-dist torture torture-k8s fuzz bench lint docs dist clean

build:
	$(BUILD) -o bin/candor ./cmd/candor

demo: build
	go build -o bin/demo ./examples/demo
	@bin/demo bin/candor

test:
	go test -count=1 -timeout 30m ./...
	go -C test/interop test -count=1 ./...

simulate:
	go test ./internal/simulation -run TestContainers -count=1 -timeout 30m -runs $(SIMULATED_RUNS)

test-race:
	CANDOR_TEST_RACE=1 go test -race -count=1 -timeout 40m ./...

test-k8s:
	go test -tags k8s -count=1 -timeout 20m -v ./test/k8s/

test-dist:
	go test -tags dist -count=1 -timeout 20m -v ./test/dist/

torture:
	CANDOR_TEST_FULL=$(FULL) go test -tags torture -count=1 -timeout 60m -v ./test/torture/

torture-k8s:
	go test -tags k8s,torture -run Torture -count=1 -timeout 30m -v ./test/k8s/

fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' . | while IFS=: read -r file target; do \
		echo "$${target#func } in $$(dirname $$file)"; \
		go test -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZ_RUNS)x "$$(dirname $$file)" || exit 1; \
	done

bench: build
	CANDOR_TEST_BINARY=$(CURDIR)/bin/candor go test -p 1 -tags bench,k8s -run '^$$' -bench . -benchtime 1x -timeout 30m ./test/bench/ ./test/k8s/

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags bench,dist,k8s,torture ./...
	GOARCH=arm64 go build ./...
	golangci-lint run ./...
	cd test/interop && go vet ./... && golangci-lint run ./...

docs:
	go test ./internal/config -run Manual -write-manual

dist:
	rm -rf dist
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch $(BUILD) -o dist/$$arch/candor ./cmd/candor || exit 1; done
	.ci/package dist $(VERSION)

clean:
	rm -rf bin dist
