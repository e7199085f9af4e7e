/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests the path file reader, and the choice among its rows. */
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <uchar.h>
#include <unistd.h>

#include "common.h"
#include "path/file/lines.h"
#include "support/thread.h"

#define HEADER "sgid dgid sl\n"
#define DUMP "PathRecord dump:\n\t\tsgid....fe80::1\n\t\tdgid....fe80::2\n"

static struct sl_table table;
static struct sl_reason why;

static int free_table(void *unused)
{
	sl_table_free(&table);
	return 0;
}

static int load(const char *file)
{
	sl_table_free(&table);
	defer(free_table, NULL);
	return sl_table_load(&table, file, &why);
}

static void accept_file(const char *file)
{
	if (load(file))
		FAIL("%s", why.text);
}

static void accept_text(const char *text)
{
	accept_file(file_with(text, strlen(text)));
}

static const char *sample(const char *name)
{
	char *file = scratch(PATH_MAX);

	REQUIRE(getenv("SL_SOURCE"));
	snprintf(file, PATH_MAX, "%s/tests/unit/path/samples/%s",
		 getenv("SL_SOURCE"), name);
	return file;
}

static int table_sl(const struct sl_path_query *query)
{
	const struct sl_row *row = sl_table_find(&table, query);

	return row ? be16toh(row->record.qosclass_sl) & 0xf : -1;
}

static bool has_the_two_rows(void)
{
	return table.count == 2 && table_sl(QUERY(0xa)) == 3 &&
	       table_sl(QUERY(0xb)) == 12;
}

#define ROWS(between, end)                                                     \
	"sgid" between "dgid" between "sl" end "fe80::1" between               \
	"fe80::a" between "3" end "fe80::1" between "fe80::b" between "12" end
#define BODY "fe80::1 fe80::a 3\nfe80::1 fe80::b 12\n"
#define CAPTIONED(to, sl)                                                      \
	"Path record for node1 -> node-" to "\nPathRecord dump:\n"             \
	"\t\tdgid....fe80::" to "\n\t\tsgid....fe80::1\n\t\tsl....0x" sl "\n"

