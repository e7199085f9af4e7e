#!/bin/bash
# The end-to-end programs on the kernel's InfiniBand stack, under OpenSM.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_softib
# The other programs only use the transport, which is Soft-RoCE's here too.
[ "${SL_ALL-}" = yes ] || programs="connect datagram failure mixed path_file
	rdm rdm_departures recovery reports"
run_programs softib
