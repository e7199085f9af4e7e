/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_ext_sl.h>

#include "base/clock.h"
#include "probe.h"

#define API FI_VERSION(1, 17)

/* Calls @function, and records its name and result in @probe. */
#define TRY(probe, function, ...)                                              \
	((probe)->call = #function,                                            \
	 (probe)->error = (int) function(__VA_ARGS__))

void cli_probe_start(struct cli_probe *probe)
{
	memset(probe, 0, sizeof(*probe));
	probe->log_fd = getenv("FI_LOG_LEVEL") ? -1 : memfd_create("log", 0);
	probe->stderr_fd = probe->log_fd < 0 ? -1 : dup(STDERR_FILENO);
	if (probe->stderr_fd >= 0)
		dup2(probe->log_fd, STDERR_FILENO);
}

static void probe_restore_stderr(const struct cli_probe *probe)
{
	if (probe->stderr_fd >= 0) {
		dup2(probe->stderr_fd, STDERR_FILENO);
		close(probe->stderr_fd);
	}
	if (probe->log_fd >= 0)
		close(probe->log_fd);
}

struct sl_reason cli_probe_reason(const struct cli_probe *probe)
{
	struct sl_reason why = {0};
	ssize_t len = pread(probe->log_fd, why.text, sizeof(why.text) - 1, 0);

	for (ssize_t i = 0; i < len; i++) {
		if (why.text[i] == '\n')
			why.text[i] = i + 1 < len ? ' ' : '\0';
	}
	if (len <= 0)
		sl_fail(&why, 0, "%s failed: %s", probe->call,
			fi_strerror(-probe->error));
	return why;
}

static bool info_has_source(const struct fi_info *info, const union sl_ip *ip)
{
	const union sl_ip *own = info->src_addr;

	if (!own || own->sa.sa_family != ip->sa.sa_family)
		return false;
	if (ip->sa.sa_family == AF_INET)
		return own->in.sin_addr.s_addr == ip->in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&own->in6.sin6_addr, &ip->in6.sin6_addr);
}

/*
 * The job's own address is best, as the port's others may be in other
 * partitions. Else IPv4 is preferred, because a link-local IPv6 address cannot
 * be used until duplicate address detection has finished.
 */
static struct fi_info *info_choose(struct fi_info *list,
				   const union sl_ip *source)
{
	struct fi_info *ipv4 = NULL;

	for (struct fi_info *each = list; each; each = each->next) {
		if (info_has_source(each, source))
			return each;
		if (!ipv4 && each->addr_format == FI_SOCKADDR_IN)
			ipv4 = each;
	}
	return ipv4 ? ipv4 : list;
}

static int probe_get_info(struct cli_probe *probe, const char *provider,
			  enum fi_ep_type type, const char *device,
			  const union sl_ip *source)
{
	struct fi_info *hints = fi_allocinfo();

	probe->call = "fi_allocinfo";
	probe->error = -FI_ENOMEM;
	if (!hints)
		return probe->error;
	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_RX_CQ_DATA;
	hints->ep_attr->type = type;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				      FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->name = strdup(device);
	hints->fabric_attr->prov_name = strdup(provider);
	if (hints->domain_attr->name && hints->fabric_attr->prov_name)
		TRY(probe, fi_getinfo, API, NULL, NULL, 0, hints, &probe->list);
	fi_freeinfo(hints);
	if (!probe->error)
		probe->info = info_choose(probe->list, source);
	return probe->error;
}

static int probe_open_endpoint(struct cli_probe *probe, struct fi_info *info,
			       struct fid_ep **ep)
{
	return TRY(probe, fi_endpoint, probe->domain, info, ep, NULL) ||
	       TRY(probe, fi_ep_bind, *ep, &probe->eq->fid, 0) ||
	       TRY(probe, fi_ep_bind, *ep, &probe->cq->fid,
		   FI_TRANSMIT | FI_RECV) ||
	       TRY(probe, fi_enable, *ep);
}

/*
 * These calls go through the rdma-core functions that the provider intercepts.
 * The provider reports an error if it could not intercept one.
 */