static const struct form {
	const char *name, *text;
} forms[] = {
	{"tabs", ROWS("\t", "\n")},
	{"spaces", ROWS("   ", "\n")},
	{"commas", ROWS(",", "\n")},
	{"commas and spaces", ROWS(" , ", " \n")},
	{"semicolons", ROWS(";", "\n")},
	{"aligning tabs", ROWS("\t\t", "\n")},
	{"hard spaces", ROWS("\xc2\xa0", "\n")},
	{"CRLF", ROWS("\t", "\r\n")},
	{"CR", ROWS("\t", "\r")},
	{"trailing separators", ROWS(",", ",,\n")},
	{"a byte-order mark", "\xef\xbb\xbf" ROWS(",", "\r\n")},
	{"a comment in Latin-1", "# Z\xfcrich\n" HEADER BODY},
	{"no final newline", HEADER "fe80::1 fe80::a 3\nfe80::1 fe80::b 12"},
	{"capitals", "SGID DGid SL\nFE80::1 FE80::A 3\nfe80::1 Fe80::B 0XC\n"},
	{"comments", "# a\n" ROWS(" ", " # b, \"c\n  # sgid dgid sl\n")},
	{"blank lines", "\n\n" ROWS(",", "\n \t\n,,\n")},
	{"a title", "GIDs and SLs, rack 4\n2026-01-02 10:00\n\n" HEADER BODY},
	{"a spreadsheet's title", "sep=;\nPaths;;\n" ROWS(";", "\r\n")},
	{"hex", HEADER "fe80::1 fe80::a 0x3\nfe80::1 fe80::b 0x0c\n"},
	{"a data frame's numbers",
	 HEADER "fe80::1 fe80::a 3.0\nfe80::1 fe80::b 12.0\n"},
	{"leading zeros", HEADER "fe80::1 fe80::a 03\nfe80::1 fe80::b 012\n"},
	{"long GIDs",
	 HEADER "fe80:0000:0000:0000:0000:0000:0000:0001 fe80::a 3\n"
		"0xfe800000000000000000000000000001 "
		"fe80000000000000000000000000000b 12\n"},
	{"quotes and other columns",
	 "\"note\",\"sl\",\"dgid\",\"sgid\"\n"
	 "\"a, \"\"b\"\" #1\",\"3\",\"fe80::a\",\"fe80::1\"\n"
	 ",12,fe80::b,fe80::1\n"},
	{"Markdown", "| sgid | dgid | sl |\n|---|---|--:|\n"
		     "| fe80::1 | fe80::a | 3 |\n| fe80::1 | fe80::b | 12 |\n"},
	{"a row typed into a CSV", "sgid,dgid,sl\n" BODY},
	{"error values in other columns",
	 "host,sgid,dgid,rack,sl\n#N/A,fe80::1,fe80::a,7,3\n"
	 "b,fe80::1,fe80::b,#DIV/0!,12\n"},
	{"quoted and translated error values",
	 "host;sgid;dgid;sl\n\"#NAME?\";fe80::1;fe80::a;3\n"
	 "#\u00a1REF!;fe80::1;fe80::b;12\n#NV;#NV;#NV;#NV\n"},
	{"error values in an optional last column",
	 "host,sgid,dgid,sl,mtu\n#N/A,fe80::1,fe80::a,3,#N/A\n"
	 "b,fe80::1,fe80::b,12,#N/A\n"},
	{"error values between spaces",
	 "host sgid dgid sl\n#REF! fe80::1 fe80::a 3 #CHECK!\n"
	 "  #N/A fe80::1 fe80::b 12\n"},
	{"comments that are like error values",
	 HEADER "#N/A means 0\n#OLD! fe80::1 fe80::a 4\n#N/A \"or so\n"
		"fe80::1 fe80::a 3 #N/A\nfe80::1 fe80::b 12 #WHY?\n"},
	{"rows that are commented out",
	 "host,sgid,dgid,sl\n#a,fe80::1,fe80::a,4\n#R1/N2,fe80::1,fe80::c,4\n"
	 "a,fe80::1,fe80::a,3\nb,fe80::1,fe80::b,12\n"},
	{"notes of several lines",
	 "sgid,dgid,sl,note\r\nfe80::1,fe80::a,3,\"moved to the rack\n7\"\r\n"
	 "fe80::1,fe80::b,12,\"\n\n# \"\"a\"\"\nsgid,dgid,sl\n\"\r\n"},
	{"notes of two lines before the path",
	 "host,note,sgid,dgid,sl\na,\"b\nc\",fe80::1,fe80::a,3\n"
	 "#N/A,\"b,\nc\",fe80::1,fe80::b,12"},
	{"a column's name of two lines",
	 "sgid,dgid,sl,\"last\nseen\",by\nfe80::1,fe80::a,3,,\n"
	 "fe80::1,fe80::b,12,,\n"},
	{"quotes that open no cell",
	 "\"Paths\nsgid,dgid,sl,note\n\"# a\nfe80::1,fe80::a,3,19\" rack\n"
	 "fe80::1,fe80::b,12,b # ,\"c\n"},
	{"a note that is like saquery's caption",
	 "note,sgid,dgid,sl\nPath record for a -> b,fe80::1,fe80::a,3\n"
	 ",fe80::1,fe80::b,12\n"},
	{"joined outputs of saquery", CAPTIONED("a", "3") CAPTIONED("b", "c")},
	{"saquery's output after a table", HEADER
	 "fe80::1 fe80::a 3\nPath record for 1 -> 9\n" CAPTIONED("b", "c")},
	{"joined files", HEADER "fe80::1 fe80::a 3\n\xef\xbb\xbfsl,sgid,dgid\n"
				"12,fe80::1,fe80::b\n"},
};

static void a_table_reads_the_same_however_it_was_saved(void **state)
{
	for (size_t i = 0; i < COUNT(forms); i++) {
		const char *text = forms[i].text;

		if (load(file_with(text, strlen(text))))
			FAIL("%s: %s", forms[i].name, why.text);
		if (!has_the_two_rows())
			FAIL("%s: misread", forms[i].name);
	}
}

/* Returns a file that holds the first @size bytes of @text. */
static const char *file_with_utf16(const char16_t *text, size_t size,
				   bool big_endian)
{
	uint16_t *units = scratch(size + 1);

	for (size_t i = 0; 2 * i < size; i++)
		units[i] = big_endian ? htobe16(text[i]) : htole16(text[i]);
	return file_with((const char *) units, size);
}

