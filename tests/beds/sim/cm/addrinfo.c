/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* rdma_getaddrinfo(), for numeric names and "localhost": it asks no server. */
#include <netdb.h>

#include "cm/cm.h"

static void put(struct sockaddr **to, socklen_t *to_length, const void *from,
		socklen_t length)
{
	if (*to || !length)
		return;
	*to = memcpy(sim_alloc(length), from, length);
	*to_length = length;
}

static int look_up(const char *node, const char *service,
		   struct rdma_addrinfo *info)
{
	bool passive = info->ai_flags & RAI_PASSIVE;
	struct addrinfo *found,
		hints = {
			.ai_flags = AI_NUMERICHOST | (passive ? AI_PASSIVE : 0),
			.ai_family =
				info->ai_family == AF_IB ? 0 : info->ai_family,
			.ai_socktype = SOCK_STREAM,
		};
	int ret;

	if (node && !strcmp(node, "localhost"))
		node = "127.0.0.1";
	ret = getaddrinfo(node, service, &hints, &found);
	if (ret)
		return ret;
	info->ai_family = found->ai_family;
	if (passive)
		put(&info->ai_src_addr, &info->ai_src_len, found->ai_addr,
		    found->ai_addrlen);
	else
		put(&info->ai_dst_addr, &info->ai_dst_len, found->ai_addr,
		    found->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

int rdma_getaddrinfo(const char *node, const char *service,
		     const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res)
{
	static const struct rdma_addrinfo none;
	struct rdma_addrinfo *info;
	int ret = 0;

	if (!node && !service && !hints)
		return cm_result(EINVAL);
	if (!hints)
		hints = &none;
	info = sim_alloc(sizeof(*info));
	info->ai_flags = hints->ai_flags;
	info->ai_family = hints->ai_family;
	info->ai_qp_type = hints->ai_qp_type ? hints->ai_qp_type : IBV_QPT_RC;
	info->ai_port_space =
		hints->ai_port_space ? hints->ai_port_space : RDMA_PS_TCP;

	if (node || service)
		ret = look_up(node, service, info);
	else
		put(&info->ai_dst_addr, &info->ai_dst_len, hints->ai_dst_addr,
		    hints->ai_dst_len);
	if (ret) {
		free(info);
		errno = EADDRNOTAVAIL;
		return ret;
	}
	put(&info->ai_src_addr, &info->ai_src_len, hints->ai_src_addr,
	    hints->ai_src_len);
	*res = info;
	return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	while (res) {
		struct rdma_addrinfo *next = res->ai_next;

		free(res->ai_src_addr);
		free(res->ai_dst_addr);
		free(res);
		res = next;
	}
}
