/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Planted faults under the RDM engine: each operation ends, and only once. */
#include <errno.h>

#include "support/failures.h"
#include "support/messages.h"

static struct node *open_on(int host)
{
	return rdm_open(OPTIONS(.address = sim_address(host, 1),
				.wait = FI_WAIT_FD, .no_mr_local = true));
}

static struct pair connect_hosts(void)
{
	struct node *client = open_on(0);

	return rdm_connect(client, open_on(1));
}

/* Returns whether operation @i has ended, and if so sets @err. */
static bool poll_end(struct fid_cq *cq, size_t i, int *err)
{
	struct fi_cq_err_entry entry = {0};
	ssize_t ret = fi_cq_read(cq, &entry, 1);

	if (ret == -FI_EAGAIN) {
		nodes_progress();
		return false;
	}
	if (ret != 1)
		RETURNS(fi_cq_readerr(cq, &entry, 0), 1);
	assert_ptr_equal(entry.op_context, context(i));
	*err = entry.err;
	return true;
}

/* Returns whether the message arrived. Either way, both of its ends end. */
static bool try_message(struct pair pair, uint64_t tag, size_t len)
{
	struct node *a = pair.client, *b = pair.server;
	int send_err = 0, recv_err = 0;

	recv_message(b, tag, len);
	if (RETRY(fi_tsend(a->ep, message_of(a, tag), len, a->desc, a->peer,
			   tag, context(tag))))
		send_err = FI_EOTHER;
	else
		WAIT_UNTIL(poll_end(a->tx_cq, tag, &send_err));
	if (send_err)
		OK(fi_cancel(&b->ep->fid, context(tag)));
	WAIT_UNTIL(poll_end(b->rx_cq, tag, &recv_err));
	if (!recv_err)
		expect_bytes(b, tag, len);
	return !send_err && !recv_err;
}

static bool try_atomic(struct pair pair)
{
	struct node *a = pair.client, *b = pair.server;
	int err = 0;

	if (RETRY(fi_atomic(a->ep, a->tx, 1, a->desc, a->peer, remote(b->rx),
			    b->key, FI_UINT64, FI_SUM, context(0))))
		return false;
	WAIT_UNTIL(poll_end(a->tx_cq, 0, &err));
	return !err;
}

/* Returns how many of the operations failed. */
static size_t try_every_protocol(struct pair pair)
{
	static uint64_t tag;
	size_t failures = 0;

	for (size_t i = 0; i < COUNT(each_protocol); i++)
		failures += !try_message(pair, ++tag, each_protocol[i]);
	return failures + !try_atomic(pair);
}

static void expect_recovery(struct pair pair)
{
	WAIT_WHILE(try_every_protocol(pair))
		continue;
	expect_no_entry(pair.client->tx_cq);
	expect_no_entry(pair.server->rx_cq);
}

static void any_completion_may_fail(void **state)
{
	size_t failures = 0;
	struct pair pair;

	set_env("FI_OFI_RXM_USE_RNDV_WRITE", *state);
	pair = connect_hosts();
	capture_start();
	for (int place = 0; place < 4; place++) {
		enum sim_queue queue = place / 2;
		int host = place % 2;

		for (unsigned int nth = 1; nth <= 10; nth++) {
			sim_fail_completion(host, queue, nth,
					    IBV_WC_LOC_PROT_ERR);
			failures += try_every_protocol(pair);
			sim_fail_completion(host, queue, 0, 0);
			expect_recovery(pair);
		}
	}
	assert_true(failures >= 20);
}

/* The calls include those that make the connection. */
static void any_call_of_the_device_may_fail(void **state)
{
	enum sim_call call = *(const enum sim_call *) *state;
	struct pair pair = {open_on(0), open_on(1)};
	uint64_t qps = sim_counts(0).qps + sim_counts(1).qps;
	unsigned int nth = 1, ids = sim_cm_ids();

	capture_start();
	for (bool has_failed = true; has_failed; nth++) {
		node_introduce(pair.client, pair.server);
		sim_fail_call(call, nth, ENOMEM);
		try_every_protocol(pair);
		has_failed = !sim_fail_call(call, 0, 0);
		expect_recovery(pair);

		close_now(&pair.client->ep->fid);
		close_now(&pair.server->ep->fid);
		pair.client->ep = pair.server->ep = NULL;
		assert_int_equal(sim_counts(0).qps + sim_counts(1).qps, qps);
		assert_int_equal(sim_cm_ids(), ids);
		/* Receives are posted by the hundred. */
		if (call == SIM_CALL_POST_RECV)
			nth += 40;
	}
	assert_true(nth > 5);
}

