# Prints one bed's results as Markdown tables; results.awk loads them. Rows and
# columns that hold nothing are left out.

function put(row, column, text) {
	if (!(row in row_number))
		rows[row_number[row] = ++row_count] = row
	if (!(column in column_number))
		columns[column_number[column] = ++column_count] = column
	cell[row, column] = text
}

function print_table(heading, corner,    r, c) {
	if (row_count) {
		printf "\n### %s\n\n| %s |", heading, corner
		for (c = 1; c <= column_count; c++)
			printf " %s |", columns[c]
		printf "\n|---|"
		for (c = 1; c <= column_count; c++)
			printf "--:|"
		for (r = 1; r <= row_count; r++) {
			printf "\n| %s |", rows[r]
			for (c = 1; c <= column_count; c++)
				printf " %s |", cell[rows[r], columns[c]]
		}
		print ""
	}
	row_count = column_count = 0
	delete row_number
	delete column_number
	delete cell
}

function row_name(section, point) {
	return (section, point) in label ? label[section, point] : point
}

function print_metric(section, metric, heading,    c, p, who, point) {
	for (c = 1; c <= contender_count; c++) {
		who = contenders[c]
		for (p = 1; p <= point_count[section]; p++) {
			point = points[section, p]
			if (has(section, point, who, metric))
				put(row_name(section, point), title[who], sprintf("%.0f",
					get(section, point, who, metric)))
		}
	}
	print_table(heading, corner[section])
}

function print_speeds(section,    count, pairs, i, p, point) {
	count = split("ofi_sl verbs ofi_sl raw pool ofi_sl rdm rxm rdm ucx", pairs)
	for (i = 1; i < count; i += 2) {
		for (p = 1; p <= point_count[section]; p++) {
			point = points[section, p]
			if (speed_up(section, point, pairs[i], pairs[i + 1]))
				put(row_name(section, point),
					title[pairs[i]] " / " title[pairs[i + 1]],
					sprintf("%.2f (%.2f-%.2f)", middle, low, high))
		}
	}
	print_table(subject[section] ": speed ratio, median (quartiles)",
		corner[section])
}

# One row for each way of sending, and one column for each of the metrics.
function print_by_contender(metrics, format, heading,    count, list, c, p, m,
			    who, point) {
	count = split(metrics, list, ",")
	for (m = 1; m < count; m += 2) {
		for (p = split("more send", point); p; p--) {
			for (c = 1; c <= contender_count; c++) {
				who = contenders[c]
				if (has("message", point[p], who, "instructions"))
					put(title[who] (p == 1 ? ", chained" : ""),
						list[m + 1], sprintf(format,
						get("message", point[p], who, list[m])))
			}
		}
	}
	print_table(heading, "")
}

function target(point, who, base, limit,    row, ratio) {
	if (!has("message", point, who, "instructions") ||
	    !has("message", point, base, "instructions"))
		return
	row = label["message", point] ": " title[who] " / " title[base]
	ratio = get("message", point, who, "instructions")
	ratio /= get("message", point, base, "instructions")
	put(row, "measured", sprintf("%.3f", ratio))
	put(row, "at most", sprintf("%.3f", limit))
	put(row, "result", ratio <= limit ? "met" : "missed")
}

function print_targets() {
	target("send", "ofi_sl", "verbs", 1 / 1.5)
	target("more", "ofi_sl", "verbs", 1 / 2)
	target("read-1", "ofi_sl", "verbs", 1)
	target("empty-1", "ofi_sl", "verbs", 1)
	target("empty-64", "ofi_sl", "verbs", 1)
	target("send", "ofi_sl", "raw", 1.35)
	target("more", "ofi_sl", "raw", 1.6)
	target("send", "rdm", "rxm", 1 / 1.15)
	print_table("Targets", "instructions")
}

function describe(section, text, row_heading) {
	sections[++section_count] = section
	subject[section] = text
	corner[section] = row_heading
}

BEGIN {
	describe("message", "8-byte messages", "")
	describe("read", "Read sizes", "entries a read")
	describe("size", "Message sizes", "bytes")
	describe("latency", "One message at a time", "bytes")
	describe("threading", "Threading levels", "level")
	describe("connections", "Connections on one CQ", "connections")
	describe("idle", "An empty read", "connections")
	label["message", "send"] = "a message"
	label["message", "more"] = "a chained message"
	label["message", "read-64"] = "a completion, read 64 at a time"
	label["message", "read-1"] = "a completion, read singly"
	label["message", "empty-64"] = "an empty read of 64"
	label["message", "empty-1"] = "an empty read of 1"
}

END {
	# They are stated for the instructions of the Soft-RoCE driver.
	if (bed == "guest")
		print_targets()
	print_by_contender("in-program,program,in-library,libfabric or UCX," \
		"in-ofi_sl,ofi_sl,in-driver,driver,instructions,total", "%.0f",
		"Where a message's instructions go")
	print_by_contender("polls,polls,send-doorbells,send doorbells," \
		"receive-doorbells,receive doorbells", "%.3f",
		"Calls into the driver for a message")
	for (s = 1; s <= section_count; s++) {
		print_metric(sections[s], "instructions",
			subject[sections[s]] ": instructions")
		print_speeds(sections[s])
	}
	print_metric("connections", "heap", "Heap bytes for each added endpoint")
	print_metric("connections", "resident",
		"Resident bytes for each added endpoint")
}
