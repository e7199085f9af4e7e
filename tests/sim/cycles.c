/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connections come and go, and leave nothing behind. */
#include <malloc.h>

#include "support/hosts.h"

#define WARM_UP 300 /* more than the reports that a fabric keeps */
#define CYCLES 10000

enum ending {
	CLOSE,
	SHUT_DOWN,
	REJECT,
	GIVE_UP
};

struct footprint {
	size_t heap;
	int descriptors;
	uint64_t objects;
};

/* Under a sanitizer the heap reads as 0, and LeakSanitizer judges instead. */
static struct footprint footprint(void)
{
	struct mallinfo2 heap = mallinfo2();
	struct footprint now = {heap.uordblks + heap.hblkhd, open_descriptors(),
				sim_cm_ids()};

	for (int host = 0; host < 2; host++) {
		struct sim_counts counts = sim_counts(host);

		now.objects +=
			counts.qps + counts.cqs + counts.mrs + counts.ahs;
	}
	return now;
}

/* The support library keeps what it opens until the test ends, so not here. */
static void open_endpoint(struct node *node, struct fi_info *info)
{
	OK(fi_endpoint(node->domain, info, &node->ep, NULL));
	OK(fi_ep_bind(node->ep, &node->eq->fid, 0));
	OK(fi_ep_bind(node->ep, &node->tx_cq->fid, FI_TRANSMIT));
	OK(fi_ep_bind(node->ep, &node->rx_cq->fid, FI_RECV));
}

/* Reads both EQs until @node has its event. */
static struct fi_info *await(struct node *node, struct node *other,
			     uint32_t want)
{
	struct fi_eq_err_entry error = {0};
	struct fi_eq_cm_entry entry = {0};
	uint32_t type;
	ssize_t ret;

	WAIT_WHILE((ret = fi_eq_read(node->eq, &type, &entry, sizeof(entry),
				     0)) == -FI_EAGAIN)
		fi_eq_read(other->eq, &type, &entry, sizeof(entry), FI_PEEK);
	if (ret == -FI_EAVAIL && fi_eq_readerr(node->eq, &error, 0) > 0)
		type = EVENT_ERROR;
	assert_int_equal(type, want);
	return entry.info;
}

static void accept_and_close(struct node *a, struct node *b,
			     struct fi_info *request, enum ending ending)
{
	open_endpoint(b, request);
	OK(fi_accept(b->ep, NULL, 0));
	await(a, b, FI_CONNECTED);
	await(b, a, FI_CONNECTED);
	transfer(a, b, 0, 1);
	recv_words(b, 1, 1);
	if (ending == SHUT_DOWN) {
		OK(fi_shutdown(a->ep, 0));
		await(b, a, FI_SHUTDOWN);
	}
	OK(fi_close(&b->ep->fid));
	expect_canceled(b->rx_cq, 1, 1);
}

static void cycle(struct node *a, struct node *b, struct fi_info *info,
		  enum ending ending)
{
	struct fi_info *request;

	open_endpoint(a, info);
	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	request = ending == GIVE_UP ? NULL : await(b, a, FI_CONNREQ);
	if (ending == REJECT) {
		OK(fi_reject(b->pep, request->handle, NULL, 0));
		await(a, b, EVENT_ERROR);
	} else if (request) {
		accept_and_close(a, b, request, ending);
	}
	fi_freeinfo(request);
	OK(fi_close(&a->ep->fid));
}

static void cycles_leak_no_memory_descriptor_or_device_object(void **state)
{
	enum ending ending = (uintptr_t) *state;
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);
	struct node *other = host_open(2, NULL);
	struct fi_info *info = info_towards(a, b);
	int cycles = ending == CLOSE ? CYCLES : CYCLES / 10;
	struct footprint before;

	/* The resolver's thread opens its descriptors in its own time. */
	cycle(a, other, info_towards(a, other), CLOSE);
	/*
	 * Each is closed while its path is being looked up. A frozen SA would
	 * keep every retry on the heap.
	 */
	if (ending == GIVE_UP)
		sim_set_sa(&(struct sim_sa){.drop_percent = 100});
	for (int i = 0; i < WARM_UP; i++)
		cycle(a, b, info, ending);
	before = footprint();
	for (int i = 0; i < cycles; i++)
		cycle(a, b, info, ending);

	/* That thread may also still hold a query that was given up. */
	WAIT_UNTIL(footprint().descriptors <= before.descriptors);
	WAIT_UNTIL(footprint().objects <= before.objects);
	/* The smallest allocation takes 32 bytes. */
	WAIT_UNTIL(footprint().heap <= before.heap + 8UL * cycles);
}

#define ENDING(label, ending)                                                  \
	SIM_TEST_WITH(cycles_leak_no_memory_descriptor_or_device_object,       \
		      label, ending)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		ENDING("10,000 closed", CLOSE),
		ENDING("1,000 shut down", SHUT_DOWN),
		ENDING("1,000 rejected", REJECT),
		ENDING("1,000 given up", GIVE_UP),
	};

	return RUN_TESTS(tests, argc, argv);
}