static int probe_open_domain(struct cli_probe *probe)
{
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};
	struct fi_info *info = probe->info;

	return TRY(probe, fi_fabric, info->fabric_attr, &probe->fabric, NULL) ||
	       TRY(probe, fi_eq_open, probe->fabric, &eq_attr, &probe->eq,
		   NULL) ||
	       TRY(probe, fi_domain, probe->fabric, info, &probe->domain,
		   NULL) ||
	       TRY(probe, fi_mr_reg, probe->domain, probe->memory,
		   sizeof(probe->memory), FI_SEND | FI_RECV, 0, 0, 0,
		   &probe->mr, NULL) ||
	       TRY(probe, fi_cq_open, probe->domain, &cq_attr, &probe->cq,
		   NULL);
}

int cli_probe_open(struct cli_probe *probe, const char *provider,
		   enum fi_ep_type type, const char *device,
		   const union sl_ip *source)
{
	if (probe_get_info(probe, provider, type, device, source))
		return probe->error;
	/*
	 * rxm would look the address up again, which its domain does not need.
	 */
	if (type == FI_EP_RDM) {
		free(probe->info->src_addr);
		probe->info->src_addr = NULL;
		probe->info->src_addrlen = 0;
	}
	probe_open_domain(probe);
	return probe->error;
}

bool cli_probe_is_on_ofi_sl(struct cli_probe *probe)
{
	struct fi_sl_stats stats;

	return !TRY(probe, fi_sl_get_stats, &probe->domain->fid, &stats);
}

static int probe_start_connect(struct cli_probe *probe,
			       struct sockaddr_storage *name)
{
	struct fi_info *info = probe->info;
	size_t len = sizeof(*name);

	if (TRY(probe, fi_passive_ep, probe->fabric, info, &probe->listener,
		NULL) ||
	    TRY(probe, fi_pep_bind, probe->listener, &probe->eq->fid, 0) ||
	    TRY(probe, fi_listen, probe->listener) ||
	    TRY(probe, fi_getname, &probe->listener->fid, name, &len))
		return probe->error;

	/* verbs needs the destination address before it creates a QP. */
	free(info->dest_addr);
	info->dest_addr = malloc(len);
	info->dest_addrlen = info->dest_addr ? len : 0;
	if (info->dest_addr)
		memcpy(info->dest_addr, name, len);
	return probe_open_endpoint(probe, info, &probe->client) ||
	       TRY(probe, fi_connect, probe->client, name, NULL, 0);
}

static int probe_wait_connected(struct cli_probe *probe, int timeout)
{
	int64_t deadline = sl_deadline(timeout);
	struct fi_eq_err_entry failure = {0};
	struct fi_eq_cm_entry *entry;
	uint64_t event_buf[64];
	uint32_t event;

	entry = (struct fi_eq_cm_entry *) event_buf;
	for (int connected = 0; connected < 2;) {
		ssize_t ret = fi_eq_sread(probe->eq, &event, event_buf,
					  sizeof(event_buf),
					  sl_time_left(deadline), 0);

		if (ret == -FI_EAVAIL &&
		    fi_eq_readerr(probe->eq, &failure, 0) > 0)
			ret = -failure.err;
		if (ret == -FI_EAGAIN && sl_time_left(deadline))
			continue;
		probe->call = "connecting";
		probe->error = ret == -FI_EAGAIN ? -FI_ETIMEDOUT : (int) ret;
		if (ret < 0)
			return probe->error;

		connected += event == FI_CONNECTED;
		if (event != FI_CONNREQ || probe->request)
			continue;
		probe->request = entry->info;
		if (probe_open_endpoint(probe, probe->request,
					&probe->server) ||
		    TRY(probe, fi_accept, probe->server, NULL, 0))
			return probe->error;
	}
	return 0;
}

int cli_probe_connect(struct cli_probe *probe, int timeout)
{
	struct sockaddr_storage name;

	if (probe_start_connect(probe, &name))
		return probe->error;
	return probe_wait_connected(probe, timeout);
}

void cli_probe_end(struct cli_probe *probe)
{
	/* Each of these objects has its fid as its first member. */
	void *objects[] = {probe->server, probe->client, probe->listener,
			   probe->cq,	  probe->mr,	 probe->domain,
			   probe->eq,	  probe->fabric};

	for (size_t i = 0; i < SL_COUNT(objects); i++) {
		if (objects[i])
			fi_close(objects[i]);
	}
	fi_freeinfo(probe->request);
	fi_freeinfo(probe->list);
	probe_restore_stderr(probe);
}
