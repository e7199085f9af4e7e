/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Clients that leave as soon as they have their answer. */
#include "support/e2e.h"

#define CLIENTS 4
#define ROUNDS 3

/* The disconnection may overtake the acknowledgement of the last answer. */
static void expect_end(struct node *server, size_t i)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;
	ssize_t ret;

	WAIT_UNTIL((ret = fi_cq_read(server->tx_cq, &entry, 1)) != -FI_EAGAIN);
	if (ret == -FI_EAVAIL) {
		RETURNS(fi_cq_readerr(server->tx_cq, &error, 0), 1);
		RETURNS(error.err, FI_ECANCELED);
		entry.op_context = error.op_context;
	} else {
		RETURNS(ret, 1);
	}
	REQUIRE(entry.op_context == context(i));
}

static void each_answer_ends_once_and_the_next_client_is_served(void **state)
{
	const struct node_options *options = *state;
	struct node *server = node_open(options);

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
		close_now(&client->ep->fid);
		client->ep = NULL;

		expect_end(server, i);
		if (!server->av)
			event_expect(server, FI_SHUTDOWN);
		expect_no_entry(server->tx_cq);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(each_answer_ends_once_and_the_next_client_is_served,
			  "MSG", OPTIONS(.type = FI_EP_MSG)),
		TEST_WITH(each_answer_ends_once_and_the_next_client_is_served,
			  "RDM", OPTIONS(.type = FI_EP_RDM)),
	};

	return RUN_TESTS(tests, argc, argv);
}
