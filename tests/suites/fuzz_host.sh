#!/bin/bash
# Short, seeded runs of the fuzzers in tests/fuzz.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

for target in file reply packet hello; do
	name="the $target parser survives fuzzing under ASan and UBSan"
	if command -v clang >/dev/null; then
		check "$name" "$SL_SOURCE/tests/fuzz/run" "$SL_BUILD" $target
	else
		skip "$name" "clang is missing"
	fi
done
