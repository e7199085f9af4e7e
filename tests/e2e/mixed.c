/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The three endpoint types in one process, opened and used by several threads.
 */
#include <unistd.h>

#include "support/e2e.h"

#define MESSAGES 100
#define ROUNDS 2

/* Returns the error of a failed call from the function that made it. */
#define TRY(call)                                                              \
	do {                                                                   \
		long error_ = (call);                                          \
		if (error_ < 0)                                                \
			return error_;                                         \
	} while (0)

/* What a thread opens. It sends to itself, and closes @fids from the end. */
struct loop {
	const struct fi_info *hints;
	const char *address;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct fid_cq *cq;
	struct fid_mr *mr;
	struct fid_ep *from, *to;
	fi_addr_t peer;
	struct fid *fids[8];
	size_t count;
	uint64_t buffer[PREFIX / WORD + 1];
};

#define OPEN(call, object)                                                     \
	do {                                                                   \
		TRY(call);                                                     \
		loop->fids[loop->count++] = &(object)->fid;                    \
	} while (0)

static bool may_retry(ssize_t ret)
{
	if (ret != -FI_EAGAIN || threads_must_stop)
		return false;
	usleep(200);
	return true;
}

static long open_endpoint(struct loop *loop, struct fi_info *info,
			  struct fid *other, struct fid_ep **ep)
{
	OPEN(fi_endpoint(loop->domain, info, ep, NULL), *ep);
	TRY(fi_ep_bind(*ep, other, 0));
	TRY(fi_ep_bind(*ep, &loop->cq->fid, FI_TRANSMIT | FI_RECV));
	return fi_enable(*ep);
}

static long next_event(struct loop *loop, struct fi_eq_cm_entry *entry)
{
	uint32_t type;

	return fi_eq_sread(loop->eq, &type, entry, sizeof(*entry), PATIENCE_MS,
			   0);
}

static long connect_to_self(struct loop *loop)
{
	struct fi_info *info = loop->info;
	struct fi_eq_attr attr = {0};
	struct fi_eq_cm_entry entry;
	struct fid_pep *pep;
	long ret;

	OPEN(fi_eq_open(loop->fabric, &attr, &loop->eq, NULL), loop->eq);
	OPEN(fi_passive_ep(loop->fabric, info, &pep, NULL), pep);
	TRY(fi_pep_bind(pep, &loop->eq->fid, 0));
	TRY(fi_listen(pep));
	info->dest_addrlen = info->src_addrlen;
	info->dest_addr = malloc(info->dest_addrlen);
	TRY(fi_getname(&pep->fid, info->dest_addr, &info->dest_addrlen));

	TRY(open_endpoint(loop, info, &loop->eq->fid, &loop->from));
	TRY(fi_connect(loop->from, info->dest_addr, NULL, 0));
	TRY(next_event(loop, &entry));
	ret = open_endpoint(loop, entry.info, &loop->eq->fid, &loop->to);
	fi_freeinfo(entry.info);
	TRY(ret);
	TRY(fi_accept(loop->to, NULL, 0));
	TRY(next_event(loop, &entry));
	return next_event(loop, &entry);
}

static long address_self(struct loop *loop)
{
	struct fi_av_attr attr = {0};
	uint64_t name[16];
	size_t len = sizeof(name);
	struct fid_av *av;

	OPEN(fi_av_open(loop->domain, &attr, &av, NULL), av);
	TRY(open_endpoint(loop, loop->info, &av->fid, &loop->from));
	loop->to = loop->from;
	TRY(fi_getname(&loop->to->fid, name, &len));
	return fi_av_insert(av, name, 1, &loop->peer, 0, NULL);
}

static long open_all(struct loop *loop)
{
	struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_MSG};

	TRY(fi_getinfo(API_VERSION, loop->address, NULL,
		       loop->address ? FI_SOURCE : 0, loop->hints,
		       &loop->info));
	if (strcmp(loop->info->fabric_attr->prov_name, LAYERED) != 0)
		return -FI_EOTHER;
	OPEN(fi_fabric(loop->info->fabric_attr, &loop->fabric, NULL),
	     loop->fabric);
	OPEN(fi_domain(loop->fabric, loop->info, &loop->domain, NULL),
	     loop->domain);
	OPEN(fi_cq_open(loop->domain, &attr, &loop->cq, NULL), loop->cq);
	OPEN(fi_mr_reg(loop->domain, loop->buffer, sizeof(loop->buffer),
		       FI_RECV, 0, 0, 0, &loop->mr, NULL),
	     loop->mr);
	return loop->info->ep_attr->type == FI_EP_MSG ? connect_to_self(loop)
						      : address_self(loop);
}

static long pass_message(struct loop *loop, uint64_t value)
{
	struct fi_cq_msg_entry entry;
	ssize_t ret;

	TRY(fi_recv(loop->to, loop->buffer, sizeof(loop->buffer),
		    fi_mr_desc(loop->mr), FI_ADDR_UNSPEC, NULL));
	while (may_retry(ret = fi_inject(loop->from, &value, WORD, loop->peer)))
		(void) fi_cq_read(loop->cq, NULL, 0);
	TRY(ret);
	while (may_retry(ret = fi_cq_read(loop->cq, &entry, 1)))
		continue;
	TRY(ret);
	return loop->buffer[entry.len / WORD - 1] == value ? 0 : -FI_EOTHER;
}

/* Returns how many requests ofi_sl has counted. */
static long use_all(struct loop *loop)
{
	struct fi_sl_stats stats = {0};

	TRY(open_all(loop));
	for (size_t i = 0; i < MESSAGES; i++)
		TRY(pass_message(loop, word(i)));
	TRY(fi_sl_get_stats(&loop->domain->fid, &stats));
	return (long) stats.tx_requests;
}

static long run_rounds(void *arg)
{
	struct loop *loop = arg;
	long total = 0;

	for (int round = 0; round < ROUNDS; round++) {
		long requests = use_all(loop);

		while (loop->count)
			TRY(fi_close(loop->fids[--loop->count]));
		fi_freeinfo(loop->info);
		loop->info = NULL;
		TRY(requests);
		total += requests;
	}
	return total;
}

static void threads_open_and_use_every_type_at_once(void **state)
{
	const enum fi_ep_type types[] = {FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM};
	struct thread *threads[2 * COUNT(types)];
	struct loop *loops = scratch(COUNT(threads) * sizeof(*loops));

	/*
	 * With the first domain, libfabric rewrites the code of madvise() and
	 * the like, which crashes a thread that is inside one. A stock domain
	 * has that done now, and leaves the first use of ofi_sl to the threads.
	 */
	node_open(OPTIONS(.provider = STOCK));
	for (size_t i = 0; i < COUNT(threads); i++) {
		enum fi_ep_type type = types[i % COUNT(types)];

		loops[i].hints = node_hints(OPTIONS(.type = type));
		loops[i].address = type == FI_EP_DGRAM ? NULL : test_address();
	}
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = thread_start(run_rounds, &loops[i]);
	for (size_t i = 0; i < COUNT(threads); i++) {
		long requests = thread_result(threads[i]);

		OK(requests < 0 ? requests : 0);
		assert_true(requests >= (long) ROUNDS * MESSAGES);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(threads_open_and_use_every_type_at_once),
	};

	return RUN_TESTS(tests, argc, argv);
}
