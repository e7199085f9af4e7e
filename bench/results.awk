# Loads lines of "SECTION POINT CONTENDER METRIC VALUE" for the report and the
# plot. A metric that comes several times has one value for each turn.

BEGIN {
	contender_count = split("raw raw-single verbs ofi_sl pool rxm rdm ucx",
		contenders)
	split("libibverbs,libibverbs with single receives,verbs,ofi_sl," \
		"ofi_sl with a pool,verbs;ofi_rxm,ofi_sl RDM,UCX", names, ",")
	for (i in contenders)
		title[contenders[i]] = names[i]
}

{
	if (!(($1, $2) in has_point)) {
		has_point[$1, $2] = 1
		points[$1, ++point_count[$1]] = $2
	}
	value[$1, $2, $3, $4, ++turns[$1, $2, $3, $4]] = $5
}

function has(section, point, contender, metric) {
	return (section, point, contender, metric) in turns
}

function get(section, point, contender, metric) {
	return value[section, point, contender, metric, 1]
}

# Sets low, middle and high to the quartiles of how many times as fast as
# `base` the contender was, turn by turn. Returns 0 if either did not run.
function speed_up(section, point, contender, base,    count, i, j, ratio, all) {
	if (!has(section, point, contender, "ns") ||
	    !has(section, point, base, "ns"))
		return 0
	count = turns[section, point, base, "ns"]
	for (i = 1; i <= count; i++) {
		ratio = value[section, point, base, "ns", i]
		ratio /= value[section, point, contender, "ns", i]
		for (j = i; j > 1 && all[j - 1] > ratio; j--)
			all[j] = all[j - 1]
		all[j] = ratio
	}
	i = int((count + 3) / 4)
	low = all[i]
	middle = all[int((count + 1) / 2)]
	high = all[count + 1 - i]
	return 1
}
