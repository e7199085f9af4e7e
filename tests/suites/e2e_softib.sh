#!/bin/bash
# The end-to-end programs on the kernel's InfiniBand stack, under OpenSM.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_softib
run_programs softib
