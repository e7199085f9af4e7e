/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A failure's report has the facts, and tells the causes apart. */
#include "support/paths.h"
#include "support/failures.h"

struct failure {
	struct fi_cq_err_entry entry;
	struct fi_sl_report report;
	struct fi_sl_path path;
	char text[sizeof(((struct fi_sl_report *) NULL)->text)];
};

static struct pair open_pair(void)
{
	set_env("FI_OFI_SL_ACK_TIMEOUT", "8");
	set_env("FI_OFI_SL_RETRY_COUNT", "2");
	capture_start();
	return hosts_pair(NULL, NULL);
}

static bool awaits_the_sa(const struct failure *failure)
{
	return strstr(failure->report.text, "no answer yet");
}

/* Operation @i must fail with @err, for @cause. */
static struct failure *expect_failure(struct fid_cq *cq, size_t i, int err,
				      enum fi_sl_cause cause)
{
	struct failure *seen = scratch(sizeof(*seen));
	struct fi_cq_err_entry *entry = &seen->entry;

	*entry = expect_error(cq, i);
	WAIT_UNTIL(fi_sl_get_report(&cq->fid, entry->err_data, &seen->report,
				    &seen->path) ||
		   !awaits_the_sa(seen));
	fi_cq_strerror(cq, entry->prov_errno, entry->err_data, seen->text,
		       sizeof(seen->text));
	RETURNS(-entry->err, -err);
	if (seen->report.cause != cause)
		FAIL("the cause is %u, not %u: %s", seen->report.cause, cause,
		     seen->text);
	CONTAINS(seen->text, "likely:");
	CONTAINS(seen->text, "next:");
	return seen;
}

static struct failure *expect_silence(struct node *node, enum fi_sl_cause cause)
{
	send_words(node, 9, 1);
	return expect_failure(node->tx_cq, 9, FI_ETIMEDOUT, cause);
}

static int restore_pkey(void *unused)
{
	sim_set_pkey(1, 1, 0, 0xffff);
	return 0;
}

static void a_path_that_never_worked_is_told_so(void **state)
{
	struct pair pair = open_pair();
	struct failure *seen;

	recv_words(pair.server, 9, 1);
	defer(restore_pkey, NULL);
	sim_set_pkey(1, 1, 0, 0x8123);
	seen = expect_silence(pair.client, FI_SL_CAUSE_NEVER_WORKED);
	assert_false(seen->report.worked);
	CONTAINS(seen->text, "has never worked");
}

static void expect_end(const struct fi_sl_end *end, int host, const char *text)
{
	assert_string_equal(end->address, sim_address(host, 1));
	assert_memory_equal(end->gid, sim_gid(host, 1).raw, sizeof(end->gid));
	assert_int_equal(end->lid, sim_lid(host, 1));
	assert_int_not_equal(end->qp_num, 0);
	CONTAINS(text, end->address);
	CONTAINS(text, gid_text(host));
}

