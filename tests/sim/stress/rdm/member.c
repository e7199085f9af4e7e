/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A member's objects. All but its endpoint and counters outlast a restart. */
#include <arpa/inet.h>

#include "stress.h"

#define FIRST_PORT 5000
#define MAX_READ 20

static struct sockaddr_in address_of(const struct member *member)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port =
			htons(FIRST_PORT + member->worker->number * MEMBERS +
			      member->number)};

	MUST(inet_pton(AF_INET, sim_address(member->host, 1),
		       &address.sin_addr) == 1);
	return address;
}

static int insert(struct member *member, int peer)
{
	struct sockaddr_in address = address_of(&member->worker->members[peer]);
	fi_addr_t index;

	if (fi_av_insert(member->av, &address, 1, &index, 0, NULL) != 1)
		return -FI_ENOMEM;
	MUST(index == (fi_addr_t) peer);
	return 0;
}

void member_open(struct member *member)
{
	struct worker *worker = member->worker;
	struct fid_domain *domain = member->site->domain;
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED,
				     .wait_obj = worker->sleeps ? FI_WAIT_FD
								: FI_WAIT_NONE};
	struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
	struct fi_atomic_attr atomic;

	PERSIST(fi_av_open(domain, &av_attr, &member->av, NULL));
	PERSIST(fi_cq_open(domain, &cq_attr, &member->cqs[0], NULL));
	member->cqs[1] = member->cqs[0];
	if (roll(worker, 2))
		PERSIST(fi_cq_open(domain, &cq_attr, &member->cqs[1], NULL));
	PERSIST(fi_mr_reg(domain, member, sizeof(*member),
			  FI_SEND | FI_RECV | FI_READ | FI_WRITE |
				  FI_REMOTE_READ | FI_REMOTE_WRITE,
			  0, 0, 0, &member->mr, NULL));
	for (int i = 0; i < MAX_PIECES; i++) {
		if (member->site->info->domain_attr->mr_mode & FI_MR_LOCAL)
			member->descs[i] = fi_mr_desc(member->mr);
	}
	ALWAYS(fi_query_atomic(domain, FI_UINT64, FI_CSWAP, &atomic,
			       FI_COMPARE_ATOMIC));
	for (int peer = 0; peer < MEMBERS; peer++) {
		PERSIST(insert(member, peer));
		member->flows[peer].width =
			1 + roll(worker, MIN(atomic.count, CELLS));
	}
}

void member_close(struct member *member)
{
	ALWAYS(fi_close(&member->mr->fid));
	if (member->cqs[1] != member->cqs[0])
		ALWAYS(fi_close(&member->cqs[1]->fid));
	ALWAYS(fi_close(&member->cqs[0]->fid));
	ALWAYS(fi_close(&member->av->fid));
}

static void bind_endpoint(struct member *member)
{
	size_t min_multi_recv = sizeof(uint32_t) + roll(member->worker, 200);
	struct fid_ep *ep = member->ep;

	ALWAYS(fi_ep_bind(ep, &member->av->fid, 0));
	ALWAYS(fi_ep_bind(
		ep, &member->cqs[0]->fid,
		FI_TRANSMIT |
			(member->selective ? FI_SELECTIVE_COMPLETION : 0)));
	ALWAYS(fi_ep_bind(ep, &member->cqs[1]->fid, FI_RECV));
	if (member->tx_cntr) {
		ALWAYS(fi_ep_bind(ep, &member->tx_cntr->fid,
				  FI_SEND | FI_READ | FI_WRITE));
		ALWAYS(fi_ep_bind(ep, &member->rx_cntr->fid, FI_RECV));
	}
	ALWAYS(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
			 &min_multi_recv, sizeof(min_multi_recv)));
}

