/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Posts more receives than the device holds, and prints how many are waiting.
 *
 *   cc stats.c $(pkg-config --cflags --libs ofi_sl) -o stats
 *   FI_PROVIDER="verbs;ofi_sl" ./stats ADAPTER-IP-ADDRESS
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_ext_sl.h>

static void check(const char *call, int ret)
{
	if (ret) {
		fprintf(stderr, "%s: %s\n", call, fi_strerror(-ret));
		exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};
	struct fi_eq_attr eq_attr = {0};
	struct fi_sl_stats stats = {0};
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_eq *eq;
	struct fid_ep *ep;
	int posted = 0;

	check("fi_allocinfo", hints ? 0 : -FI_ENOMEM);
	check("usage: stats ADDRESS", argc == 2 ? 0 : -FI_EINVAL);
	hints->caps = FI_MSG;
	hints->mode = FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	check("fi_getinfo",
	      fi_getinfo(FI_VERSION(1, 17), argv[1], NULL, 0, hints, &info));
	check("fi_fabric", fi_fabric(info->fabric_attr, &fabric, NULL));
	check("fi_domain", fi_domain(fabric, info, &domain, NULL));
	check("fi_eq_open", fi_eq_open(fabric, &eq_attr, &eq, NULL));
	check("fi_cq_open", fi_cq_open(domain, &cq_attr, &cq, NULL));
	check("fi_endpoint", fi_endpoint(domain, info, &ep, NULL));
	check("fi_ep_bind", fi_ep_bind(ep, &eq->fid, 0));
	check("fi_ep_bind", fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	check("fi_enable", fi_enable(ep));

	while (posted < 1000 && !fi_recv(ep, NULL, 0, NULL, 0, NULL))
		posted++;
	/* On any other provider, this returns -FI_ENOSYS. */
	check("fi_sl_get_stats", fi_sl_get_stats(&ep->fid, &stats));
	printf("%d receives: %" PRIu64 " on the device, %" PRIu64 " waiting\n",
	       posted, stats.rx_requests, stats.rx_backlog);

	fi_close(&ep->fid);
	fi_close(&eq->fid);
	fi_close(&cq->fid);
	fi_close(&domain->fid);
	fi_close(&fabric->fid);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return EXIT_SUCCESS;
}
