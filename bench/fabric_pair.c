/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "fabric_pair.h"

void fabric_failed(const char *call, long ret)
{
	errx(EXIT_FAILURE, "%s: %s", call, fi_strerror((int) -ret));
}

struct fi_info *fabric_find(const struct setup *setup, enum fi_ep_type type,
			    const char *service, uint64_t flags)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	int ret;

	if (!hints)
		fabric_failed("fi_allocinfo", -FI_ENOMEM);
	hints->caps = type == FI_EP_RDM ? FI_TAGGED : FI_MSG;
	if (setup->usage == AS_MPI) {
		hints->caps |= FI_DIRECTED_RECV;
		hints->domain_attr->cq_data_size = sizeof(uint32_t);
	}
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->ep_attr->type = type;
	hints->domain_attr->threading = setup->threading ?: FI_THREAD_DOMAIN;
	/* Otherwise rxm gives FI_THREAD_SAFE, whatever is asked for. */
	if (type == FI_EP_RDM)
		hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->mr_mode =
		FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	if (setup->usage != AS_MPI)
		hints->domain_attr->mr_mode |= FI_MR_LOCAL;
	/* With ibacm, verbs would give a destination that no listener takes. */
	if (!(flags & FI_SOURCE))
		hints->addr_format = FI_SOCKADDR;
	hints->fabric_attr->prov_name = strdup(setup->variant);
	ret = fi_getinfo(FI_VERSION(1, 17), setup->address, service, flags,
			 hints, &info);
	fi_freeinfo(hints);
	fabric_must(setup->variant, ret);
	if (strcmp(info->fabric_attr->prov_name, setup->variant) != 0)
		errx(EXIT_FAILURE, "asked for %s and got %s", setup->variant,
		     info->fabric_attr->prov_name);
	if (setup->threading &&
	    info->domain_attr->threading != setup->threading)
		errx(EXIT_FAILURE, "%s gave another threading level",
		     setup->variant);
	return info;
}

void fabric_open_end(struct fabric_pair *pair, struct fabric_end *end,
		     size_t size)
{
	struct fi_cq_attr attr = {
		.size = 1024,
		.format = pair->info->ep_attr->type == FI_EP_RDM
				  ? FI_CQ_FORMAT_TAGGED
				  : FI_CQ_FORMAT_MSG,
	};

	MUST(fi_domain, pair->fabric, pair->info, &end->domain, NULL);
	MUST(fi_cq_open, end->domain, &attr, &end->cq, NULL);
	end->buffer = allocate(size);
	MUST(fi_mr_reg, end->domain, end->buffer, size, FI_SEND | FI_RECV, 0, 0,
	     0, &end->mr, NULL);
	end->desc = fi_mr_desc(end->mr);
}

struct fabric_pair *fabric_open(const struct setup *setup, enum fi_ep_type type)
{
	struct fabric_pair *pair = allocate(sizeof(*pair));

	pair->info = fabric_find(setup, type, NULL, FI_SOURCE);
	MUST(fi_fabric, pair->info->fabric_attr, &pair->fabric, NULL);
	fabric_open_end(pair, &pair->sender, setup->size_max);
	fabric_open_end(pair, &pair->receiver, setup->size_max);
	return pair;
}

struct fid_ep *fabric_endpoint(struct fabric_end *end, struct fi_info *info,
			       struct fid *other)
{
	struct fid_ep *ep;

	MUST(fi_endpoint, end->domain, info, &ep, NULL);
	MUST(fi_ep_bind, ep, &end->cq->fid, FI_TRANSMIT | FI_RECV);
	MUST(fi_ep_bind, ep, other, 0);
	MUST(fi_enable, ep);
	return ep;
}

static _Noreturn void read_failed(struct fid_cq *cq, int ret)
{
	struct fi_cq_err_entry error = {0};

	if (ret == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) > 0)
		fabric_failed("a transfer failed", -error.err);
	fabric_failed("fi_cq_read", ret);
}

/* Returns how many of @left completions are still to come. */
static int drain_cq(struct fid_cq *cq, int left, size_t count)
{
	struct fi_cq_tagged_entry entries[WINDOW_MAX];

	while (left) {
		int ret = (int) fi_cq_read(cq, entries, count);

		if (ret < 0) {
			if (ret != -FI_EAGAIN)
				read_failed(cq, ret);
			break;
		}
		left -= ret;
	}
	return left;
}

bool fabric_drain(void *arg, const struct load *load)
{
	struct fabric_pair *pair = arg;
	struct fabric_end *tx = &pair->sender, *rx = &pair->receiver;

	tx->left = drain_cq(tx->cq, tx->left, load->read);
	rx->left = drain_cq(rx->cq, rx->left, load->read);
	return !tx->left && !rx->left;
}

void fabric_read_empty(void *arg, const struct load *load)
{
	struct fid_cq *cq = ((struct fabric_pair *) arg)->receiver.cq;
	struct fi_cq_tagged_entry entries[WINDOW_MAX];

	for (int left = load->window; left; left--) {
		if (fi_cq_read(cq, entries, load->read) != -FI_EAGAIN)
			errx(EXIT_FAILURE, "the CQ was not empty");
	}
}