/* The receiver's read fails, and its disconnection never reaches the sender. */
static void a_send_ends_if_its_peer_gave_up_unheard(void **state)
{
	struct thread *sleeper;
	struct node *a, *b;
	struct pair pair;

	set_env("FI_OFI_SL_STALL_TIMEOUT", "50ms");
	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", *state);
	pair = connect_hosts();
	a = pair.client;
	b = pair.server;
	send_message(a, 1, LARGE);
	await_arrival(a, b);
	capture_start();
	a->paused = true;
	sim_set_link(1, 1, false);
	recv_message(b, 1, LARGE);
	expect_error(b->rx_cq, 1);
	sleeper = thread_start(sleep_on_cq, a->tx_cq);
	RETURNS(thread_result(sleeper), -FI_EAVAIL);
	a->paused = false;
	expect_report(a, a->tx_cq, 1);
	sim_set_link(1, 1, true);
	expect_recovery(pair);
}

static void a_send_that_waits_for_credit_ends_if_the_link_is_lost(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_STALL_TIMEOUT", "50ms");
	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", *state);
	set_env("FI_OFI_RXM_MSG_RX_SIZE", "4");
	pair = connect_hosts();
	capture_start();
	pair.server->paused = true;
	send_message(pair.client, 1, SEGMENTED_MAX);
	sim_set_link(1, 1, false);
	expect_report(pair.client, pair.client->tx_cq, 1);
}

static void a_peer_that_only_computes_keeps_its_connection(void **state)
{
	struct pair pair;
	uint64_t sends;

	set_env("FI_OFI_SL_STALL_TIMEOUT", "10ms");
	pair = connect_hosts();
	pair.server->paused = true;
	send_message(pair.client, 1, LARGE);
	sends = sim_counts(0).sends;
	WAIT_WHILE(sim_counts(0).sends < sends + 3)
		expect_no_entry(pair.client->tx_cq);
	pair.server->paused = false;
	recv_message(pair.server, 1, LARGE);
	expect_message(pair.server, 1, LARGE);
	expect_entry(pair.client->tx_cq, 1);
}

/* rxm refuses a request that looks like the connection that it has. */
static void rxm_accepts_a_new_connection_once_a_link_is_back(void **state)
{
	struct node *a = open_on(0);
	struct node *b =
		rdm_open_stacked(OPTIONS(.address = sim_address(1, 1)));

	rdm_connect(*state ? b : a, *state ? a : b);
	capture_start();
	b->paused = true;
	sim_set_link(1, 1, false);
	send_message(a, 1, TINY);
	RETURNS(-expect_error(a->tx_cq, 1).err, -FI_ETIMEDOUT);
	sim_set_link(1, 1, true);
	b->paused = false;
	transfer_message(a, b, SEGMENTED, false);
	transfer_message(b, a, SEGMENTED, false);
}

/* The test's *state is FI_OFI_SL_RECONNECT_TIMEOUT. */
#define WITH_AND_WITHOUT_REPLAY(test)                                          \
	SIM_TEST_WITH(test, "with replay", "100ms"),                           \
		SIM_TEST_WITH(test, "without replay", "0")

#define CALL(call)                                                             \
	SIM_TEST_WITH(any_call_of_the_device_may_fail, #call,                  \
		      &(const enum sim_call){SIM_CALL_##call})

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(any_completion_may_fail),
		SIM_TEST_WITH(any_completion_may_fail, "by write", "1"),
		CALL(ALLOCATE),
		CALL(MODIFY_QP),
		CALL(POST_SEND),
		CALL(POST_RECV),
		WITH_AND_WITHOUT_REPLAY(
			a_send_ends_if_its_peer_gave_up_unheard),
		WITH_AND_WITHOUT_REPLAY(
			a_send_that_waits_for_credit_ends_if_the_link_is_lost),
		SIM_TEST(a_peer_that_only_computes_keeps_its_connection),
		SIM_TEST_WITH(rxm_accepts_a_new_connection_once_a_link_is_back,
			      "it had accepted", NULL),
		SIM_TEST_WITH(rxm_accepts_a_new_connection_once_a_link_is_back,
			      "it had connected", "connected"),
	};

	return RUN_TESTS(tests, argc, argv);
}
