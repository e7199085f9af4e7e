#!/bin/bash
# scripts/layers.py, on small made-up source trees.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# layers FILE LINE...: checks a tree of empty headers and this one file.
layers() {
	local tree
	tree=$(mktemp -d -p "$work")
	mkdir -p "$tree"/{base,queue,path/source,fid,rdm,rxm,init,"${1%/*}"}
	touch "$tree"/{base,queue,path,fid,rxm}/api.h
	printf '%s\n' "${@:2}" >"$tree/$1"
	"$SL_SOURCE/scripts/layers.py" "$tree"
}

check "a folder may include itself, lower rows and the system" \
	layers fid/ep.c '#include "fid/api.h"' '#include "queue/api.h"' \
	'#include "base/api.h"' '#include <rdma/fabric.h>' '#include "config.h"'
check "a subfolder belongs to its folder" \
	layers path/source/sa.c '#include "path/api.h"' '#include "../api.h"'
check "an include from a higher row is named with its line" \
	fails_with 'queue/cq.c:3: queue/ \(row 2\) may not include fid/api.h \(row 4\)' \
	layers queue/cq.c '/* one' 'two */' '#include "fid/api.h"'
check "an include from the same row fails" fails_with 'may not include' \
	layers queue/cq.c '#include "path/api.h"'
check "a relative include is followed" fails_with 'may not include' \
	layers path/source/sa.h '#include "../../fid/api.h"'
check "an include in angle brackets is followed" fails_with 'may not include' \
	layers base/log.c '# include <queue/api.h>'
check "a folder without a row fails" fails_with 'extra is in no row' \
	layers extra/new.c ''
check "an identifier may not mention rxm" fails_with 'rxm: UNDER_RXM' \
	layers fid/ep.c "char quote = '\"'; int UNDER_RXM; char *text = \"\";"
check "an include may not mention rxm" fails_with 'rxm: fid/rxm_conn.h' \
	layers fid/ep.c '#include "fid/rxm_conn.h"'
check "comments and strings may mention rxm" \
	layers fid/ep.c '/* rxm' '#include "rxm/api.h" */' '// rxm' \
	'char *text = "\"rxm";'
for folder in rdm rxm init; do
	check "$folder/ may mention rxm" layers $folder/ep.c 'int under_rxm;'
done
check "a tree without sources fails" fails_with 'has no C files' \
	"$SL_SOURCE/scripts/layers.py" "$work/missing"
