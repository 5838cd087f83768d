# The Go client. Included by clients/clients.mk.

.PHONY: client-go test-client-go lint-client-go staticcheck-client-go generate-go

GO_OUT      := build/clients/go
# Everything is built with the race detector, so the dependencies are compiled only once.
GO          := $(abspath clients/go/go.sh) -C clients/go
GO_OTEL     := $(GO)/otelretryd
GO_TOOLS    := $(NEED) gcc=cc 'libc6-dev=<stdio.h>'
GO_SOURCES  := $(shell find clients/go -name '*.go' ! -name '*_test.go') clients/go/go.mod clients/go/go.sum
GO_PROTO    := internal/retrypb
STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

client-go: $(GO_OUT)/driver

$(GO_OUT)/driver: $(GO_SOURCES)
	@$(GO_TOOLS)
	$(GO) build -race -o $(abspath $@) ./internal/driver
	@touch $@

# The tests mostly wait, so more of them run than there are cores.
test-client-go:
	@$(GO_TOOLS)
	$(GO) test -race -count=1 -parallel 16 .
	$(GO_OTEL) test -race -count=1 .

$(GO_OUT)/protoc-gen-go: clients/go/go.mod
	@$(GO_TOOLS)
	$(GO) build -race -o $(abspath $@) google.golang.org/protobuf/cmd/protoc-gen-go
	@touch $@

$(GO_OUT)/retry.pb.go: proto/retry.proto $(GO_OUT)/protoc-gen-go
	@$(NEED) protobuf-compiler=protoc
	protoc -Iproto --plugin=$(GO_OUT)/protoc-gen-go --go_out=$(@D) \
	    --go_opt=paths=source_relative,Mretry.proto=retryd.io/client/$(GO_PROTO) $<

generate-go: $(GO_OUT)/retry.pb.go
	cp $< clients/go/$(GO_PROTO)/

lint-client-go: $(GO_OUT)/retry.pb.go
	@$(NEED) shellcheck=shellcheck
	shellcheck clients/go/go.sh
	diff -I '^// .protoc  *v' $< clients/go/$(GO_PROTO)/retry.pb.go
	changes=$$("$$($(GO) env GOROOT)/bin/gofmt" -d clients/go) && test -z "$$changes" || { echo "$$changes"; false; }
	$(GO) mod tidy -diff
	$(GO) vet -race ./...
	$(GO_OTEL) mod tidy -diff
	$(GO_OTEL) vet -race .

# Not part of `make lint`: with an empty cache, building it and analysing franz-go takes minutes.
staticcheck-client-go:
	$(GO) run $(STATICCHECK) ./...
