# The everyday commands. CMake does the building; CONTRIBUTING.md and tests/README.md say more.
#
#   make            build/calve and build/libcalve.so, optimised
#   make deps       install the system packages that are missing
#   make demo       a DELETE that other engines get wrong, in a scratch warehouse
#   make demo-spark the real Spark with Iceberg 1.8.1 damages a table, and Calve repairs it
#   make test       the unit tests, and the Python-driven tests that need no JVM
#   make sanitize   the same under ASan and UBSan; ONE_IN=3 samples the Python-driven tests
#   make tsan       scans, changes and spills on many threads under ThreadSanitizer
#   make arm64      the unit tests, cross-compiled and run under qemu-user
#   make faults     fail every allocation, storage call, catalog call and disk write of each command in turn
#   make simulate   crashes and races for DURATION seconds, from the seed where the last run stopped up to SEEDS
#   make fuzz       libFuzzer on each parser, or on those in TARGETS, until each has had DURATION
#                   seconds of CPU in all; the corpus and the count are kept in build-fuzz/
#   make coverage   the share of src/ that the tests of `make test` and `make servers` run
#   make interop    both directions with Java Iceberg, Spark, PyIceberg and DuckDB
#   make packaging  the installed library, the .deb and the Python wheel, each used from outside the checkout
#   make servers    S3, REST and PostgreSQL, against real servers on loopback
#   make test-spark changes and audits on a Spark cluster on loopback, with PySpark 3.5 and 4.1
#   make lint       formatting, clang-tidy, ruff, mypy and the layer check
#   make bench      time Calve beside its peers; pass options in BENCH
#   make bench-s3   only its part on S3: requests, bytes and times
#   make bench-spark only its last part: a Spark cluster, and planning a million files
#   make survey     score the audit on 200 random histories that Spark writes
#   make peers      install the engines that interop and bench use

CALVE_PEERS ?= $(HOME)/.cache/calve/peers
export CALVE_PEERS
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
DURATION ?= 120
SEEDS ?= 1000000000
ONE_IN ?= 1
WERROR ?= $(if $(filter true,$(CI)),ON,OFF)

PYTHON := $(CALVE_PEERS)/python/bin/python
NO_JVM_TESTS := $(wildcard tests/sql tests/sim tests/cli tests/formats tests/fuzz tests/scripts)
# These load build/libcalve.so, which cannot be a sanitized one.
LIBRARY_TESTS := tests/python tests/compat tests/manual

# $(call configure,FOLDER,OPTIONS). The tools are looked up as it runs, since deps may just have installed
# them, and a folder keeps the generator that it was made with.
configure = cmake -S . -B $(1) --log-level=WARNING -DCALVE_WERROR=$(WERROR) $(2) \
	$$(test ! -e $(1)/CMakeCache.txt && command -v ninja >/dev/null && echo -GNinja) \
	-DCMAKE_C_COMPILER_LAUNCHER=$$(command -v ccache)
RELEASE := -DCMAKE_BUILD_TYPE=Release -DCALVE_SANITIZE=
QUICK := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -g1"
FUZZ_SANITIZERS := address,undefined,fuzzer-no-link
COUNTING := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="--coverage -fprofile-update=atomic"
SANITIZED := -DCMAKE_BUILD_TYPE=Debug -DCALVE_SANITIZE=address,undefined

# $(call run_tests,FOLDER,OPTIONS)
define run_tests
cmake --build $(1) --parallel $(JOBS)
cd $(1) && ctest --parallel $(JOBS) --output-on-failure --no-tests=error
CALVE_BIN=$(CURDIR)/$(1)/calve $(PYTHON) -m pytest $(NO_JVM_TESTS) $(2)
endef

.PHONY: all test-programs deps python peers demo demo-spark survey test sanitize tsan arm64 faults simulate fuzz coverage interop servers test-spark packaging lint bench bench-s3 bench-spark clean
.NOTPARALLEL:

all:
	@$(call configure,build,$(RELEASE))
	@cmake --build build --parallel $(JOBS) --target calve calve_shared calve_python

# What test and sanitize compile, so that CI can do it while the peers are installed.
test-programs:
	@$(call configure,build,$(RELEASE) -DCALVE_TESTS=ON)
	@cmake --build build --parallel $(JOBS)
	@$(call configure,build-sanitize,$(SANITIZED) -DCALVE_TESTS=ON)
	@cmake --build build-sanitize --parallel $(JOBS)

deps:
	@scripts/deps.sh

python:
	@scripts/peers.sh python

peers:
	@scripts/peers.sh spark35

demo: deps all
	@scripts/demo.sh build/calve

demo-spark: deps peers all
	@PYTHONPATH=tests $(PYTHON) scripts/demo_spark.py

