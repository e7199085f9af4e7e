/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The layout of RDM packets, which is rxm's, and the check of those that
 * arrive.
 */
#include <endian.h>

#include "rdm/atomic_op.h"
#include "support/test.h"

#define MAX_SIZE 1000000
#define MAX_PAYLOAD 1000
#define HEADER 64
#define BUFFERS 104
#define TARGETS 96

#define AT(type, field, offset, size)                                          \
	(assert_int_equal(offsetof(struct type, field), offset),               \
	 assert_int_equal(sizeof(((struct type *) NULL)->field), size))

#define SOUND(packet, payload) assert_null(check(packet, payload))
#define BAD(packet, payload, words) CONTAINS(reason(packet, payload), words)

/* Under ASan, reading past the copy is an error. */
static const char *check(const struct sl_packet *packet, long payload)
{
	size_t len = HEADER + payload;
	struct sl_packet *copy = malloc(len ? len : 1);
	const char *fault;
	bool is_eager;

	REQUIRE(copy);
	memcpy(copy, packet, len);
	fault = sl_packet_check(copy, len, MAX_SIZE, MAX_PAYLOAD);
	is_eager = sl_packet_is_eager(copy, len);
	free(copy);
	REQUIRE(is_eager == (!fault && packet->type == SL_PACKET_EAGER));
	return fault;
}

static const char *reason(const struct sl_packet *packet, long payload)
{
	const char *fault = check(packet, payload);

	return fault ? fault : "(it passed)";
}

static struct sl_packet *packet_of(enum sl_packet_type type, uint64_t size)
{
	struct sl_packet *packet = scratch(HEADER + 3 * MAX_PAYLOAD);

	packet->control_version = SL_WIRE_CONTROL_VERSION;
	packet->type = type;
	packet->size = size;
	return packet;
}

static void the_header_has_the_layout_of_rxm(void **state)
{
	struct sl_packet *packet = scratch(HEADER);

	AT(sl_packet, control_version, 0, 1);
	AT(sl_packet, type, 1, 1);
	AT(sl_packet, segment_size, 2, 2);
	AT(sl_packet, segment_number, 4, 4);
	AT(sl_packet, conn_index, 8, 8);
	AT(sl_packet, msg_id, 16, 8);
	AT(sl_packet, credits, 24, 8);
	AT(sl_packet, header_version, 32, 1);
	AT(sl_packet, op, 34, 1);
	AT(sl_packet, flags, 36, 4);
	AT(sl_packet, size, 40, 8);
	AT(sl_packet, data, 48, 8);
	AT(sl_packet, tag, 56, 8);
	AT(sl_packet, atomic.datatype, 56, 1);
	AT(sl_packet, atomic.op, 57, 1);
	AT(sl_packet, atomic.target_count, 58, 1);
	assert_int_equal(offsetof(struct sl_packet, payload), HEADER);
	packet->segment_place = SL_SEGMENT_LAST;
	assert_int_equal(((uint8_t *) packet)[24],
			 __BYTE_ORDER == __LITTLE_ENDIAN ? 0x03 : 0xc0);
}

static void the_payloads_have_the_layouts_of_rxm(void **state)
{
	AT(sl_wire_buffer, addr, 0, 8);
	AT(sl_wire_buffer, len, 8, 8);
	AT(sl_wire_buffer, key, 16, 8);
	AT(sl_wire_buffers, iov, 0, 96);
	AT(sl_wire_buffers, count, 96, 1);
	AT(sl_wire_atomic, targets, 0, TARGETS);
	assert_int_equal(offsetof(struct sl_wire_atomic, data), TARGETS);
	AT(sl_wire_atomic_reply, status, 0, 4);
	AT(sl_wire_atomic_reply, len, 4, 4);
	assert_int_equal(offsetof(struct sl_wire_atomic_reply, data), 8);
}

static void the_constants_are_those_of_rxm(void **state)
{
	static const int pairs[][2] = {
		{SL_WIRE_CONTROL_VERSION, 4}, {SL_WIRE_HEADER_VERSION, 2},
		{SL_PACKET_EAGER, 0},	      {SL_PACKET_SEGMENT, 1},
		{SL_PACKET_RNDV_REQUEST, 2},  {SL_PACKET_READ_DONE, 3},
		{SL_PACKET_ATOMIC, 4},	      {SL_PACKET_ATOMIC_REPLY, 5},
		{SL_PACKET_CREDIT, 6},	      {SL_PACKET_WRITE_BUFFERS, 7},
		{SL_PACKET_WRITE_DONE, 8},    {SL_WIRE_MSG, 0},
		{SL_WIRE_TAGGED, 1},	      {SL_WIRE_ATOMIC_WRITE, 6},
		{SL_WIRE_ATOMIC_FETCH, 7},    {SL_WIRE_ATOMIC_COMPARE, 8},
		{SL_SEGMENT_FIRST, 1},	      {SL_SEGMENT_MIDDLE, 2},
		{SL_SEGMENT_LAST, 3},
	};

	for (size_t i = 0; i < COUNT(pairs); i++)
		assert_int_equal(pairs[i][0], pairs[i][1]);
}

