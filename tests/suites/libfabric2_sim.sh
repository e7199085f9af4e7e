#!/bin/bash
# InfiniBand's paths and faults with libfabric 2.6, as an MPI may bring it.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

require_micromamba "the simulated adapter with libfabric 2.6"
enter_sim
prefix=$(conda_prefix libfabric=2.6) || exit

# From a folder of its own, it does not find the rdma-core that came with it.
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
ln -s "$prefix/lib/libfabric.so.1" "$folder"
LD_LIBRARY_PATH+=:$folder

is_loaded() {
	fi_info --version | grep '^libfabric: 2\.6'
}
check "the simulated adapter runs with libfabric 2.6" is_loaded
# It differs in how it sets connections up, so these are the ones to repeat.
for name in cycles path/connect path/rdm receive_queues recovery; do
	run_cmocka "$SL_BUILD/tests/sim/$name"
done
check "with 2.6, under stress each operation ends once and in order" \
	"$SL_BUILD/tests/sim/stress/stress" -n 15