/* The file lacks the last @cut bytes of the literal @text. */
#define UTF16_FILE(text, cut, big_endian)                                      \
	file_with_utf16(u"\ufeff" text, sizeof(u"" text) - (cut), big_endian)

static void expect_the_two_rows(const char *file)
{
	accept_file(file);
	REQUIRE(has_the_two_rows());
}

static void utf16_is_read_in_either_byte_order(void **state)
{
	for (int big = 0; big < 2; big++) {
		expect_the_two_rows(UTF16_FILE(ROWS("\t", "\r\n"), 0, big));
		expect_the_two_rows(UTF16_FILE(ROWS("\u00a0", "\n"), 0, big));
		expect_the_two_rows(
			UTF16_FILE(HEADER "\ufeff" HEADER BODY, 0, big));
	}
}

static void broken_utf16_is_harmless_only_in_a_comment(void **state)
{
	expect_the_two_rows(
		UTF16_FILE("# \xd800\n# \xdc00\n" HEADER BODY, 0, false));
	expect_the_two_rows(UTF16_FILE(HEADER BODY "# cut", 1, false));

	RETURNS(load(UTF16_FILE(HEADER "* * 12", 1, false)), -FI_EINVAL);
	CONTAINS(why.text, ":2: sl \"1?\" is not valid");
	RETURNS(load(UTF16_FILE(HEADER "* * \xd800\n", 0, false)), -FI_EINVAL);
	CONTAINS(why.text, ":2: sl \"?\" is not valid");
}

/* The comment's length moves a surrogate pair across the end of a block. */
static void a_utf16_character_may_span_two_blocks(void **state)
{
	static const char16_t rest[] = u"\n" HEADER "* * \U0001f600";
	char16_t text[SL_INPUT_BLOCK] = u"\ufeff#";

	for (size_t len = SL_INPUT_BLOCK / 2 - COUNT(rest);
	     len < SL_INPUT_BLOCK / 2; len++) {
		for (size_t i = 2; i < len; i++)
			text[i] = u'x';
		memcpy(text + len, rest, sizeof(rest));
		RETURNS(load(file_with_utf16(text, 2 * len + sizeof(rest) - 2,
					     false)),
			-FI_EINVAL);
		CONTAINS(why.text, ":3: sl \"\U0001f600\" is not valid");
	}
}

static void a_utf16_line_may_hold_4096_characters_of_any_script(void **state)
{
	static const char16_t rest[] = u"\n" HEADER BODY;
	char16_t text[1 + SL_LINE_MAX + COUNT(rest)] = u"\ufeff#";

	for (size_t i = 2; i <= SL_LINE_MAX; i++)
		text[i] = u'\u8def';
	memcpy(text + 1 + SL_LINE_MAX, rest, sizeof(rest));
	expect_the_two_rows(file_with_utf16(text, sizeof(text) - 2, false));
}

static void a_file_of_release_0_1_still_opens(void **state)
{
	const struct ibv_path_record full = {
		.service_id = htobe64(0x1061234),
		.sgid = gid(1),
		.dgid = gid(2),
		.slid = htobe16(39),
		.dlid = htobe16(50),
		.flowlabel_hoplimit = htobe32(0x12345 << 8 | 2),
		.tclass = 32,
		.pkey = htobe16(0x8005),
		.qosclass_sl = htobe16(9 << 4 | 3),
		.mtu = 0x80 | IBV_MTU_2048,
		.rate = 0x80 | IBV_RATE_100_GBPS,
		.packetlifetime = 0x80 | 18,
	};
	struct sl_path_query roce = {
		.sgid.raw = {[10] = 0xff, 0xff, 192, 0, 2, 1},
		.dgid.raw = {[10] = 0xff, 0xff, 192, 0, 2, 2},
	};

	accept_file(sample("release-0.1.tsv"));
	RETURNS(table.count, 4);
	assert_memory_equal(&table.rows[0].record, &full, sizeof(full));
	RETURNS(table_sl(&(struct sl_path_query){.sgid = gid(2),
						 .dgid = gid(1)}),
		5);
	RETURNS(table_sl(&roce), 4);
	RETURNS(sl_table_find(&table, &roce)->record.tclass, 104);
	RETURNS(table_sl(QUERY(7)), 0);
}