static void a_packet_needs_a_whole_header(void **state)
{
	for (int type = 0; type <= SL_PACKET_WRITE_DONE; type++) {
		for (long missing = 1; missing <= HEADER; missing++)
			BAD(packet_of(type, -missing), -missing, "shorter");
	}
}

static void an_unknown_version_or_type_is_refused(void **state)
{
	for (int byte = 0; byte <= UINT8_MAX; byte++) {
		struct sl_packet *packet = packet_of(SL_PACKET_EAGER, 0);

		packet->control_version = byte;
		if (byte != SL_WIRE_CONTROL_VERSION)
			BAD(packet, 0, "unknown version");
		if (byte > SL_PACKET_WRITE_DONE && byte != SL_PACKET_PAUSE)
			BAD(packet_of(byte, 0), 0, "unknown type");
	}
}

/* rxm reuses its buffers without clearing them. */
static void unused_fields_may_hold_anything(void **state)
{
	static const int types[] = {SL_PACKET_READ_DONE, SL_PACKET_WRITE_DONE,
				    SL_PACKET_CREDIT, SL_PACKET_EAGER};
	struct sl_packet *packet = scratch(HEADER);

	memset(packet, 0xff, HEADER);
	packet->control_version = SL_WIRE_CONTROL_VERSION;
	for (size_t i = 0; i < COUNT(types); i++) {
		packet->type = types[i];
		if (packet->type == SL_PACKET_EAGER)
			packet->size = packet->op = 0;
		SOUND(packet, 0);
	}
}

static void a_message_is_tagged_or_not_and_has_a_limit(void **state)
{
	for (int type = 0; type <= SL_PACKET_RNDV_REQUEST; type++) {
		struct sl_packet *packet = packet_of(type, MAX_SIZE + 1);

		BAD(packet, BUFFERS, "max_msg_size");
		packet->size = BUFFERS;
		packet->op = SL_WIRE_TAGGED + 1;
		BAD(packet, BUFFERS, "neither tagged");
	}
}

static void an_eager_message_fills_its_packet(void **state)
{
	struct sl_packet *packet = packet_of(SL_PACKET_EAGER, 10);

	SOUND(packet, 10);
	packet->op = SL_WIRE_TAGGED;
	SOUND(packet, 10);
	BAD(packet, 9, "not that of its packet");
	BAD(packet, 11, "not that of its packet");
}

static void a_segment_fits_its_packet_and_its_message(void **state)
{
	struct sl_packet *packet = packet_of(SL_PACKET_SEGMENT, MAX_SIZE);

	packet->segment_size = 10;
	BAD(packet, 10, "neither first");
	for (int place = SL_SEGMENT_FIRST; place <= SL_SEGMENT_LAST; place++) {
		packet->segment_place = place;
		SOUND(packet, 10);
	}
	BAD(packet, 9, "does not fit");
	BAD(packet, 11, "does not fit");
	packet->size = 10;
	SOUND(packet, 10);
	packet->size = 9;
	BAD(packet, 10, "does not fit");
}

static void a_list_of_buffers_is_whole_and_adds_up(void **state)
{
	struct sl_packet *packet = packet_of((uintptr_t) *state, 0);
	struct sl_wire_buffers *buffers = (void *) packet->payload;

	buffers->count = SL_WIRE_IOV_MAX;
	SOUND(packet, BUFFERS);
	for (long payload = 0; payload < BUFFERS; payload++)
		BAD(packet, payload, "cut short");
	buffers->iov[0].len = UINT64_MAX;
	SOUND(packet, BUFFERS);
	buffers->iov[3].len = 1;
	BAD(packet, BUFFERS, "overflow");
	buffers->count = 3;
	SOUND(packet, BUFFERS);
	buffers->count = SL_WIRE_IOV_MAX + 1;
	BAD(packet, BUFFERS, "too many");
}

static void a_large_message_is_within_its_buffers(void **state)
{
	struct sl_packet *packet = packet_of(SL_PACKET_RNDV_REQUEST, 30);
	struct sl_wire_buffers *buffers = (void *) packet->payload;

	*buffers = (struct sl_wire_buffers){
		{{.len = 10}, {.len = 20}, {.len = 40}}, 2};
	SOUND(packet, BUFFERS);
	packet->size = 31;
	BAD(packet, BUFFERS, "sender's buffers");
}

