#!/bin/bash
# Path lookups on the simulated adapter, which has an SA of its own.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_sim
for name in $(basename -s .c "$SL_SOURCE"/tests/sim/path/*.c); do
	[ "$name" = opensm ] || run_cmocka "$SL_BUILD/tests/sim/path/$name"
done
