/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A report reaches the error that it belongs to, and stderr only so often. */
#include <unistd.h>

#include <rdma/fi_tagged.h>

#include "support/failures.h"

#define RDM OPTIONS(.type = FI_EP_RDM)

static int count_reports(const char *log)
{
	int count = 0;

	for (; (log = strstr(log, "likely:")); log++)
		count++;
	return count;
}

/* Unlike expect_error(), it leaves the entry to the caller. */
static void read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry)
{
	struct fi_cq_data_entry none;

	RETURNS(RETRY(fi_cq_read(cq, &none, 1)), -FI_EAVAIL);
	RETURNS(fi_cq_readerr(cq, entry, 0), 1);
}

static void fail_a_send(struct node *node, enum ibv_wc_status status,
			struct fi_cq_err_entry *entry)
{
	sim_fail_completion(0, SIM_SEND_QUEUE, 1, status);
	send_words(node, 0, 1);
	read_error(node->tx_cq, entry);
}

static const char *text_of(struct fid_cq *cq,
			   const struct fi_cq_err_entry *entry)
{
	return fi_cq_strerror(cq, entry->prov_errno, entry->err_data,
			      scratch(2048), 2048);
}

/* The second call finds the provider's own pointer in err_data. */
static void an_entry_that_is_used_again_keeps_both_reports(void **state)
{
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);
	struct pair one = pair_add(a, b), two = pair_add(a, b);
	struct fi_cq_err_entry entry = {0}, first;

	capture_start();
	fail_a_send(one.client, IBV_WC_REM_ACCESS_ERR, &entry);
	first = entry;
	fail_a_send(two.client, IBV_WC_LOC_PROT_ERR, &entry);
	CONTAINS(text_of(a->tx_cq, &first), "a bad key");
	CONTAINS(text_of(a->tx_cq, &entry), "a bad descriptor");
	assert_int_equal(cause_at(&one.client->ep->fid), FI_SL_CAUSE_BAD_KEY);
	assert_int_equal(cause_at(&two.client->ep->fid),
			 FI_SL_CAUSE_BAD_BUFFER);
}

static void a_callers_buffer_of_any_size_is_respected(void **state)
{
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);

	capture_start();
	for (size_t size = 1; size <= 8; size++) {
		uint8_t *room = memset(scratch(16), 0xee, 16);
		struct fi_cq_err_entry entry = {.err_data = room,
						.err_data_size = size};

		fail_a_send(pair_add(a, b).client, IBV_WC_REM_ACCESS_ERR,
			    &entry);
		assert_ptr_equal(entry.err_data, room);
		assert_in_range(entry.err_data_size, 1, size);
		assert_int_equal(room[size], 0xee);
		CONTAINS(text_of(a->tx_cq, &entry), "a bad key");
		event_expect(a, FI_SHUTDOWN);
	}
}

/* The caller's buffer still holds what the device's error put there. */
static void rxms_own_errors_do_not_get_an_earlier_report(void **state)
{
	struct node *a = host_open(0, RDM), *b = host_open(1, RDM);
	struct node *gone = host_open(2, RDM);
	char room[64] = {0};
	const struct fi_cq_err_entry fresh = {.err_data = room,
					      .err_data_size = sizeof(room)};
	struct fi_cq_err_entry entry = fresh;

	capture_start();
	node_introduce(a, gone);
	transfer(a, gone, 0, 1);
	fail_a_send(a, IBV_WC_REM_ACCESS_ERR, &entry);
	assert_int_equal(count_reports(text_of(a->tx_cq, &entry)), 1);

	OK(fi_trecv(a->ep, a->rx, WORD, a->desc, FI_ADDR_UNSPEC, 1, 0, room));
	OK(fi_cancel(&a->ep->fid, room));
	entry = fresh;
	read_error(a->rx_cq, &entry);
	assert_int_equal(entry.err, FI_ECANCELED);
	assert_int_equal(count_reports(text_of(a->rx_cq, &entry)), 0);

	node_introduce(a, b);
	OK(fi_trecv(a->ep, a->rx, 1, a->desc, FI_ADDR_UNSPEC, 1, 0, room));
	OK(RETRY(fi_tinject(b->ep, b->tx, WORD, b->peer, 1)));
	entry = fresh;
	read_error(a->rx_cq, &entry);
	assert_int_equal(entry.err, FI_ETRUNC);
	assert_int_equal(count_reports(text_of(a->rx_cq, &entry)), 0);
	CONTAINS(text_of(a->rx_cq, &entry), "longer than its buffer");
}

static void try_to_send(struct node *node)
{
	RETURNS(send_word(node, 0, 0), -FI_EAGAIN);
	nodes_progress();
}

/* The endpoint keeps trying to connect, and its sends only say "again". */
static void an_rdm_peer_that_has_closed_is_reported_once(void **state)
{
	struct fi_sl_report report = {0};
	struct node *a, *b;

	set_env("FI_OFI_SL_STALL_TIMEOUT", "50ms");
	a = host_open(0, RDM);
	b = host_open(1, RDM);
	node_introduce(a, b);
	close_now(&b->ep->fid);

	capture_start();
	WAIT_WHILE(fi_sl_get_report(&a->domain->fid, NULL, &report, NULL) ||
		   report.err != FI_EAGAIN)
		try_to_send(a);
	assert_int_equal(report.cause, FI_SL_CAUSE_PEER_CLOSED);
	CONTAINS(report.text, sim_address(1, 1));
	/* Each attempt asks for a path, so this awaits three more. */
	for (int attempts = 0; attempts < 3; attempts++) {
		uint64_t lookups = stats_of(&a->domain->fid).path_lookups;

		usleep(50 * 1000);
		WAIT_WHILE(stats_of(&a->domain->fid).path_lookups == lookups)
			try_to_send(a);
	}
	assert_int_equal(count_reports(capture_stop()), 1);
}

static void at_most_nine_reports_go_to_stderr(void **state)
{
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);
	const char *log;

	capture_start();
	for (int i = 0; i < 20; i++) {
		struct node *end = pair_add(a, b).client;

		fail_a_send(end, IBV_WC_FATAL_ERR,
			    &(struct fi_cq_err_entry){0});
		assert_int_equal(cause_at(&end->ep->fid), FI_SL_CAUSE_DEVICE);
		event_expect(a, FI_SHUTDOWN);
	}
	log = capture_stop();
	assert_int_equal(count_reports(log), 9);
	CONTAINS(log, "FI_LOG_LEVEL=warn");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(an_entry_that_is_used_again_keeps_both_reports),
		SIM_TEST(a_callers_buffer_of_any_size_is_respected),
		SIM_TEST(rxms_own_errors_do_not_get_an_earlier_report),
		SIM_TEST(an_rdm_peer_that_has_closed_is_reported_once),
		SIM_TEST(at_most_nine_reports_go_to_stderr),
	};

	return RUN_TESTS(tests, argc, argv);
}
