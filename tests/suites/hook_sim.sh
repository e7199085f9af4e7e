#!/bin/bash
# The end-to-end programs on the simulated adapter, under FI_HOOK.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_sim
run_programs "simulated, FI_HOOK" FI_HOOK=noop