static void a_path_that_stopped_is_reported_with_all_its_facts(void **state)
{
	struct pair pair = open_pair();
	struct fi_sl_path far = {0};
	struct failure *seen;

	transfer(pair.client, pair.server, 0, 1);
	OK(fi_sl_get_path(&pair.server->ep->fid, 0, &far));
	let_answers_age();
	sim_set_link(1, 1, false);
	seen = expect_silence(pair.client, FI_SL_CAUSE_STOPPED);

	assert_int_equal(seen->entry.prov_errno, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(seen->report.vendor_err, 0x80 | IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(seen->report.op_flags, FI_MSG | FI_SEND);
	assert_int_equal(seen->report.port_state, IBV_PORT_ACTIVE);
	assert_int_equal(seen->report.ack_timeout_us, 4096 * 256 / 1000);
	assert_true(seen->report.worked);
	expect_end(&seen->path.local, 0, seen->text);
	expect_end(&seen->path.peer, 1, seen->text);
	assert_int_equal(seen->path.peer.qp_num, far.local.qp_num);
	assert_int_equal(seen->path.local.qp_num, far.peer.qp_num);
	assert_string_equal(seen->path.device, sim_device_name(0));
	assert_string_equal(seen->path.source, "cm");
	assert_int_equal(seen->path.sl, sim_default_sl(0, 1));
	assert_int_equal(seen->path.retry_count, 2);
	CONTAINS(seen->text, "the SA now has no path");
	CONTAINS(seen->text, "fi_sl explain");
	assert_null(strstr(seen->text, "congestion"));
}

static const char *report_of_a_lost_send(const char *timeout,
					 const char *retries)
{
	struct pair pair;

	set_env("FI_OFI_SL_ACK_TIMEOUT", timeout);
	set_env("FI_OFI_SL_RETRY_COUNT", retries);
	capture_start();
	pair = hosts_pair(NULL, NULL);
	transfer(pair.client, pair.server, 0, 1);
	lose_next_send(0);
	return expect_silence(pair.client, FI_SL_CAUSE_STOPPED)->text;
}

static void a_short_timeout_is_blamed_before_the_link(void **state)
{
	const char *text = report_of_a_lost_send("8", "2");

	CONTAINS(text, "likely:   congestion");
	CONTAINS(text,
		 "FI_OFI_SL_ACK_TIMEOUT (8) and FI_OFI_SL_RETRY_COUNT (2) "
		 "give up after only 3.1 ms; else a link");
	CONTAINS(text,
		 "raise those two settings; if it still fails, fi_sl explain");
}

static void a_lack_of_retries_is_blamed_before_the_link(void **state)
{
	CONTAINS(report_of_a_lost_send("18", "0"), "FI_OFI_SL_RETRY_COUNT (0)");
}

static void an_ordinary_timeout_is_not_blamed(void **state)
{
	CONTAINS(report_of_a_lost_send("14", "7"),
		 "likely:   a link on the route");
}

/* The injects made no completion to show that the QP worked. */
static void a_path_that_carried_only_injects_has_worked(void **state)
{
	struct pair pair = open_pair();
	struct node *a = pair.client;

	recv_words(pair.server, 0, 1);
	OK(fi_inject(a->ep, a->tx, WORD, 0));
	expect_entry(pair.server->rx_cq, 0);
	lose_next_send(0);
	expect_silence(a, FI_SL_CAUSE_STOPPED);
}

static void a_path_that_only_brought_messages_has_worked(void **state)
{
	struct pair pair = open_pair();

	transfer(pair.client, pair.server, 0, 1);
	lose_next_send(1);
	expect_silence(pair.server, FI_SL_CAUSE_STOPPED);
}

/* For the end that connected, or the one that accepted. */
static void an_sl_that_the_sa_has_changed_is_named(void **state)
{
	struct pair pair = open_pair();
	int host = *state != NULL;
	struct failure *seen;

	transfer(pair.client, pair.server, 0, 1);
	let_answers_age();
	SET_SA(.sl = swept_sl);
	lose_next_send(host);
	seen = expect_silence(host ? pair.server : pair.client,
			      FI_SL_CAUSE_PATH_CHANGED);
	assert_int_equal(seen->path.sl, sim_default_sl(host, !host));
	assert_int_equal(seen->report.new_sl, swept_sl(host, !host, NULL));
}

static void a_frozen_sa_does_not_hold_the_report_back(void **state)
{
	struct pair pair = open_pair();
	struct fi_sl_report report = {0};

	transfer(pair.client, pair.server, 0, 1);
	let_answers_age();
	SET_SA(.frozen = true);
	lose_next_send(0);
	send_words(pair.client, 1, 1);
	expect_error(pair.client->tx_cq, 1);
	OK(fi_sl_get_report(&pair.client->ep->fid, NULL, &report, NULL));
	assert_int_equal(report.cause, FI_SL_CAUSE_STOPPED);
	assert_int_equal(report.new_sl, -1);
}

static void a_local_port_that_is_down_is_blamed(void **state)
{
	struct pair pair = open_pair();
	struct fi_sl_report report = {0};

	transfer(pair.client, pair.server, 0, 1);
	sim_set_link(0, 1, false);
	send_words(pair.client, 1, 1);
	expect_error(pair.client->tx_cq, 1);
	OK(fi_sl_get_report(&pair.client->ep->fid, NULL, &report, NULL));
	assert_int_equal(report.cause, FI_SL_CAUSE_PORT_DOWN);
	assert_int_equal(report.port_state, IBV_PORT_DOWN);
	CONTAINS(report.counters, "LinkDowned +1");
}

static int clear_counters(void *unused)
{
	sim_set_counter(0, 1, "port_rcv_errors", 0);
	sim_set_counter(0, 1, "port_xmit_discards", 0);
	sim_set_counter(0, 1, "symbol_error", 0);
	return 0;
}

static void counters_that_rose_or_are_saturated_blame_the_cable(void **state)
{
	struct failure *seen;
	struct pair pair;

	defer(clear_counters, NULL);
	sim_set_counter(0, 1, "port_rcv_errors", 1000);
	sim_set_counter(0, 1, "port_xmit_discards", 10);
	sim_set_counter(0, 1, "symbol_error", UINT16_MAX);
	pair = open_pair();
	transfer(pair.client, pair.server, 0, 1);
	sim_set_counter(0, 1, "port_rcv_errors", 1125);
	lose_next_send(0);
	seen = expect_silence(pair.client, FI_SL_CAUSE_STOPPED);

	CONTAINS(seen->report.counters, "PortRcvErrors +125");
	CONTAINS(seen->report.counters, "SymbolErrors (saturated)");
	assert_null(strstr(seen->report.counters, "Discards"));
	CONTAINS(seen->text, "likely:   this port's own cable");
}

static void a_link_counter_that_rose_outweighs_a_changed_sl(void **state)
{
	struct pair pair = open_pair();

	defer(clear_counters, NULL);
	transfer(pair.client, pair.server, 0, 1);
	let_answers_age();
	SET_SA(.sl = swept_sl);
	sim_set_counter(0, 1, "port_rcv_errors", 5);
	lose_next_send(0);
	assert_int_equal(
		expect_silence(pair.client, FI_SL_CAUSE_STOPPED)->report.new_sl,
		swept_sl(0, 1, NULL));
}

static void a_receiver_that_is_not_ready_is_told_so(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_RNR_RETRY", "2");
	pair = open_pair();
	send_words(pair.client, 0, 1);
	assert_int_equal(expect_failure(pair.client->tx_cq, 0, FI_ENORX,
					FI_SL_CAUSE_NOT_READY)
				 ->entry.prov_errno,
			 IBV_WC_RNR_RETRY_EXC_ERR);
}

static void both_ends_learn_that_a_message_was_too_long(void **state)
{
	struct pair pair = open_pair();
	struct node *a = pair.client;

	recv_words(pair.server, 0, 1);
	OK(fi_send(a->ep, a->tx, WORD + 1, a->desc, 0, context(0)));
	expect_failure(pair.server->rx_cq, 0, FI_ETRUNC, FI_SL_CAUSE_TOO_LONG);
	expect_failure(a->tx_cq, 0, FI_EREMOTEIO, FI_SL_CAUSE_TOO_LONG);
}

/* The target's device tells only in an event, and flushes its receives. */
static void both_ends_learn_of_a_bad_key(void **state)
{
	struct pair pair = open_pair();
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 1);
	OK(fi_write(a->ep, a->tx, WORD, a->desc, 0, remote(b->rx), b->key + 1,
		    context(0)));
	expect_failure(a->tx_cq, 0, FI_EACCES, FI_SL_CAUSE_BAD_KEY);
	expect_failure(b->rx_cq, 0, FI_ECANCELED, FI_SL_CAUSE_BAD_KEY);
}

static void a_buffer_outside_its_region_is_told_from_a_bad_key(void **state)
{
	struct pair pair = open_pair();
	struct node *a = pair.client, *b = pair.server;

	OK(fi_read(a->ep, scratch(WORD), WORD, a->desc, 0, remote(b->tx),
		   b->key, context(0)));
	expect_failure(a->tx_cq, 0, FI_EFAULT, FI_SL_CAUSE_BAD_BUFFER);
}

static void a_killed_peer_ends_every_operation_and_is_blamed(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct node *a = pair.client;

	capture_start();
	recv_words(a, 0, 5);
	sim_hold_sends(0, true);
	send_words(a, 0, 5);
	sim_kill(1);
	event_expect(a, FI_SHUTDOWN);
	expect_failure(a->tx_cq, 0, FI_ECANCELED, FI_SL_CAUSE_PEER_CLOSED);
	expect_canceled(a->tx_cq, 1, 4);
	expect_canceled(a->rx_cq, 0, 5);
}

static void flushes_point_to_the_first_error_which_is_logged_once(void **state)
{
	struct pair pair = open_pair();
	struct node *a = pair.client;
	struct failure *first, *flushed;
	const char *log;

	recv_words(a, 0, 3);
	lose_next_send(0);
	send_words(a, 0, 3);
	/* The program looks at its receives first. */
	flushed = expect_failure(a->rx_cq, 0, FI_ECANCELED,
				 FI_SL_CAUSE_NEVER_WORKED);
	first = expect_failure(a->tx_cq, 0, FI_ETIMEDOUT,
			       FI_SL_CAUSE_NEVER_WORKED);
	assert_int_equal(flushed->report.serial, first->report.serial);
	CONTAINS(flushed->text, "status 12");
	expect_canceled(a->tx_cq, 1, 2);
	expect_canceled(a->rx_cq, 1, 2);

	log = strstr(capture_stop(), "likely:");
	assert_non_null(log);
	assert_null(strstr(log + 1, "likely:"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(a_path_that_never_worked_is_told_so),
		SIM_TEST(a_path_that_stopped_is_reported_with_all_its_facts),
		SIM_TEST(a_short_timeout_is_blamed_before_the_link),
		SIM_TEST(a_lack_of_retries_is_blamed_before_the_link),
		SIM_TEST(an_ordinary_timeout_is_not_blamed),
		SIM_TEST(a_path_that_carried_only_injects_has_worked),
		SIM_TEST(a_path_that_only_brought_messages_has_worked),
		SIM_TEST_WITH(an_sl_that_the_sa_has_changed_is_named,
			      "connecting end", NULL),
		SIM_TEST_WITH(an_sl_that_the_sa_has_changed_is_named,
			      "accepting end", "accepting"),
		SIM_TEST(a_frozen_sa_does_not_hold_the_report_back),
		SIM_TEST(a_local_port_that_is_down_is_blamed),
		SIM_TEST(counters_that_rose_or_are_saturated_blame_the_cable),
		SIM_TEST(a_link_counter_that_rose_outweighs_a_changed_sl),
		SIM_TEST(a_receiver_that_is_not_ready_is_told_so),
		SIM_TEST(both_ends_learn_that_a_message_was_too_long),
		SIM_TEST(both_ends_learn_of_a_bad_key),
		SIM_TEST(a_buffer_outside_its_region_is_told_from_a_bad_key),
		SIM_TEST(a_killed_peer_ends_every_operation_and_is_blamed),
		SIM_TEST(flushes_point_to_the_first_error_which_is_logged_once),
	};

	return RUN_TESTS(tests, argc, argv);
}