static void saquerys_output_is_read_as_printed(void **state)
{
	const struct ibv_path_record *record;

	accept_file(sample("saquery.txt"));
	RETURNS(table.count, 2);
	record = &table.rows[0].record;
	RETURNS(be64toh(record->sgid.global.interface_id), 0x2c90300000021);
	RETURNS(be64toh(record->dgid.global.interface_id), 0x2c90300000241);
	RETURNS(be16toh(record->qosclass_sl), 3);
	RETURNS(be16toh(record->pkey), 0xffff);
	RETURNS(record->mtu, 0x84);
	RETURNS(record->rate, 0x83);
	RETURNS(record->packetlifetime, 0x92);
	RETURNS(be16toh(table.rows[1].record.qosclass_sl), 0);
}

static const struct refusal {
	const char *text, *message;
} refusals[] = {
	{"", ": found neither a header"},
	{HEADER, ": there are no rows"},
	{"Title\n" BODY, ":2: a row comes before any header"},
	{"sgid dgid level\n" BODY, ":1: the header has no sl column"},
	{"dgid,sl\nfe80::2,3\n", ":1: the header has no sgid column"},
	{"sgid dgid sl SL\n", ":1: the header names sl twice"},
	{HEADER "\n* *\n", ":3: the header has 3 columns, but this row has 2"},
	{"sgid dgid sl\r\n* * 1 2\r\n",
	 ":2: the header has 3 columns, but this row has 4"},
	{"sgid,dgid,sl\n\"*,*,1\n", ":2: the row has a stray quote"},
	{"sgid,dgid,sl,note\n*,::1,1,\"\n*,::2,2,\"\n",
	 ":2: the row has a stray quote, which would hide the row on line 3"},
	{"note,sgid,dgid,sl\n\",*,::1,1\n\",*,::2,2\n",
	 ":2: the row has a stray quote"},
	{"sgid,dgid,sl,\"note\n*,::1,1,\"\n*,*,0,\n",
	 ":1: the row has a stray quote"},
	{"sgid,dgid,sl,note\n*,::1,1,\"a\nb\"\n*,*,16,\"c\nd\"\n",
	 ":4: sl \"16\""},
	{"sgid,dgid,sl\n*,*,\"1\n2\"\n", ":2: sl \"1 2\" is not valid"},
	{"sgid,dgid,sl\n#N/A,::2,3\n*,*,0\n", ":2: sgid \"#N/A\" is not valid"},
	{"sgid,dgid,sl\n#REF!,#REF!,3\n*,*,0\n",
	 ":2: sgid \"#REF!\" is not valid"},
	{"sl,sgid,dgid\n#NUM!,::1,::2\n0,*,*\n",
	 ":2: sl \"#NUM!\" is not valid"},
	{"sgid,dgid,sl\n*,*,\n", ":2: sl is missing"},
	{HEADER "* * 16\n",
	 ":2: sl \"16\" is not valid: it must be a number from 0 to 15"},
	{HEADER "* * -1\n", ":2: sl \"-1\" is not valid"},
	{HEADER "* * 1.5\n", ":2: sl \"1.5\" is not valid"},
	{HEADER "* * 1.000\n", ":2: sl \"1.000\" is not valid"},
	{HEADER "* * 0x\n", ":2: sl \"0x\" is not valid"},
	{HEADER "* * 18446744073709551617\n", ":2: sl \"1844"},
	{HEADER "* node7 1\n", ":2: dgid \"node7\" is not valid"},
	{HEADER ":: * 1\n", ":2: sgid \"::\" is not valid"},
	{"sgid dgid sl dlid\n* ::2 1 0xc000\n",
	 ":2: dlid \"0xc000\" is not valid"},
	{"sgid dgid sl dlid\n* * 1 7\n",
	 ":2: one dlid cannot hold for every destination"},
	{"sgid dgid sl pkey\n* * 1 0x8000\n",
	 ":2: pkey \"0x8000\" is not valid"},
	{"sgid dgid sl mtu\n* * 1 1500\n",
	 ":2: mtu \"1500\" is not valid: it must be 256, "},
	{"sgid dgid sl rate\n* * 1 100\n", "not Gb/s"},
	{HEADER BODY "FE80::1 fe80::0a 4\n",
	 ":4: conflicts with line 2: the same path has sl 3 there and 4 here"},
	{"sgid dgid sl pkey\n* * 1 0x0005\n* * 2 0x8005\n",
	 ":3: conflicts with line 2"},
	{DUMP "\t\tsl....0x1\n" DUMP, ":5: sl is missing"},
	{DUMP "sl....0x1\nsl....0x2\n",
	 ":5: the record of line 1 has sl twice"},
	{DUMP "sl....0x1\nQuery SA failed\n",
	 ":5: this is not a field of a PathRecord"},
	{HEADER "* * \x1b[2J\n", ":2: sl \"?[2J\""},
};