test: deps python
	@$(call configure,build,$(RELEASE) -DCALVE_TESTS=ON)
	$(call run_tests,build)
	$(PYTHON) -m pytest $(LIBRARY_TESTS)

sanitize: deps python
	@$(call configure,build-sanitize,$(SANITIZED) -DCALVE_TESTS=ON)
	$(call run_tests,build-sanitize,--one-in $(ONE_IN))

tsan: deps
	@$(call configure,build-tsan,$(QUICK) -DCALVE_SANITIZE=thread -DCALVE_TESTS=ON)
	cmake --build build-tsan --parallel $(JOBS) --target test_threads
	TSAN_OPTIONS=halt_on_error=1 build-tsan/tests/test_threads

arm64: deps
	@scripts/arm64.sh build-arm64 $(JOBS)

faults: deps
	@$(call configure,build-sanitize,$(SANITIZED) -DCALVE_TESTS=ON)
	cmake --build build-sanitize --parallel $(JOBS) --target fault_sweep
	build-sanitize/tests/faults/fault_sweep 0

simulate: deps
	@$(call configure,build,$(RELEASE) -DCALVE_TESTS=ON)
	cmake --build build --parallel $(JOBS) --target simulate
	scripts/simulate.sh build/tests/crash/simulate build/simulated.log $(SEEDS) $(DURATION)

fuzz: deps python all
	@scripts/deps.sh fuzz
	@$(call configure,build-fuzz,$(QUICK) -DCMAKE_C_COMPILER=clang -DCALVE_TESTS=ON \
		-DCALVE_SANITIZE=$(FUZZ_SANITIZERS))
	cmake --build build-fuzz --parallel $(JOBS) --target fuzzer
	PYTHONPATH=tests $(PYTHON) -m fuzz --seconds $(DURATION) build-fuzz/tests/fuzz/fuzzer $(TARGETS)

# A copy of the Python package finds the counting library where a wheel would have its own.
coverage: deps python all
	@scripts/deps.sh coverage
	@scripts/peers.sh servers
	@$(call configure,build-coverage,$(COUNTING) -DCALVE_TESTS=ON)
	find build-coverage -name '*.gcda' -delete
	$(call run_tests,build-coverage)
	rm -rf build-coverage/package && cp -r python build-coverage/package
	ln -s ../.. build-coverage/package/calve/_lib
	CALVE_BIN=$(CURDIR)/build-coverage/calve $(PYTHON) -m pytest tests/python tests/servers \
		--ignore tests/servers/test_spark_lake.py -o pythonpath='tests build-coverage/package'
	gcovr --root . --filter src/ --print-summary --output build-coverage/lines.txt build-coverage/CMakeFiles

interop: deps peers
	@scripts/peers.sh servers
	@$(call configure,build,$(RELEASE) -DCALVE_TESTS=ON)
	@cmake --build build --parallel $(JOBS)
	$(PYTHON) -m pytest tests/interop

servers: deps
	@scripts/peers.sh servers
	@$(call configure,build-sanitize,$(SANITIZED) -DCALVE_TESTS=ON)
	@cmake --build build-sanitize --parallel $(JOBS) --target calve calve-faulty test_catalog storage_check
	CALVE_BIN=$(CURDIR)/build-sanitize/calve $(PYTHON) -m pytest tests/servers \
		$(if $(filter true,$(CI)),--ignore tests/servers/test_spark_lake.py)

test-spark: deps all
	@scripts/peers.sh cluster
	@$(PYTHON) scripts/test_spark.py $(SPARK)

packaging: deps python all
	CMAKE_ARGS=-DCALVE_WERROR=$(WERROR) $(PYTHON) -m pytest tests/packaging

lint: python
	@scripts/deps.sh lint
	@$(call configure,build-lint,-DCALVE_TESTS=ON)
	@scripts/lint.sh build-lint $(JOBS)

bench: deps peers all
	@scripts/deps.sh bench
	@scripts/peers.sh go
	PYTHONPATH=tests $(PYTHON) -m bench $(BENCH)
	$(if $(BENCH),,for suite in audit memory growth shapes; do PYTHONPATH=tests $(PYTHON) -m bench.$$suite || exit; done)
	$(if $(BENCH),,@$(MAKE) --no-print-directory bench-s3 bench-spark)

bench-s3: deps all
	@scripts/peers.sh servers
	PYTHONPATH=tests $(PYTHON) -m bench.s3 $(BENCH)

bench-spark: deps peers all
	PYTHONPATH=tests $(PYTHON) -m bench.cluster $(BENCH)
	PYTHONPATH=tests $(PYTHON) -m bench.planning $(BENCH)

survey: deps peers all
	PYTHONPATH=tests $(PYTHON) -m survey 1.8.1 1.12.0

clean:
	rm -rf build build-sanitize build-tsan build-arm64 build-fuzz build-plant build-coverage build-lint build-wheel
