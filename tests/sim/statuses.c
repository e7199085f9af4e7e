/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Every completion status, at every position of a batch. Two endpoints share
 * the CQ: one fails, and the other's entries follow the error. The adapter
 * poisons the fields that a failed completion leaves undefined.
 */
#include "support/hosts.h"

#define LAST_STATUS IBV_WC_TM_RNDV_INCOMPLETE
/* One whole batch of the default size, and the start of the next. */
#define OPERATIONS 66

struct variant {
	enum sim_queue queue;
	enum fi_ep_type type;
	bool shared_rx;
};

struct trial {
	const struct variant *variant;
	struct pair healthy, victim;
	enum ibv_wc_status status;
	size_t position;
	bool ended[OPERATIONS];
	size_t entries;
};

/* A shared receive that the victim leaves would go to the other's message. */
static bool is_victims(const struct trial *trial, size_t i)
{
	if (i > trial->position && trial->variant->shared_rx)
		return false;
	return i == trial->position || i % 3 == 0;
}

static bool must_fail(const struct trial *trial, size_t i)
{
	return is_victims(trial, i) && i >= trial->position;
}

static bool fails_to_send(const struct trial *trial)
{
	return trial->variant->queue == SIM_SEND_QUEUE;
}

static struct pair add_pair(struct pair hosts)
{
	struct node *copies = scratch(2 * sizeof(*copies));

	if (!hosts.client->av)
		return pair_add(hosts.client, hosts.server);
	hosts.client->ep = hosts.server->ep = NULL;
	node_introduce(hosts.client, hosts.server);
	copies[0] = *hosts.client;
	copies[1] = *hosts.server;
	return (struct pair){&copies[0], &copies[1]};
}

static struct pair pair_for(const struct trial *trial, size_t i)
{
	return is_victims(trial, i) ? trial->victim : trial->healthy;
}

/* Afterwards all completions wait in the device's CQs. */
static void post_all(const struct trial *trial)
{
	for (size_t i = 0; i < OPERATIONS; i++)
		recv_words(pair_for(trial, i).server, i, 1);
	sim_fail_completion(!fails_to_send(trial), trial->variant->queue,
			    trial->position + 1, trial->status);
	for (size_t i = 0; i < OPERATIONS; i++)
		send_words(pair_for(trial, i).client, i, 1);
}

/* Each ends once, after the earlier ones of its endpoint. */
static size_t note_end(struct trial *trial, void *op_context, uint64_t flags)
{
	size_t i = (uintptr_t) op_context - 1;

	REQUIRE(i < OPERATIONS && !trial->ended[i]);
	REQUIRE(flags == (FI_MSG | (fails_to_send(trial) ? FI_SEND : FI_RECV)));
	REQUIRE(trial->entries > trial->position || i == trial->entries);
	for (size_t j = 0; j < i; j++)
		REQUIRE(trial->ended[j] ||
			is_victims(trial, j) != is_victims(trial, i));
	trial->ended[i] = true;
	trial->entries++;
	return i;
}

static void take_error(struct trial *trial, struct fid_cq *cq)
{
	struct fi_cq_err_entry error = {0};
	enum ibv_wc_status status;
	size_t i;

	RETURNS(fi_cq_readerr(cq, &error, 0), 1);
	i = note_end(trial, error.op_context, error.flags);
	REQUIRE(must_fail(trial, i));
	status = i == trial->position ? trial->status : IBV_WC_WR_FLUSH_ERR;
	assert_int_equal(error.prov_errno, status);
	REQUIRE(error.err > 0);
	REQUIRE((error.err == FI_ECANCELED) == (status == IBV_WC_WR_FLUSH_ERR));
	REQUIRE(!error.len && !error.olen && !error.data);
}

static void read_all(struct trial *trial, struct fid_cq *cq, size_t count)
{
	struct fi_cq_data_entry entries[OPERATIONS];

	while (trial->entries < OPERATIONS) {
		ssize_t got = fi_cq_read(cq, entries, count);

		if (got == -FI_EAVAIL)
			take_error(trial, cq);
		else
			REQUIRE(got > 0);
		for (ssize_t e = 0; e < got; e++) {
			size_t i = note_end(trial, entries[e].op_context,
					    entries[e].flags);

			REQUIRE(!must_fail(trial, i));
			expect_words(trial->healthy.server, i, 1);
		}
	}
}

/* The queue that did not fail must end each of its operations too. */
static void count_other_side(const struct trial *trial, struct fid_cq *cq)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;
	bool ended[OPERATIONS] = {0};

	for (size_t n = 0; n < OPERATIONS; n++) {
		ssize_t got = fi_cq_read(cq, &entry, 1);
		size_t i;

		error.err_data_size = 0;
		REQUIRE(got == 1 || fi_cq_readerr(cq, &error, 0) == 1);
		i = (uintptr_t) (got == 1 ? entry.op_context
					  : error.op_context) -
		    1;
		REQUIRE(i < OPERATIONS && !ended[i]);
		REQUIRE(got == 1 || must_fail(trial, i));
		ended[i] = true;
	}
}

static void run_trial(struct pair hosts, struct trial trial)
{
	bool sends = fails_to_send(&trial);
	struct node *failing = sends ? hosts.client : hosts.server;
	struct fid_cq *sent = hosts.client->tx_cq,
		      *received = hosts.server->rx_cq;
	/* Most reads ask for the whole batch. */
	size_t count = (trial.status + trial.position) % 4 ? OPERATIONS : 5;

	trial.victim = add_pair(hosts);
	post_all(&trial);
	read_all(&trial, sends ? sent : received, count);
	if (!failing->av)
		REQUIRE(event_expect(failing, FI_SHUTDOWN)->fid ==
			&failing->ep->fid);

	close_now(&trial.victim.client->ep->fid);
	close_now(&trial.victim.server->ep->fid);
	count_other_side(&trial, sends ? received : sent);
	expect_no_entry(sent);
	expect_no_entry(received);
	hosts.client->events = hosts.server->events = NULL;
}

static void no_status_at_any_position_loses_or_doubles_an_entry(void **state)
{
	const struct variant *variant = *state;
	struct trial trial = {.variant = variant};

	for (trial.status = 1; trial.status <= LAST_STATUS; trial.status++) {
		struct pair hosts = {
			host_open(0, OPTIONS(.type = variant->type)),
			host_open(1, OPTIONS(.type = variant->type,
					     .shared_rx = variant->shared_rx))};

		/* Each failure is reported there. */
		capture_start();
		trial.healthy = add_pair(hosts);
		for (trial.position = 0; trial.position < OPERATIONS;
		     trial.position++)
			run_trial(hosts, trial);
		OK(sim_test_end(NULL));
	}
}

#define VARIANT(label, ...)                                                    \
	SIM_TEST_WITH(no_status_at_any_position_loses_or_doubles_an_entry,     \
		      label, (&(const struct variant){__VA_ARGS__}))

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		VARIANT("sends", SIM_SEND_QUEUE, FI_EP_MSG, false),
		VARIANT("receives", SIM_RECV_QUEUE, FI_EP_MSG, false),
		VARIANT("shared receives", SIM_RECV_QUEUE, FI_EP_MSG, true),
		VARIANT("datagram sends", SIM_SEND_QUEUE, FI_EP_DGRAM, false),
		VARIANT("datagram receives", SIM_RECV_QUEUE, FI_EP_DGRAM,
			false),
	};

	return RUN_TESTS(tests, argc, argv);
}