static int open_endpoint(struct member *member)
{
	struct sockaddr_in address = address_of(member);
	struct fi_info info = *member->site->info;
	struct fi_tx_attr tx_attr = *info.tx_attr;
	int ret;

	tx_attr.op_flags = FI_COMPLETION;
	if (roll(member->worker, 2))
		tx_attr.size = 1;
	info.tx_attr = &tx_attr;
	info.src_addr = &address;
	info.src_addrlen = sizeof(address);
	member->host_deaths = host_deaths(member->host);
	ret = fi_endpoint(member->site->domain, &info, &member->ep, NULL);
	if (ret)
		return ret;
	bind_endpoint(member);
	ret = fi_enable(member->ep);
	if (ret)
		ALWAYS(fi_close(&member->ep->fid));
	return ret;
}

void member_start(struct member *member)
{
	struct fid_domain *domain = member->site->domain;
	struct fi_cntr_attr attr = {.events = FI_CNTR_EVENTS_COMP};

	member->selective = roll(member->worker, 2);
	if (roll(member->worker, 2)) {
		PERSIST(fi_cntr_open(domain, &attr, &member->tx_cntr, NULL));
		PERSIST(fi_cntr_open(domain, &attr, &member->rx_cntr, NULL));
	}
	member->posted = member->failed = member->injected = 0;
	member->delivered = 0;
	PERSIST(open_endpoint(member));
	member->worker->tally.opened++;
}

/* What is open at the close makes no entry. */
void member_stop(struct member *member)
{
	ALWAYS(fi_close(&member->ep->fid));
	member->ep = NULL;
	member_drain(member);
	breaks_note_close(member);
	for (int i = 0; i < OPS; i++)
		member->sends[i].open = member->receives[i].open = false;
	if (member->tx_cntr) {
		ALWAYS(fi_close(&member->tx_cntr->fid));
		ALWAYS(fi_close(&member->rx_cntr->fid));
	}
	member->tx_cntr = member->rx_cntr = NULL;
}

/* A receive that names a removed address would never match again. */
void member_forget(struct member *member, int peer)
{
	fi_addr_t index = peer;

	for (int i = 0; i < OPS; i++) {
		if (member->receives[i].open &&
		    member->receives[i].peer == peer)
			return;
	}
	breaks_note(member, peer);
	ALWAYS(fi_av_remove(member->av, &index, 1, 0));
	PERSIST(insert(member, peer));
}

bool member_is_dead(const struct member *member)
{
	return member->ep && member->host_deaths != host_deaths(member->host);
}

bool member_read(struct member *member, int cq)
{
	struct fi_cq_tagged_entry entries[MAX_READ];
	struct fi_cq_err_entry entry = {0};
	fi_addr_t sources[MAX_READ];
	ssize_t got =
		fi_cq_readfrom(member->cqs[cq], entries,
			       1 + roll(member->worker, MAX_READ), sources);

	if (got == -FI_EAGAIN)
		return false;
	if (got == -FI_EAVAIL) {
		MUST(fi_cq_readerr(member->cqs[cq], &entry, 0) == 1);
		MUST(entry.err > 0);
		model_entry(member, &entry, FI_ADDR_NOTAVAIL);
		return true;
	}
	if (got <= 0)
		violation(__FILE__, __LINE__, "fi_cq_readfrom()", got);
	for (ssize_t i = 0; i < got; i++) {
		memcpy(&entry, &entries[i], sizeof(entries[i]));
		model_entry(member, &entry, sources[i]);
	}
	return true;
}

bool member_drain(struct member *member)
{
	bool found = false;

	while (member_read(member, 0) || member_read(member, 1))
		found = true;
	return found;
}

/* They are used in turn, so that a second entry finds its operation closed. */
struct op *member_free_op(struct member *member, struct op *ops, uint32_t *next,
			  uint32_t reserved)
{
	for (uint32_t i = reserved; i < OPS; i++) {
		struct op *op = &ops[(*next)++ % (OPS - reserved)];

		op->member = member;
		if (!op->open)
			return op;
	}
	return NULL;
}
