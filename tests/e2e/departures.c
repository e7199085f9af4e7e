/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Clients that leave as soon as they have their answer. */
#include "support/e2e.h"

#define CLIENTS 4
#define ROUNDS 3
#define RACES 100
#define SOFT_ROCE_VENDOR 0xffffff

/* Another adapter may drop the acknowledgement that it owes when it closes. */
static void expect_end(struct node *server, size_t i)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;
	ssize_t ret;

	WAIT_UNTIL((ret = fi_cq_read(server->tx_cq, &entry, 1)) != -FI_EAGAIN);
	if (ret == -FI_EAVAIL) {
		RETURNS(fi_cq_readerr(server->tx_cq, &error, 0), 1);
		RETURNS(error.err, FI_ECANCELED);
		if (spy_device_attr().vendor_id == SOFT_ROCE_VENDOR)
			FAIL("answer %zu arrived, but was canceled", i);
		entry.op_context = error.op_context;
	} else {
		RETURNS(ret, 1);
	}
	REQUIRE(entry.op_context == context(i));
}

static void leave(struct node *client)
{
	close_now(&client->ep->fid);
	client->ep = NULL;
}

static void each_answer_ends_once_and_the_next_client_is_served(void **state)
{
	const struct node_options *options = *state;
	struct node *server;

	spy_start();
	server = node_open(options);
	for (size_t i = 0; i < CLIENTS; i++) {
		struct node *client = node_open(options);

		if (client->av)
			node_introduce(client, server);
		else
			connect_nodes(client, server);
		transfer(client, server, i * ROUNDS, ROUNDS);

		recv_words(client, i, 1);
		send_words(server, i, 1);
		expect_entry(client->rx_cq, i);
		expect_words(client, i, 1);
		leave(client);

		expect_end(server, i);
		if (!server->av)
			event_expect(server, FI_SHUTDOWN);
		expect_no_entry(server->tx_cq);
	}
}

struct race {
	struct node *server, *client;
	size_t number;
	bool written;
	atomic_bool ready, started;
};

static long give_answer(void *arg)
{
	struct race *race = arg;
	struct node *server = race->server, *client = race->client;
	size_t i = race->number;

	race->ready = true;
	while (!race->started && !threads_must_stop)
		continue;
	if (!race->written)
		return send_word(server, i, FI_COMPLETION);
	return fi_writedata(server->ep, &server->tx[i], WORD, server->desc, i,
			    0, remote(&client->rx[i]), client->key, context(i));
}

/* It never pauses, so that both threads are running when the answer comes. */
static void await_answer(struct race *race)
{
	int64_t deadline = now_ms() + PATIENCE_MS;
	struct fi_cq_data_entry entry;

	while (!poll_entries(race->client->rx_cq, &entry, 1)) {
		race->started = race->ready;
		REQUIRE(now_ms() < deadline);
	}
}

/* A software device delivers inside the call that posts: hence the thread. */
static void a_client_may_leave_before_it_has_acknowledged(void **state)
{
	const struct node_options *options =
		OPTIONS(.tx_size = 8, .rx_size = 8);
	struct race *race = scratch(sizeof(*race));

	spy_start();
	race->server = node_open(options);
	race->client = node_open(options);
	race->written = *state;
	for (size_t i = 0; i < RACES; i++) {
		struct thread *thread;

		connect_nodes(race->client, race->server);
		recv_words(race->client, i, 1);
		race->number = i;
		race->ready = race->started = false;
		thread = thread_start(give_answer, race);
		await_answer(race);
		leave(race->client);

		OK(thread_result(thread));
		expect_words(race->client, i, 1);
		event_expect(race->server, FI_SHUTDOWN);
		expect_end(race->server, i);
		leave(race->server);
	}
}

static void a_silent_send_that_is_stuck_is_canceled(void **state)
{
	struct node *client =
		pair_open(OPTIONS(.selective = true), NULL).client;

	send_words(client, 0, 2);
	leave(client);
	expect_canceled(client->tx_cq, 0, 2);
	expect_no_entry(client->tx_cq);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(each_answer_ends_once_and_the_next_client_is_served,
			  "MSG", OPTIONS(.type = FI_EP_MSG)),
		TEST_WITH(each_answer_ends_once_and_the_next_client_is_served,
			  "RDM", OPTIONS(.type = FI_EP_RDM)),
		TEST_WITH(a_client_may_leave_before_it_has_acknowledged, "sent",
			  false),
		TEST_WITH(a_client_may_leave_before_it_has_acknowledged,
			  "written", true),
		TEST(a_silent_send_that_is_stuck_is_canceled),
	};

	return RUN_TESTS(tests, argc, argv);
}
