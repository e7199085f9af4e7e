#!/bin/bash
# Under FI_HOOK, libfabric wraps every object above ofi_sl and below it.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_e2e_guest
run_programs "guest, FI_HOOK" FI_HOOK=noop