static void expect_refusal(const char *file, int error, const char *message)
{
	int ret = load(file);

	CONTAINS(ret ? why.text : "accepted", message);
	RETURNS(ret, error);
	REQUIRE(!strncmp(why.text, file, strlen(file)));
	RETURNS(table.count, 0);
}

static void a_refusal_names_file_line_and_cause(void **state)
{
	for (size_t i = 0; i < COUNT(refusals); i++) {
		const char *text = refusals[i].text;

		expect_refusal(file_with(text, strlen(text)), -FI_EINVAL,
			       refusals[i].message);
	}
}

static const char *file_with_open_quote(const char *rest, size_t size)
{
	static const char start[] = HEADER "* * \"";
	char *text = scratch(sizeof(start) + size);

	memcpy(text, start, sizeof(start));
	memcpy(text + strlen(start), rest, size);
	return file_with(text, strlen(start) + size);
}

static void what_is_not_a_text_file_is_refused(void **state)
{
	char line[SL_LINE_MAX + 1];

	memset(line, 'x', sizeof(line));
	expect_refusal(file_with(line, sizeof(line)), -FI_EINVAL,
		       ":1: the line is longer than 4096 bytes");
	memset(line, '\n', sizeof(line));
	expect_refusal(file_with_open_quote(line, sizeof(line)), -FI_EINVAL,
		       ":2: the line is longer than 4096 bytes");
	expect_refusal(file_with("PK\3\4\0", 5), -FI_EINVAL, "is not text");
	expect_refusal(sample("absent"), -FI_ENOENT, "No such file");
	expect_refusal(sample(""), -FI_EINVAL, "cannot be a directory");
	expect_refusal("/dev/zero", -FI_EINVAL, "cannot be a device");
}

/* Reading even its first byte would give another message. */
static void a_file_over_the_size_limit_is_refused_unread(void **state)
{
	const char *file = file_with("", 0);

	OK(truncate(file, SL_TABLE_MAX_BYTES + 1));
	expect_refusal(file, -FI_E2BIG, "may be at most 1024 MiB");
	OK(truncate(file, SL_TABLE_MAX_BYTES));
	expect_refusal(file, -FI_EINVAL, "is not text");
}

static void a_pipe_is_read(void **state)
{
	char name[32];
	int ends[2];

	OK(pipe(ends));
	REQUIRE(dprintf(ends[1], HEADER BODY) > 0);
	close(ends[1]);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", ends[0]);
	accept_file(name);
	close(ends[0]);
	REQUIRE(has_the_two_rows());
}

struct opener {
	struct sl_settings settings;
	struct sl_resolver *resolver;
	struct thread *thread;
};

static long opener_get_resolver(void *arg)
{
	struct opener *opener = arg;
	struct sl_reason reason;

	return sl_resolver_get(&opener->settings, &opener->resolver, &reason);
}

static struct opener *opener_start(const char *name, const char *value)
{
	struct opener *opener = scratch(sizeof(*opener));
	struct sl_override setting = {name, value};

	OK(sl_settings_read_with(&opener->settings, &setting, 1, &why));
	opener->thread = thread_start(opener_get_resolver, opener);
	return opener;
}

static bool pipe_is_empty(int fd)
{
	int unread;

	OK(ioctl(fd, FIONREAD, &unread));
	return !unread;
}

/* This ends the readers' wait, so that a failed test can join them. */
static int pipe_close_once(void *arg)
{
	int *fd = arg, ret = *fd < 0 ? 0 : close(*fd);

	*fd = -1;
	return ret;
}

