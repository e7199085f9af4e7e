#!/bin/bash
# Path lookups while a real OpenSM restarts, freezes and changes its routing.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

[ "${SL_FABRIC-}" ] || exec "$SL_SOURCE/tests/beds/fabric/run" -e lash "$0"
enter_sim
run_cmocka "$SL_BUILD/tests/sim/path/opensm"
