#!/bin/bash
# The parts of the RDM engine that need no device.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

run_cmocka "$SL_BUILD"/tests/unit/rdm/{packet,hello,match,atomic_op}
