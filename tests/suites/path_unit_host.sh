#!/bin/bash
# The path module by itself, with a scripted SA and a clock of the tests' own.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

run_cmocka "$SL_BUILD"/tests/unit/path/{file,scale,reply,requests,cache,keep,node,sources,ibacm}
