#!/bin/bash
# The end-to-end programs on Soft-RoCE, with the system's libfabric.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_e2e_guest
run_programs guest
check_fi_info guest
