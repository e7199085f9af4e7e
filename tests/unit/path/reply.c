/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests the SA's packets. Offsets are written out as they are on the wire. */
#include "common.h"
#include "path/source/mad.h"

#define RECORD 56

static struct sl_path_query query;
static struct sl_reply reply;
static union {
	struct umad_sa_packet mad;
	uint8_t bytes[256];
} packet;

static void answer(void)
{
	query = *QUERY(2, .pkey = 0x8005, .qos_class = 7, .service_id = 99);
	sl_mad_build(&packet.mad, &query, 0x12345678);
	mad_answer(&packet.mad, 3);
}

static enum sl_reply_kind parse(size_t len)
{
	return sl_mad_parse(&packet, len, &query, &reply);
}

static uint64_t mask_for(const struct sl_path_query *asked)
{
	sl_mad_build(&packet.mad, asked, 0x12345678);
	return be64toh(packet.mad.comp_mask);
}

static void a_query_names_only_what_is_known(void **state)
{
	static const uint8_t header[] = {
		1, 3, 2, 1, [12] = 0x12, 0x34, 0x56, 0x78, 0x00, 0x35,
	};

	RETURNS(mask_for(QUERY(2)), 0x180c);
	assert_memory_equal(packet.bytes, header, sizeof(header));
	RETURNS(mask_for(QUERY(2, .slid = 4, .dlid = 8)), 0x1830);
	RETURNS(mask_for(QUERY(2, .pkey = 5, .qos_class = 7, .service_id = 9)),
		0x780f);
	RETURNS(packet.bytes[RECORD + 7], 9);
	RETURNS(packet.bytes[RECORD + 51], 5);
	RETURNS(packet.bytes[RECORD + 53], 7 << 4);
}

static void a_good_reply_gives_its_record(void **state)
{
	uint32_t tid;

	answer();
	REQUIRE(sl_mad_identify(&packet, sizeof(packet), &tid));
	RETURNS(tid, 0x12345678);
	RETURNS(parse(sizeof(packet)), SL_REPLY_PATH);
	assert_memory_equal(&reply.record, packet.mad.data,
			    sizeof(reply.record));
}

static void an_sa_without_qos_or_full_membership_is_believed(void **state)
{
	answer();
	record_of(&packet.mad)->service_id = 0;
	record_of(&packet.mad)->qosclass_sl = htobe16(3);
	record_of(&packet.mad)->pkey = htobe16(5);
	RETURNS(parse(sizeof(packet)), SL_REPLY_PATH);
	RETURNS(be64toh(reply.record.service_id), 99);
	RETURNS(be16toh(reply.record.qosclass_sl), 7 << 4 | 3);
}

static void other_packets_are_not_taken_for_replies(void **state)
{
	/* These bytes hold the two versions, class, method and attribute. */
	static const int offsets[] = {0, 1, 2, 3, 16, 17};
	uint32_t tid;

	for (size_t i = 0; i < COUNT(offsets); i++) {
		answer();
		packet.bytes[offsets[i]] ^= 0x80;
		REQUIRE(!sl_mad_identify(&packet, sizeof(packet), &tid));
	}
	answer();
	REQUIRE(!sl_mad_identify(&packet, sizeof(struct umad_hdr) - 1, &tid));
}

static void every_field_of_a_record_is_checked(void **state)
{
	static const struct {
		uint8_t offset, value;
		const char *cause;
	} faults[] = {
		{7, 98, "another service ID"},
		{23, 3, "other GIDs"},
		{39, 3, "other GIDs"},
		{40, 0xc0, "other LIDs"},
		{41, 0, "other LIDs"},
		{42, 0xff, "other LIDs"},
		{43, 0, "other LIDs"},
		{44, 0x80, "raw traffic"},
		{49, 1, "not a reversible path"},
		{51, 6, "another partition"},
		{53, 0x63, "another QoS class"},
		{54, 0x80, "no valid MTU"},
		{54, 0x88, "no valid MTU"},
		{55, 0x81, "no valid rate"},
		{55, 0xbf, "no valid rate"},
	};

	for (size_t i = 0; i < COUNT(faults); i++) {
		answer();
		packet.bytes[RECORD + faults[i].offset] = faults[i].value;
		parse(sizeof(packet));
		CONTAINS(reply.cause, faults[i].cause);
		RETURNS(parse(sizeof(packet)), SL_REPLY_RETRY);
	}
}

static void a_record_for_other_lids_than_were_asked_is_not_used(void **state)
{
	answer();
	query.dlid = 9;
	RETURNS(parse(sizeof(packet)), SL_REPLY_RETRY);
	CONTAINS(reply.cause, "other LIDs");
}

static void a_short_reply_is_asked_for_again(void **state)
{
	answer();
	RETURNS(parse(RECORD + 63), SL_REPLY_RETRY);
	CONTAINS(reply.cause, "cut short");
	RETURNS(parse(RECORD + 64), SL_REPLY_PATH);
}

static void each_status_has_its_kind_and_cause(void **state)
{
	static const struct {
		uint16_t status;
		enum sl_reply_kind kind;
		int error;
		const char *cause;
	} statuses[] = {
		{0x0001, SL_REPLY_RETRY, -FI_ETIMEDOUT, "busy"},
		{0x0100, SL_REPLY_RETRY, -FI_ETIMEDOUT, "busy"},
		{0x0002, SL_REPLY_REFUSED, -FI_EOPNOTSUPP, "redirects"},
		{0x000c, SL_REPLY_NO_SA, -FI_ETIMEDOUT, "not running"},
		{0x001c, SL_REPLY_REFUSED, -FI_EIO, "invalid"},
		{0x0200, SL_REPLY_REFUSED, -FI_EIO, "invalid"},
		{0x0300, SL_REPLY_REFUSED, -FI_EHOSTUNREACH, "no such path"},
		{0x0500, SL_REPLY_REFUSED, -FI_EHOSTUNREACH, "no such GID"},
		{0x0700, SL_REPLY_REFUSED, -FI_EACCES, "denies"},
	};

	for (size_t i = 0; i < COUNT(statuses); i++) {
		answer();
		mad_refuse(&packet.mad, statuses[i].status);
		RETURNS(parse(sizeof(packet)), statuses[i].kind);
		RETURNS(reply.error, statuses[i].error);
		CONTAINS(reply.cause, statuses[i].cause);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_query_names_only_what_is_known),
		TEST(a_good_reply_gives_its_record),
		TEST(an_sa_without_qos_or_full_membership_is_believed),
		TEST(other_packets_are_not_taken_for_replies),
		TEST(every_field_of_a_record_is_checked),
		TEST(a_record_for_other_lids_than_were_asked_is_not_used),
		TEST(a_short_reply_is_asked_for_again),
		TEST(each_status_has_its_kind_and_cause),
	};

	return RUN_TESTS(tests, argc, argv);
}
