#!/bin/bash
# The installed man pages list what the programs and the provider offer.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

pages=$SL_PREFIX/share/man
option='(-[[:alnum:]], )?--[a-z-]+'
setting='FI_OFI_SL_[A-Z_]+'

# documented PATTERN PAGE...: the matches that head a paragraph.
documented() {
	sed -n '/^\.T[PQ]/{n;p}' "${@:2}" | tr -d '\\"' | grep -Eo -- "$1" | sort -u
}

# offered PROGRAM [COMMAND]
offered() {
	"$@" --help | grep -Eo -- "^ +$option" | sed 's/^ *//' | sort -u
}

commands() {
	"$1" --help | sed -En 's/^  ([a-z]+) .*/\1/p'
}

program_matches() {
	documented "$option" "$pages/man1/$1.1" | diff - <(offered "$1")
}

# The program's page has the options that the commands about paths share.
command_matches() {
	local command_pages=("$pages/man1/$1-$2.1")
	[[ $(offered "$@") != *--source* ]] || command_pages+=("$pages/man1/$1.1")
	documented "$option" "${command_pages[@]}" | diff - <(offered "$@")
}

settings_match() {
	documented "$setting" "$pages/man7/fi_ofi_sl.7" |
		diff - <(fi_info -e | grep -aEo "^# $setting" | cut -c3- | sort)
}

# In any page or document, so that a setting's old name does not linger.
only_real_settings_are_named() {
	local real
	real=$(fi_info -e | grep -aEo "$setting")
	if grep -rEoh "$setting" "$pages" "$SL_SOURCE"/{*.md,docs} |
		grep -Fvx "$real"; then
		return 1
	fi
}

for program in "$SL_PREFIX"/bin/*; do
	program=${program##*/}
	commands=$(commands "$program")
	[ -n "$commands" ] ||
		check "$program(1) has the options of --help" program_matches "$program"
	for command in $commands; do
		check "$program-$command(1) has the options of --help" \
			command_matches "$program" "$command"
	done
done
check "fi_ofi_sl(7) has the settings of fi_info -e" settings_match
check "the documents name no setting that fi_info -e lacks" \
	only_real_settings_are_named
