#!/bin/bash
# The programs that plant faults in the simulated adapter, and its own tests.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

enter_sim
for name in $(basename -s .c "$SL_SOURCE"/tests/sim/*.c); do
	run_cmocka "$SL_BUILD/tests/sim/$name"
done
