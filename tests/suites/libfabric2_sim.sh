#!/bin/bash
# InfiniBand's paths and faults with libfabric 2, as an MPI may bring it.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

require_micromamba "the simulated adapter with libfabric 2.6"
enter_sim
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
LD_LIBRARY_PATH+=:$folder

# use_libfabric VERSION: from a folder of its own, it does not find the
# rdma-core that came with it.
use_libfabric() {
	local prefix
	prefix=$(conda_prefix "libfabric=$1") &&
		ln -sf "$prefix/lib/libfabric.so.1" "$folder" &&
		fi_info --version | grep -F "libfabric: $1"
}

# From 2.2 to 2.5, verbs reads the devices' events too.
check "the simulated adapter runs with libfabric 2.4" use_libfabric 2.4
run_cmocka "$SL_BUILD/tests/sim/device_events"

check "the simulated adapter runs with libfabric 2.6" use_libfabric 2.6
run_programs "simulated, 2.6"
# It differs in how it sets connections up, so these are the ones to repeat.
for name in cycles drop_in path/connect path/rdm receive_queues recovery; do
	run_cmocka "$SL_BUILD/tests/sim/$name"
done
check "with 2.6, under stress each operation ends once and in order" \
	"$SL_BUILD/tests/sim/stress/stress" -n 15
