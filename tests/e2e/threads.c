/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The threading levels: threads share as much as each level allows. */
#include <unistd.h>

#include "support/e2e.h"

#define THREADS 3
#define EACH ((size_t) 300)
#define TOTAL (THREADS * EACH)

/* How often each operation has completed, as a send and as a receive. */
struct tally {
	atomic_int sent[TOTAL], received[TOTAL];
	atomic_size_t entries;
};

struct worker {
	struct pair pair;
	size_t first;
	struct tally *tally;
};

static long count_entries(struct fid_cq *cq, struct tally *tally)
{
	struct fi_cq_data_entry entries[8];
	ssize_t got = fi_cq_read(cq, entries, COUNT(entries));

	for (ssize_t n = 0; n < got; n++) {
		size_t i = (uintptr_t) entries[n].op_context - 1;

		if (i >= TOTAL)
			return -FI_EOTHER;
		(entries[n].flags & FI_SEND ? tally->sent
					    : tally->received)[i]++;
		tally->entries++;
	}
	return got == -FI_EAGAIN ? 0 : got;
}

static long work(void *arg)
{
	struct worker *worker = arg;
	struct node *a = worker->pair.client, *b = worker->pair.server;
	size_t next = worker->first, end = next + EACH;

	for (size_t i = next; i < end; i++) {
		ssize_t ret = recv_word(b, i, i % 2 ? 0 : FI_MORE);

		if (ret)
			return ret;
	}
	while (worker->tally->entries < 2 * TOTAL && !threads_must_stop) {
		long ret = -FI_EAGAIN, sent, received;

		if (next < end)
			ret = send_word(a, next, next % 3 ? FI_MORE : 0);
		if (ret && ret != -FI_EAGAIN)
			return ret;
		next += !ret;
		sent = count_entries(a->tx_cq, worker->tally);
		received = count_entries(b->rx_cq, worker->tally);
		if (sent < 0 || received < 0)
			return sent < 0 ? sent : received;
		if (ret && !sent && !received)
			usleep(200);
	}
	return 0;
}

static void check_tally(const struct tally *tally, const struct node *receiver)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < TOTAL; i++) {
		assert_int_equal(tally->sent[i], 1);
		assert_int_equal(tally->received[i], 1);
		sum += receiver->rx[i] - word(i);
	}
	assert_int_equal(sum, 0);
}

static enum fi_threading offered_level(void **state)
{
	enum fi_threading level = *(const enum fi_threading *) *state;

	if (FI_MAJOR(fi_version()) >= 2 &&
	    (level == FI_THREAD_FID || level == FI_THREAD_ENDPOINT))
		test_skip("libfabric 2 has dropped this level");
	return level;
}

static void every_operation_ends_once(void **state)
{
	enum fi_threading level = offered_level(state);
	const struct node_options *options =
		OPTIONS(.threading = level, .tx_size = 32, .rx_size = 32);
	struct node *a = node_open(options), *b = node_open(options);
	struct worker *workers = scratch(THREADS * sizeof(*workers));
	struct tally *tally = scratch(sizeof(*tally));
	struct thread *threads[THREADS];
	struct pair pair = pair_add(a, b);

	assert_int_equal(a->info->domain_attr->threading, level);
	for (size_t i = 0; i < THREADS; i++) {
		if (i && level == FI_THREAD_DOMAIN) {
			pair = pair_open(options, options);
		} else if (i && level != FI_THREAD_SAFE) {
			node_open_cqs(a);
			node_open_cqs(b);
			pair = pair_add(a, b);
		}
		workers[i] = (struct worker){pair, i * EACH, tally};
	}
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = thread_start(work, &workers[i]);
	for (size_t i = 0; i < THREADS; i++)
		OK(thread_result(threads[i]));

	for (size_t i = 1; level == FI_THREAD_DOMAIN && i < THREADS; i++)
		memcpy(&b->rx[i * EACH], &workers[i].pair.server->rx[i * EACH],
		       EACH * WORD);
	check_tally(tally, b);
}

static long read_until_told(void *cq)
{
	long entries = 0;

	while (!threads_must_stop) {
		struct fi_cq_err_entry error = {0};
		struct fi_cq_data_entry entry;
		ssize_t ret = fi_cq_read(cq, &entry, 1);

		if (ret == -FI_EAVAIL)
			ret = fi_cq_readerr(cq, &error, 0);
		if (ret == 1)
			entries++;
		else if (ret == -FI_EAGAIN)
			usleep(50);
		else
			return ret;
	}
	return entries;
}

static void endpoints_come_and_go_while_their_cq_is_read(void **state)
{
	struct node *a = node_open(NULL);
	struct node *b = node_open(OPTIONS(.rx_size = 16, .cq_size = 8));
	struct thread *reader = thread_start(read_until_told, b->rx_cq);
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;
	long entries;

	for (size_t i = 0; i < 8; i++) {
		connect_nodes(a, b);
		recv_words(b, 0, 40);
		send_words(a, 0, 20);
		close_now(&b->ep->fid);
		close_now(&a->ep->fid);
	}
	threads_must_stop = true;
	entries = thread_result(reader);
	while (fi_cq_read(b->rx_cq, &entry, 1) == 1 ||
	       fi_cq_readerr(b->rx_cq, &error, 0) == 1)
		entries++;
	assert_int_equal(entries, 8 * 40);
}

#define AT(level)                                                              \
	TEST_WITH(every_operation_ends_once, #level,                           \
		  &(enum fi_threading){level})

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		AT(FI_THREAD_SAFE),
		AT(FI_THREAD_FID),
		AT(FI_THREAD_ENDPOINT),
		AT(FI_THREAD_COMPLETION),
		AT(FI_THREAD_DOMAIN),
		TEST(endpoints_come_and_go_while_their_cq_is_read),
	};

	return RUN_TESTS(tests, argc, argv);
}
