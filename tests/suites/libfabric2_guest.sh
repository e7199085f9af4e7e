#!/bin/bash
# The same plug-in on libfabric 2.6, as an MPI may bring it.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

if [ "${SL_BED-}" != guest ]; then
	require_micromamba "the end-to-end tests on libfabric 2.6"
	SL_LIBFABRIC=$(conda_prefix libfabric=2.6) || exit
	export SL_LIBFABRIC
fi
enter_e2e_guest

libraries=LD_LIBRARY_PATH=$SL_LIBFABRIC/lib
is_loaded() {
	env "$libraries" fi_info --version | grep '^libfabric: 2\.6'
	env "$libraries" ldd "$SL_BUILD/tests/e2e/msg" |
		grep -F "$SL_LIBFABRIC/lib/libfabric.so"
}
check "the programs load libfabric 2.6" is_loaded
# libfabric2_sim.sh runs all the programs. These lean most on verbs and rxm.
programs="connect datagram getinfo mixed rdm rdm_interop recovery rxm" \
	run_programs "guest, 2.6" "$libraries"
check_fi_info "guest, 2.6" "$libraries"
