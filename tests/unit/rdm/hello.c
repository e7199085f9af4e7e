/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The connection data of RDM endpoints, byte for byte as rxm has them. */
#include <endian.h>

#include "rdm/wire.h"
#include "support/test.h"

static const struct sl_hello hello = {.process = 0x44434241,
				      .conn_index = 0x34333231,
				      .window = 0x24232221,
				      .uses_credits = true,
				      .port = 0x0605,
				      .eager_size = 0x14131211};

/* Each starts with verbs' length byte. */
static const char request[] = "\x18"
			      "\x01\x02\x04\x03"
			      "\x05\x06\x01\x00"
			      "\x11\x12\x13\x14"
			      "\x21\x22\x23\x24"
			      "\x31\x32\x33\x34\x41\x42\x43\x44";
static const char reply[] = "\x10"
			    "\x31\x32\x33\x34\x41\x42\x43\x44"
			    "\x21\x22\x23\x24"
			    "\x01\x00\x00\x00";

#define REQUEST_LEN (sizeof(request) - 1)
#define REPLY_LEN (sizeof(reply) - 1)
#define REQUEST_CREDITS 7
#define REPLY_CREDITS 13
#define PADDED_LEN 56

static void needs_little_endian(void)
{
	if (__BYTE_ORDER != __LITTLE_ENDIAN)
		test_skip("the samples are little-endian");
}

/* The CM pads the data. */
static uint8_t *padded(const char *sample, size_t len)
{
	needs_little_endian();
	return memcpy(memset(scratch(PADDED_LEN), 0xff, PADDED_LEN), sample,
		      len);
}

static void expect_bytes(struct sl_cm_data data, const char *bytes, size_t len)
{
	assert_int_equal(data.len, len);
	assert_memory_equal(data.bytes, bytes, len);
}

static void expect_hello(const struct sl_hello *got)
{
	assert_int_equal(got->process, hello.process);
	assert_int_equal(got->conn_index, hello.conn_index);
	assert_int_equal(got->window, hello.window);
	assert_true(got->uses_credits);
}

static void the_data_are_written_as_rxm_reads_them(void **state)
{
	needs_little_endian();
	expect_bytes(sl_wire_request(&hello), request, REQUEST_LEN);
	expect_bytes(sl_wire_reply(&hello), reply, REPLY_LEN);
	expect_bytes(sl_wire_reject(SL_REJECT_REFUSED), "\2\1\1", 3);
	expect_bytes(sl_wire_reject(SL_REJECT_CROSSED), "\2\1\2", 3);
}

static void the_data_are_read_as_rxm_writes_them(void **state)
{
	struct sl_hello got;

	assert_null(sl_wire_parse_request(padded(request, REQUEST_LEN),
					  PADDED_LEN, &got));
	expect_hello(&got);
	assert_int_equal(got.port, hello.port);
	assert_int_equal(got.eager_size, hello.eager_size);
	got = (struct sl_hello){0};
	assert_null(sl_wire_parse_reply(padded(reply, REPLY_LEN), PADDED_LEN,
					&got));
	expect_hello(&got);
	assert_int_equal(sl_wire_parse_reject("\2\1\2", 3), SL_REJECT_CROSSED);
}

static void credits_are_used_unless_an_end_says_no(void **state)
{
	uint8_t *asked = padded(request, REQUEST_LEN);
	uint8_t *answered = padded(reply, REPLY_LEN);
	struct sl_hello got = {0};

	assert_int_equal(sl_wire_request(&got).bytes[REQUEST_CREDITS], 2);
	assert_int_equal(sl_wire_reply(&got).bytes[REPLY_CREDITS], 2);
	for (int answer = 0; answer <= 2; answer++) {
		asked[REQUEST_CREDITS] = answered[REPLY_CREDITS] = answer;
		assert_null(sl_wire_parse_request(asked, PADDED_LEN, &got));
		assert_int_equal(got.uses_credits, answer != 2);
		assert_null(sl_wire_parse_reply(answered, PADDED_LEN, &got));
		assert_int_equal(got.uses_credits, answer != 2);
	}
}

static void a_request_of_another_kind_gets_a_reason(void **state)
{
	static const struct {
		int byte;
		const char *words;
	} cases[] = {{1, "version"},
		     {2, "byte order"},
		     {3, "version"},
		     {4, "version"},
		     {8, "second connection"}};
	struct sl_hello got;

	for (size_t i = 0; i < COUNT(cases); i++) {
		uint8_t *data = padded(request, REQUEST_LEN);
		const char *fault;

		data[cases[i].byte] ^= 3;
		fault = sl_wire_parse_request(data, PADDED_LEN, &got);
		REQUIRE(fault);
		CONTAINS(fault, cases[i].words);
	}
}

