#!/bin/bash
# The source compiles against the newest libfabric headers on conda-forge.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

name="the source compiles against libfabric 1.22's headers"
require_micromamba "$name"
prefix=$(conda_prefix libfabric=1.22) || exit

compiles() {
	grep -E 'define FI_MINOR_VERSION\s+22' "$prefix/include/rdma/fabric.h"
	cd "$SL_SOURCE"
	find prov fabtests util examples tests/e2e tests/support -name '*.c' -print0 |
		xargs -0 "${CC:-cc}" -fsyntax-only -std=gnu11 -Wall -Werror \
			-D_GNU_SOURCE -DCLI_PLUGINS_FROM_BIN='"."' \
			-I"$prefix/include" -I"$SL_BUILD" -Iinclude \
			-Iprov/verbs_sl/src -Iutil -Itests
}
check "$name" compiles
