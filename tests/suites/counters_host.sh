#!/bin/bash
# Snapshots of a local port's counters, from files that the test writes.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

run_cmocka "$SL_BUILD/tests/unit/counters"
