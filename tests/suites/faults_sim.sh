#!/bin/bash
# The programs that control the simulated adapter.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_sim
for name in $(basename -s .c "$SL_SOURCE"/tests/sim/*.c); do
	run_cmocka "$SL_BUILD/tests/sim/$name"
done
