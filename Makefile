# Programs that are not on PATH are installed into bin/ and .tools/, which git ignores.
export PATH := $(CURDIR)/bin:$(PATH)
export TEST_PROVIDER_MIRROR := $(CURDIR)/.tools/mirror
# A cache that is shared with another checkout reports that one's files, without their //nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
export CHECKPOINT_DISABLE := 1
export AWS_EC2_METADATA_DISABLED := true
# The program, its tests and the archives are compiled alike, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

TAGS := browser,pipelines
# The oldest and newest that conda-forge has of the supported versions, and the last Terraform under the MPL.
ENGINES ?= opentofu=1.9.1 opentofu=1.11.5 terraform=1.3.9 terraform=1.5.7 terraform=1.15.5
FUZZTIME ?= 3m
CHAOS_ROUNDS ?= 200

# The engine that stackrun itself would choose.
ONE_ENGINE := $$(command -v tofu >/dev/null && echo tofu || echo terraform)
# The packages in which nearly every test needs providers, moto or Terragrunt.
NEED_TOOLS := /(blackbox|differential|plugincache|providers)$$
# The packages whose tests depend on the engines under test or on -short.
USE_TESTENV := go list -test -f '{{.ImportPath}} {{.Deps}}' ./... | sed -n 's|^\([^ ]*\)\.test .*/stack/testenv.*|\1|p'

.PHONY: build demo test test-all test-rest test-race test-engines test-browser test-pipelines test-dist lint fuzz chaos differential bench dist test-tools

build:
	go build -o bin/stackrun ./cmd/stackrun

demo: build
	@.ci/install engine
	bin/stackrun -C fixtures/demo apply --all --auto-approve
	@printf '\nThe demo is applied. Go on with:\n  export PATH="$$PWD/bin:$$PATH"\n  cd fixtures/demo\n  stackrun plan env/prod\n'

test-tools:
	@.ci/install tofu terraform moto_server providers actionlint conftest terragrunt

# Needs only Go and one engine. stack/testenv says how a test finds out what to cover.
test:
	@.ci/install engine
	TEST_ENGINES=$(ONE_ENGINE) go test -count=1 -short -timeout 20m $$(go list ./... | grep -Ev '$(NEED_TOOLS)')

# All that `make test` leaves out.
test-all: test-rest test-race test-browser test-pipelines test-dist

# With both engines installed, `make test` and test-race run on tofu.
test-rest: test-tools
	TEST_ENGINES=terraform go test -count=1 -timeout 60m $$({ go list ./... | grep -E '$(NEED_TOOLS)'; $(USE_TESTENV); } | sort -u)

# The race detector would hold each process for a second as it exits, and these tests start themselves as supervisors and providers.
test-race: test-tools
	TEST_ENGINES=tofu CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -count=1 -race -short -timeout 40m ./dag/... ./stack/... ./runner/...

# Runs the scripts on each of ENGINES.
test-engines: test-tools
	@.ci/install $(ENGINES)
	@set -e; for engine in $(subst =,-,$(ENGINES)); do \
	  echo "$$engine"; name=$${engine%-*}; \
	  PATH="$(CURDIR)/.tools/$$engine/bin:$$PATH" go test -count=1 -timeout 40m ./cmd/stackrun -run "^TestScripts$$/^$${name#open}$$"; \
	done

# Needs chromium on PATH.
test-browser:
	go test -count=1 -tags browser ./cmd/internal/report

test-pipelines: test-tools
	@.ci/install act rsync gitlab-ci-local
	go test -count=1 -timeout 20m -tags pipelines ./cmd/internal/ci/e2e

test-dist: dist
	@.ci/install engine
	.ci/try-dist

lint:
	@.ci/install golangci-lint
	go vet -tags $(TAGS) ./...
	env golangci-lint run --build-tags $(TAGS) ./...

dist:
	.ci/dist

# Runs every fuzz target for FUZZTIME. An input that fails is left in its package's testdata/fuzz: commit it.
fuzz: test-tools
	@set -e; git grep --untracked -oE '^func Fuzz[[:alnum:]_]+' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
	  echo "$$target in $${file%/*}"; \
	  go test "./$${file%/*}" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s; \
	done

# Compares random histories of edits, applies and destroys with Terragrunt's.
differential: test-tools
	go test -count=1 -v -timeout 2h ./cmd/stackrun/internal/differential -run TestDifferential -differential.histories 200

# Stops applies at random moments and resumes them, CHAOS_ROUNDS times on local state and as often on S3.
# It needs Linux, where it mounts small disks to fill in a namespace of its own.
chaos: test-tools
	go test -count=1 -v -timeout 4h -exec 'unshare --map-root-user --mount' ./cmd/stackrun/internal/blackbox -run TestChaos -chaos.mounts -chaos.rounds $(CHAOS_ROUNDS)

bench: test-tools
	go run ./cmd/stackrun/internal/bench $(BENCH)