static void a_slow_file_delays_only_the_resolver_that_reads_it(void **state)
{
	struct opener *first, *second, *other;
	int *ends = scratch(2 * sizeof(*ends));
	char name[32];

	OK(pipe(ends));
	snprintf(name, sizeof(name), "/proc/self/fd/%d", ends[0]);
	REQUIRE(dprintf(ends[1], HEADER BODY) > 0);
	first = opener_start("path_file", name);
	WAIT_UNTIL(pipe_is_empty(ends[0]));
	second = opener_start("path_file", name);
	other = opener_start("path_source", "umad");
	defer(pipe_close_once, &ends[1]);
	OK(thread_result(other->thread));

	OK(pipe_close_once(&ends[1]));
	OK(thread_result(first->thread));
	OK(thread_result(second->thread));
	REQUIRE(first->resolver == second->resolver);

	sl_resolver_put(first->resolver);
	sl_resolver_put(second->resolver);
	sl_resolver_put(other->resolver);
	close(ends[0]);
}

static void a_repeated_row_is_no_conflict(void **state)
{
	accept_text(HEADER BODY BODY);
	RETURNS(table_sl(QUERY(0xb)), 12);
}

static void a_named_end_beats_a_wildcard(void **state)
{
	accept_text(HEADER "* * 1\nfe80::1 * 2\n* fe80::2 3\n* fe80::3 4\n"
			   "fe80::1 fe80::3 5\n");
	RETURNS(table_sl(&(struct sl_path_query){.sgid = gid(9),
						 .dgid = gid(8)}),
		1);
	RETURNS(table_sl(QUERY(8)), 2);
	RETURNS(table_sl(QUERY(2)), 3);
	RETURNS(table_sl(QUERY(3)), 5);
}

static void a_row_holds_in_one_direction(void **state)
{
	accept_text(HEADER "fe80::2 fe80::1 3\n");
	RETURNS(table_sl(QUERY(2)), -1);
}

static void a_row_for_a_partition_class_or_service_serves_only_it(void **state)
{
	accept_text("sgid dgid sl pkey qos_class service_id\n"
		    "* fe80::2 1 - - -\n* fe80::2 2 0x8005 - -\n"
		    "* fe80::2 3 - 7 -\n* fe80::2 4 - - 99\n"
		    "* fe80::3 5 0x8005 - -\n");
	RETURNS(table_sl(QUERY(2)), 1);
	RETURNS(table_sl(QUERY(2, .pkey = 6, .qos_class = 8, .service_id = 9)),
		1);
	RETURNS(table_sl(QUERY(2, .pkey = 5)), 2);
	RETURNS(table_sl(QUERY(2, .pkey = 5, .qos_class = 7)), 3);
	RETURNS(table_sl(QUERY(2, .qos_class = 7, .service_id = 99)), 4);
	RETURNS(table_sl(QUERY(3, .pkey = 0xffff)), -1);
}

static void among_rows_for_several_lids_the_querys_wins(void **state)
{
	accept_text("sgid dgid sl slid dlid\n"
		    "fe80::1 fe80::2 1 4 8\nfe80::1 fe80::2 2 5 9\n");
	RETURNS(table_sl(QUERY(2)), 1);
	RETURNS(table_sl(QUERY(2, .slid = 5, .dlid = 9)), 2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_table_reads_the_same_however_it_was_saved),
		TEST(a_refusal_names_file_line_and_cause),
		TEST(utf16_is_read_in_either_byte_order),
		TEST(broken_utf16_is_harmless_only_in_a_comment),
		TEST(a_utf16_character_may_span_two_blocks),
		TEST(a_utf16_line_may_hold_4096_characters_of_any_script),
		TEST(a_file_of_release_0_1_still_opens),
		TEST(saquerys_output_is_read_as_printed),
		TEST(what_is_not_a_text_file_is_refused),
		TEST(a_file_over_the_size_limit_is_refused_unread),
		TEST(a_pipe_is_read),
		TEST(a_slow_file_delays_only_the_resolver_that_reads_it),
		TEST(a_repeated_row_is_no_conflict),
		TEST(a_named_end_beats_a_wildcard),
		TEST(a_row_holds_in_one_direction),
		TEST(a_row_for_a_partition_class_or_service_serves_only_it),
		TEST(among_rows_for_several_lids_the_querys_wins),
	};

	return RUN_TESTS(tests, argc, argv);
}
