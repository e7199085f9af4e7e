# Draws one bed's instruction counts as SVG; results.awk loads them.

function text(x, y, anchor, words, style) {
	printf "<text x='%.0f' y='%.0f' text-anchor='%s'%s>%s</text>\n", x, y,
		anchor, style ? " " style : "", words
}

function box(x, y, width, height, fill) {
	printf "<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>\n", x, y,
		width, height, fill
}

function largest(section,    p, c, count, most) {
	for (p = 1; p <= point_count[section]; p++) {
		for (c in contenders) {
			count = get(section, points[section, p], contenders[c],
				"instructions") + 0
			most = count > most ? count : most
		}
	}
	return most
}

function draw_bar(point, who, suffix, scale,    x, l, width) {
	if (!has("message", point, who, "instructions") || who == "raw-single")
		return
	bar_y += 27
	x = 150
	text(x - 8, bar_y + 14, "end", title[who] suffix)
	for (l = 1; l in layers; l += 3) {
		width = scale * get("message", point, who, "in-" layers[l])
		box(x, bar_y, width, 19, layers[l + 2])
		x += width
	}
	text(x + 5, bar_y + 14, "start",
		sprintf("%.0f", get("message", point, who, "instructions")))
}

function draw_bars(    c, l, scale) {
	text(20, 28, "start", "Instructions for an 8-byte message", BOLD)
	split("program,program,#bbbbbb,driver,driver,#666666," \
		"library,libfabric or UCX,#e69f00,ofi_sl,ofi_sl,#0072b2", layers, ",")
	for (l = 1; l in layers; l += 3) {
		box(330, 230 + 6 * l, 12, 12, layers[l + 2])
		text(348, 241 + 6 * l, "start", layers[l + 1])
	}
	scale = 270 / largest("message")
	bar_y = 22
	for (c = 1; c <= contender_count; c++)
		draw_bar("send", contenders[c], "", scale)
	bar_y += 14
	for (c = 1; c <= contender_count; c++)
		draw_bar("more", contenders[c], ", chained", scale)
}

function line_x(p) {
	return 560 + 240 * (p - 1) / (point_count["read"] - 1)
}

function draw_line(who, colour, dashes, scale,    p, y) {
	if (!has("read", points["read", 1], who, "instructions"))
		return
	printf "<polyline fill='none' stroke='%s' stroke-width='2.5'" \
		" stroke-dasharray='%s' points='", colour, dashes
	for (p = 1; p <= point_count["read"]; p++) {
		y = BASE - scale * get("read", points["read", p], who, "instructions")
		printf " %.0f,%.1f", line_x(p), y
	}
	print "'/>"
	text(808, y + 4, "start", title[who], "fill='" colour "'")
}

function draw_lines(    most, scale, count, p) {
	text(510, 28, "start", "The same, by entries that a read asks for", BOLD)
	most = largest("read")
	scale = 215 / most
	for (count = 0; count <= most; count += 500) {
		box(560, BASE - scale * count, 240, 1, "#dddddd")
		text(552, BASE + 4 - scale * count, "end", count)
	}
	for (p = 1; p <= point_count["read"]; p++)
		text(line_x(p), BASE + 20, "middle", points["read", p])
	draw_line("raw", "#666666", "none", scale)
	draw_line("verbs", "#b87e00", "none", scale)
	draw_line("ofi_sl", "#0072b2", "none", scale)
	draw_line("rxm", "#b87e00", "6 3", scale)
	draw_line("rdm", "#0072b2", "6 3", scale)
}

END {
	BOLD = "font-weight='bold'"
	BASE = 275
	print "<svg xmlns='http://www.w3.org/2000/svg' width='920' height='340'" \
		" font-family='sans-serif' font-size='13'>"
	box(0, 0, 920, 340, "white")
	if (point_count["message"])
		draw_bars()
	if (point_count["read"])
		draw_lines()
	text(20, 328, "start", caption ". Fewer is better.", "fill='#666666'")
	print "</svg>"
}