/* It has two targets, with @count four-byte elements in all. */
static struct sl_packet *atomic_of(enum sl_wire_op kind, enum fi_op op,
				   uint64_t count)
{
	struct sl_packet *packet = packet_of(SL_PACKET_ATOMIC, 0);
	struct sl_wire_atomic *atomic = (void *) packet->payload;

	packet->op = kind;
	packet->atomic.datatype = FI_UINT32;
	packet->atomic.op = op;
	packet->atomic.target_count = 2;
	atomic->targets[0].len = 1;
	atomic->targets[1].len = count - 1;
	atomic->targets[2].len = UINT64_MAX;
	return packet;
}

static void an_atomic_has_operands_for_its_targets(void **state)
{
	static const int cases[][3] = {
		{SL_WIRE_ATOMIC_WRITE, FI_SUM, 12},
		{SL_WIRE_ATOMIC_FETCH, FI_SUM, 12},
		{SL_WIRE_ATOMIC_FETCH, FI_ATOMIC_READ, 0},
		{SL_WIRE_ATOMIC_COMPARE, FI_CSWAP, 24},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct sl_packet *packet =
			atomic_of(cases[i][0], cases[i][1], 3);

		for (long len = -TARGETS; len < 30; len++) {
			if (len == cases[i][2])
				SOUND(packet, TARGETS + len);
			else
				BAD(packet, TARGETS + len,
				    len < 0 ? "cut short" : "operands");
		}
	}
}

static void an_atomic_has_a_known_operation_and_few_targets(void **state)
{
	struct sl_packet *packet = atomic_of(SL_WIRE_ATOMIC_WRITE, FI_SUM, 1);

	BAD(atomic_of(SL_WIRE_MSG, FI_SUM, 1), TARGETS + 4, "unknown");
	BAD(atomic_of(SL_WIRE_ATOMIC_WRITE, UINT8_MAX, 1), TARGETS + 4,
	    "unknown");
	packet->atomic.datatype = UINT8_MAX;
	BAD(packet, TARGETS + 4, "unknown");
	packet->atomic.target_count = SL_WIRE_IOV_MAX + 1;
	BAD(packet, TARGETS + 4, "or too many");
}

/* A read has no operands, so only the reply limits it. */
static void the_results_of_an_atomic_fit_a_reply(void **state)
{
	const uint64_t most = (MAX_PAYLOAD - 8) / 4, wraps = 1ULL << 62;

	SOUND(atomic_of(SL_WIRE_ATOMIC_FETCH, FI_ATOMIC_READ, most), TARGETS);
	BAD(atomic_of(SL_WIRE_ATOMIC_FETCH, FI_ATOMIC_READ, most + 1), TARGETS,
	    "too many elements");
	BAD(atomic_of(SL_WIRE_ATOMIC_FETCH, FI_ATOMIC_READ, wraps + 1), TARGETS,
	    "too many elements");
}

static void a_reply_holds_the_results_that_it_announces(void **state)
{
	struct sl_packet *packet = packet_of(SL_PACKET_ATOMIC_REPLY, 0);

	memcpy(packet->payload + 4, "\0\0\1\2", 4);
	SOUND(packet, 8 + 0x102);
	for (long payload = 0; payload < 8 + 0x102; payload++)
		BAD(packet, payload, "cut short");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_header_has_the_layout_of_rxm),
		TEST(the_payloads_have_the_layouts_of_rxm),
		TEST(the_constants_are_those_of_rxm),
		TEST(a_packet_needs_a_whole_header),
		TEST(an_unknown_version_or_type_is_refused),
		TEST(unused_fields_may_hold_anything),
		TEST(a_message_is_tagged_or_not_and_has_a_limit),
		TEST(an_eager_message_fills_its_packet),
		TEST(a_segment_fits_its_packet_and_its_message),
		TEST_WITH(a_list_of_buffers_is_whole_and_adds_up,
			  "the sender's", SL_PACKET_RNDV_REQUEST),
		TEST_WITH(a_list_of_buffers_is_whole_and_adds_up,
			  "the receiver's", SL_PACKET_WRITE_BUFFERS),
		TEST(a_large_message_is_within_its_buffers),
		TEST(an_atomic_has_operands_for_its_targets),
		TEST(an_atomic_has_a_known_operation_and_few_targets),
		TEST(the_results_of_an_atomic_fit_a_reply),
		TEST(a_reply_holds_the_results_that_it_announces),
	};

	return RUN_TESTS(tests, argc, argv);
}