static void short_data_are_refused(void **state)
{
	struct sl_hello got;

	needs_little_endian();
	for (size_t len = 0; len < REQUEST_LEN; len++)
		assert_non_null(sl_wire_parse_request(request, len, &got));
	for (size_t len = 0; len < REPLY_LEN; len++)
		assert_non_null(sl_wire_parse_reply(reply, len, &got));
	for (size_t len = 0; len < 3; len++)
		assert_int_equal(sl_wire_parse_reject("\2\1\2", len), 0);
}

static void the_first_byte_tells_data_from_padding(void **state)
{
	uint8_t *asked = padded(request, REQUEST_LEN);
	uint8_t *answered = padded(reply, REPLY_LEN);
	struct sl_hello got;

	asked[0]--;
	answered[0]--;
	assert_non_null(sl_wire_parse_request(asked, PADDED_LEN, &got));
	assert_non_null(sl_wire_parse_reply(answered, PADDED_LEN, &got));
	assert_int_equal(sl_wire_parse_reject("\1\1\2", 3), 0);
	/* A later version may add to them. */
	asked[0] = answered[0] = PADDED_LEN - 1;
	assert_null(sl_wire_parse_request(asked, PADDED_LEN, &got));
	assert_null(sl_wire_parse_reply(answered, PADDED_LEN, &got));
}

static void a_rejection_of_another_version_gives_no_reason(void **state)
{
	assert_int_equal(sl_wire_parse_reject("\2\2\2", 3), 0);
}

static const struct sl_hello_replay replay = {
	0x5857565554535251, 0x6867666564636261, 0x74737271, 0x84838281};

static const char extension[] = "osl\x01"
				"\x01\x00"
				"\x51\x52\x53\x54\x55\x56\x57\x58"
				"\x61\x62\x63\x64\x65\x66\x67\x68"
				"\x71\x72\x73\x74"
				"\x81\x82\x83\x84";

#define EXTENSION_LEN (sizeof(extension) - 1)

static uint8_t *extended(const char *sample, size_t len)
{
	uint8_t *data = padded(sample, len);

	memcpy(data + len, extension, EXTENSION_LEN);
	return data;
}

static void what_replay_needs_follows_rxms_data(void **state)
{
	const uint8_t *asked = extended(request, REQUEST_LEN);
	const uint8_t *answered = extended(reply, REPLY_LEN);
	struct sl_hello own = hello, got;

	own.replay = replay;
	expect_bytes(sl_wire_request(&own), (const char *) asked,
		     REQUEST_LEN + EXTENSION_LEN);
	expect_bytes(sl_wire_reply(&own), (const char *) answered,
		     REPLY_LEN + EXTENSION_LEN);
	assert_null(sl_wire_parse_request(asked, PADDED_LEN, &got));
	assert_memory_equal(&got.replay, &replay, sizeof(replay));
	assert_null(sl_wire_parse_reply(answered, PADDED_LEN, &got));
	assert_memory_equal(&got.replay, &replay, sizeof(replay));
}

static void other_bytes_there_mean_a_peer_without_replay(void **state)
{
	struct sl_hello got;

	/* These bytes are the magic number, the version and the features. */
	for (size_t i = 0; i < 5; i++) {
		uint8_t *data = extended(request, REQUEST_LEN);

		data[REQUEST_LEN + i] ^= 1;
		assert_null(sl_wire_parse_request(data, PADDED_LEN, &got));
		assert_int_equal(got.replay.id, 0);
	}
	assert_null(sl_wire_parse_request(extended(request, REQUEST_LEN),
					  REQUEST_LEN + EXTENSION_LEN - 1,
					  &got));
	assert_int_equal(got.replay.id, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_data_are_written_as_rxm_reads_them),
		TEST(the_data_are_read_as_rxm_writes_them),
		TEST(credits_are_used_unless_an_end_says_no),
		TEST(a_request_of_another_kind_gets_a_reason),
		TEST(short_data_are_refused),
		TEST(the_first_byte_tells_data_from_padding),
		TEST(a_rejection_of_another_version_gives_no_reason),
		TEST(what_replay_needs_follows_rxms_data),
		TEST(other_bytes_there_mean_a_peer_without_replay),
	};

	return RUN_TESTS(tests, argc, argv);
}
