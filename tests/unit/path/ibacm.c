/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests the client of ibacm, with the test at the other end of its socket. */
#include <sys/socket.h>
#include <unistd.h>

#include "path/source/ibacm.h"

#include "common.h"

#define QUERY_SA (1U << 31)
#define NO_DELAY (1U << 30)
#define NO_DATA 3
#define TIMED_OUT 6

/* A struct acm_msg with one struct acm_ep_addr_data. */
struct message {
	uint8_t version, opcode, status, data[3];
	uint16_t length;
	uint64_t tid;
	uint32_t flags;
	uint16_t type, reserved;
	struct ibv_path_record path;
};

static struct sl_ibacm ibacm;
static struct sl_ibacm_query first, second;
static int server;

static int disconnect(void *unused)
{
	sl_ibacm_disconnect(&ibacm);
	return close(server);
}

/* Queues questions about hosts 2 and 3. */
static void ask_twice(void)
{
	int ends[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	ibacm = (struct sl_ibacm){.fd = ends[0]};
	server = ends[1];
	defer(disconnect, NULL);
	sl_ibacm_enqueue(&ibacm, &first, QUERY(2));
	sl_ibacm_enqueue(&ibacm, &second, QUERY(3));
}

/* Exactly one message must come. Returns a reply that repeats it. */
static struct message receive(int to, uint32_t flags)
{
	struct message messages[2];
	union ibv_gid dgid = gid(to);

	REQUIRE(!sl_ibacm_progress(&ibacm));
	RETURNS(read(server, messages, sizeof(messages)), sizeof(*messages));
	RETURNS(messages->flags, flags);
	assert_memory_equal(&messages->path.dgid, &dgid, sizeof(dgid));
	messages->opcode |= 0x80;
	return *messages;
}

static void reply(struct message message, uint8_t status, uint16_t dlid)
{
	message.status = status;
	message.path.dlid = dlid;
	RETURNS(write(server, &message, sizeof(message)), sizeof(message));
}

static void expect_end(struct sl_ibacm_query *query,
		       enum sl_ibacm_result result)
{
	REQUIRE(sl_ibacm_progress(&ibacm) == query);
	RETURNS(query->result, result);
}

static void a_reply_may_come_byte_by_byte(void **state)
{
	struct message message;

	ask_twice();
	message = receive(2, QUERY_SA);
	message.path.dlid = 7;
	for (size_t i = 0; i < sizeof(message); i++) {
		REQUIRE(!sl_ibacm_progress(&ibacm));
		RETURNS(write(server, (char *) &message + i, 1), 1);
	}
	expect_end(&first, SL_IBACM_PATH);
	RETURNS(first.record.dlid, 7);
}

static void the_reply_to_a_cancelled_query_is_not_the_next_ones(void **state)
{
	struct message message;

	ask_twice();
	message = receive(2, QUERY_SA);
	sl_ibacm_cancel(&ibacm, &first);
	REQUIRE(!sl_ibacm_progress(&ibacm));
	reply(message, 0, 7);
	reply(receive(3, QUERY_SA), 0, 8);
	expect_end(&second, SL_IBACM_PATH);
	RETURNS(second.record.dlid, 8);
}

static void a_busy_or_silent_sa_gives_no_path(void **state)
{
	ask_twice();
	reply(receive(2, QUERY_SA), 0, 0);
	expect_end(&first, SL_IBACM_BUSY);
	reply(receive(3, QUERY_SA), TIMED_OUT, 0);
	expect_end(&second, SL_IBACM_SILENT);
}

static void the_kernel_is_asked_only_if_ibacm_has_no_old_route(void **state)
{
	ask_twice();
	reply(receive(2, QUERY_SA), NO_DATA, 0);
	reply(receive(2, NO_DELAY), 0, 7);
	expect_end(&first, SL_IBACM_REFUSED);
	reply(receive(3, QUERY_SA), NO_DATA, 0);
	reply(receive(3, NO_DELAY), NO_DATA, 0);
	expect_end(&second, SL_IBACM_UNABLE);
}

static void expect_both_to_need_the_kernel(void)
{
	expect_end(&first, SL_IBACM_UNABLE);
	expect_end(&second, SL_IBACM_UNABLE);
	REQUIRE(!sl_ibacm_progress(&ibacm) && ibacm.fd < 0);
}

static void a_closed_socket_ends_every_query(void **state)
{
	ask_twice();
	OK(shutdown(server, (int) (intptr_t) *state));
	expect_both_to_need_the_kernel();
}

static void a_reply_of_a_wrong_length_ends_every_query(void **state)
{
	struct message message;

	ask_twice();
	message = receive(2, QUERY_SA);
	message.length = (uint16_t) (uintptr_t) *state;
	reply(message, 0, 7);
	expect_both_to_need_the_kernel();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_reply_may_come_byte_by_byte),
		TEST(the_reply_to_a_cancelled_query_is_not_the_next_ones),
		TEST(a_busy_or_silent_sa_gives_no_path),
		TEST(the_kernel_is_asked_only_if_ibacm_has_no_old_route),
		TEST_WITH(a_closed_socket_ends_every_query, "sending", SHUT_RD),
		TEST_WITH(a_closed_socket_ends_every_query, "receiving",
			  SHUT_WR),
		TEST_WITH(a_reply_of_a_wrong_length_ends_every_query, "short",
			  8),
		TEST_WITH(a_reply_of_a_wrong_length_ends_every_query, "long",
			  60000),
	};

	return RUN_TESTS(tests, argc, argv);
}
