/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The resolver's threads must live only while a domain is open, because
 * libfabric patches libc when the first domain opens and the last one closes.
 */
#include <glob.h>

#include "support/paths.h"

static int resolver_threads(void)
{
	glob_t names;
	int count = 0;

	OK(glob("/proc/self/task/*/comm", 0, NULL, &names));
	for (size_t i = 0; i < names.gl_pathc; i++) {
		FILE *file = fopen(names.gl_pathv[i], "re");
		char name[16];

		if (!file)
			continue;
		count += fgets(name, sizeof(name), file) &&
			 !strncmp(name, "ofi_sl-", strlen("ofi_sl-"));
		fclose(file);
	}
	globfree(&names);
	return count;
}

static struct fid_domain *domain_open(struct fid_fabric *fabric,
				      struct fi_info *info)
{
	struct fid_domain *domain;

	OK(fi_domain(fabric, info, &domain, NULL));
	own(&domain->fid);
	return domain;
}

/* A synchronous insert waits for the address's path. */
static void look_up(struct fid_domain *domain, const void *name)
{
	struct fi_av_attr attr = {.type = FI_AV_MAP};
	struct fid_av *av;
	fi_addr_t address;

	OK(fi_av_open(domain, &attr, &av, NULL));
	own(&av->fid);
	RETURNS(fi_av_insert(av, name, 1, &address, 0, NULL), 1);
	close_now(&av->fid);
}

static void name_endpoint(struct fid_domain *domain, struct fi_info *info,
			  void *name)
{
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_MSG};
	struct fi_av_attr av_attr = {.type = FI_AV_MAP};
	size_t size = DATAGRAM_NAME;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_ep *ep;

	OK(fi_cq_open(domain, &cq_attr, &cq, NULL));
	OK(fi_av_open(domain, &av_attr, &av, NULL));
	OK(fi_endpoint(domain, info, &ep, NULL));
	OK(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	OK(fi_ep_bind(ep, &av->fid, 0));
	OK(fi_enable(ep));
	OK(fi_getname(&ep->fid, name, &size));
	OK(fi_close(&ep->fid));
	OK(fi_close(&av->fid));
	OK(fi_close(&cq->fid));
}

static void the_threads_end_with_the_last_domain_and_start_again(void **state)
{
	struct fid_domain *first, *second;
	char name[DATAGRAM_NAME];
	struct fid_fabric *fabric;
	struct fi_info *info;
	uint64_t queries;

	use_source(state);
	OK(fi_getinfo(API_VERSION, NULL, NULL, 0,
		      node_hints(OPTIONS(.type = FI_EP_DGRAM)), &info));
	own_info(info);
	OK(fi_fabric(info->fabric_attr, &fabric, NULL));
	own(&fabric->fid);

	for (int round = 0; round < 2; round++) {
		first = domain_open(fabric, info);
		second = domain_open(fabric, info);
		name_endpoint(first, info, name);

		/* Nobody watched the port, so no older path may be used. */
		queries = sim_sa_counts().queries;
		look_up(first, name);
		REQUIRE(sim_sa_counts().queries > queries);

		close_now(&first->fid);
		REQUIRE(resolver_threads() > 0);
		close_now(&second->fid);
		/* A thread stays in /proc for a moment after it is joined. */
		WAIT_WHILE(resolver_threads())
			continue;
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(
			the_threads_end_with_the_last_domain_and_start_again),
	};

	return RUN_TESTS(tests, argc, argv);
}
