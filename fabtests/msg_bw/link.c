/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sets up, watches and closes one end of a connection. */
#include <netdb.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link.h"
#include "util.h"

#define API_VERSION FI_VERSION(1, 17)

/* Reading the EQ is a system call, so a busy wait seldom does it. */
#define TURNS_PER_CHECK 256
#define NAP_US 1000

/* Providers hand over as much connection data as their transport pads to. */
union cm_event {
	struct fi_eq_cm_entry entry;
	uint8_t room[sizeof(struct fi_eq_cm_entry) + 256];
};

static bool copy_name(char **copy, const char *name)
{
	*copy = name ? strdup(name) : NULL;
	return *copy || !name;
}

static struct fi_info *make_hints(const struct link_config *config)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		return NULL;
	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_MSG;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = config->threading;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	if (copy_name(&hints->fabric_attr->prov_name, config->provider) &&
	    copy_name(&hints->domain_attr->name, config->domain))
		return hints;
	fi_freeinfo(hints);
	return NULL;
}

static bool in_domain(const struct fi_info *info, const char *name)
{
	return !name || (info->domain_attr->name &&
			 !strcmp(info->domain_attr->name, name));
}

/* Some providers ignore the domain in the hints, so it is checked here. */
static int first_match(struct link *link, const struct fi_info *hints,
		       const char *node, const char *service, uint64_t flags)
{
	struct fi_info *list, *info;
	int ret = fi_getinfo(API_VERSION, node, service, flags, hints, &list);

	if (ret)
		return ret;
	info = list;
	while (info && !in_domain(info, link->config.domain))
		info = info->next;
	if (info) {
		link->info = fi_dupinfo(info);
		ret = link->info ? 0 : -FI_ENOMEM;
	} else {
		ret = -FI_ENODATA;
	}
	fi_freeinfo(list);
	return ret;
}

static int find_provider(struct link *link, struct fi_info *hints,
			 const char *node, const char *service, uint64_t flags)
{
	const struct link_config *config = &link->config;
	int ret;

	ret = first_match(link, hints, node, service, flags);
	if (ret) {
		complain("no connected endpoint matches provider %s, domain %s "
			 "and address %s: %s",
			 config->provider ?: "(any)", config->domain ?: "(any)",
			 node ?: "(any)", fi_strerror(-ret));
		return ret;
	}
	if (link->info->tx_attr->size >= config->depth &&
	    link->info->rx_attr->size >= config->depth)
		return 0;

	/* Asking for a size at once would shrink the default queues. */
	fi_freeinfo(link->info);
	link->info = NULL;
	hints->tx_attr->size = config->depth;
	hints->rx_attr->size = config->depth;
	ret = first_match(link, hints, node, service, flags);
	if (ret)
		complain("the provider's queues cannot hold a window of %zu",
			 config->depth);
	return ret;
}

static int open_fabric(struct link *link)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};

	return CALL(fi_fabric, link->info->fabric_attr, &link->fabric, NULL)
		       ?: CALL(fi_eq_open, link->fabric, &attr, &link->eq,
			       NULL);
}

static int open_buffer(struct link *link)
{
	size_t size = link->config.buffer_size ?: 1;
	void *buffer;
	int ret;

	if (posix_memalign(&buffer, sysconf(_SC_PAGESIZE), size)) {
		complain("no memory for %zu bytes of buffers", size);
		return -FI_ENOMEM;
	}
	link->buffer = memset(buffer, 0, size);
	ret = fi_mr_reg(link->domain, buffer, size, FI_SEND | FI_RECV, 0, 0, 0,
			&link->mr, NULL);
	if (ret) {
		complain("cannot register %zu bytes (see ulimit -l): %s", size,
			 fi_strerror(-ret));
		return ret;
	}
	link->desc = fi_mr_desc(link->mr);
	return 0;
}

static int open_cq(struct link *link, struct fid_cq **cq, uint64_t direction)
{
	struct fi_cq_attr attr = {
		.size = link->config.depth + 1,
		.format = FI_CQ_FORMAT_MSG,
	};
	int ret = CALL(fi_cq_open, link->domain, &attr, cq, NULL);

	return ret ?: CALL(fi_ep_bind, link->ep, &(*cq)->fid, direction);
}

static int open_endpoint(struct link *link, struct fi_info *info)
{
	int ret;

	ret = CALL(fi_domain, link->fabric, info, &link->domain, NULL);
	if (ret)
		return ret;
	ret = CALL(fi_endpoint, link->domain, info, &link->ep, NULL);
	if (ret)
		return ret;
	ret = CALL(fi_ep_bind, link->ep, &link->eq->fid, 0);
	if (ret)
		return ret;
	ret = open_cq(link, &link->tx_cq, FI_TRANSMIT);
	if (ret)
		return ret;
	ret = open_cq(link, &link->rx_cq, FI_RECV);
	if (ret)
		return ret;
	ret = CALL(fi_enable, link->ep);
	return ret ?: open_buffer(link);
}

static int check_deadline(const struct link *link, struct link_wait *wait,
			  const char *awaited)
{
	unsigned int timeout = link->config.timeout;
	uint64_t now = now_ns();

	if (!wait->deadline)
		wait->deadline = now + timeout * NS_PER_SECOND;
	if (!timeout || now < wait->deadline)
		return 0;
	complain("timed out after %u s of waiting for %s", timeout, awaited);
	return -FI_ETIMEDOUT;
}

/* Returns 0 for trouble with the port, which the connection may outlast. */
static int eq_failed(struct link *link, int ret)
{
	struct fi_eq_err_entry error = {0};

	if (ret != -FI_EAVAIL || fi_eq_readerr(link->eq, &error, 0) < 0)
		return checked("fi_eq_read", ret);
	if (error.fid && error.fid->fclass == FI_CLASS_DOMAIN)
		return 0;
	complain("the connection failed: %s", fi_strerror(error.err));
	return error.err > 0 ? -error.err : -FI_EOTHER;
}

static int peer_closed(void)
{
	complain("the peer closed the connection");
	return -FI_ECONNRESET;
}

static void keep_greeting(struct link *link, const union cm_event *event,
			  size_t length)
{
	if (length <= sizeof(event->entry))
		return;
	length -= sizeof(event->entry);
	memcpy(link->greeting, event->entry.data,
	       length < LINK_GREETING_SIZE ? length : LINK_GREETING_SIZE);
}

/* A server has one client. */
static void turn_away(struct link *link, struct fi_info *request)
{
	if (link->listener)
		fi_reject(link->listener, request->handle, NULL, 0);
	fi_freeinfo(request);
}

static int await_event(struct link *link, uint32_t wanted, const char *awaited)
{
	struct link_wait wait = {0};
	union cm_event event;
	uint32_t type;
	ssize_t ret;

	for (;;) {
		ret = fi_eq_sread(link->eq, &type, &event, sizeof(event), 100,
				  0);
		if (ret >= 0 && type == wanted)
			break;
		if (ret >= 0 && type == FI_SHUTDOWN)
			return peer_closed();
		if (ret >= 0 && type == FI_CONNREQ)
			turn_away(link, event.entry.info);
		if (ret < 0 && ret != -FI_EAGAIN && ret != -FI_ETIMEDOUT &&
		    ret != -FI_EINTR) {
			ret = eq_failed(link, (int) ret);
			if (ret)
				return (int) ret;
		}
		if (check_deadline(link, &wait, awaited))
			return -FI_ETIMEDOUT;
	}
	if (type == FI_CONNREQ)
		link->request = event.entry.info;
	if (type == FI_CONNREQ || !link->listener)
		keep_greeting(link, &event, ret);
	return 0;
}

/* Returns 1 if the peer has disconnected, 0 if not, or an error. */
static int poll_shutdown(struct link *link)
{
	union cm_event event;
	uint32_t type;
	ssize_t ret = fi_eq_read(link->eq, &type, &event, sizeof(event), 0);

	if (ret == -FI_EAGAIN)
		return 0;
	if (ret < 0)
		return eq_failed(link, (int) ret);
	if (type == FI_CONNREQ)
		turn_away(link, event.entry.info);
	return type == FI_SHUTDOWN;
}

int link_listen(struct link *link, const struct link_config *config)
{
	struct fi_info *hints = make_hints(config);
	bool named = config->source || config->source_port;
	int ret;

	if (!hints)
		return checked("fi_allocinfo", -FI_ENOMEM);
	link->config = *config;
	ret = find_provider(link, hints, config->source, config->source_port,
			    named ? FI_SOURCE : 0);
	fi_freeinfo(hints);
	if (ret)
		return ret;
	ret = open_fabric(link);
	if (ret)
		return ret;
	ret = CALL(fi_passive_ep, link->fabric, link->info, &link->listener,
		   NULL);
	if (ret)
		return ret;
	ret = CALL(fi_pep_bind, link->listener, &link->eq->fid, 0);
	return ret ?: CALL(fi_listen, link->listener);
}

void link_describe(struct link *link, char *text, size_t size)
{
	struct sockaddr_storage address;
	size_t length = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (fi_getname(&link->listener->fid, &address, &length) ||
	    getnameinfo((struct sockaddr *) &address, length, host,
			sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		snprintf(text, size, "%s", link->info->domain_attr->name);
	else
		snprintf(text, size, "%s port %s", host, port);
}

int link_open_server(struct link *link)
{
	int ret = await_event(link, FI_CONNREQ, "a client");

	return ret ?: open_endpoint(link, link->request);
}

static int hint_local_peer(struct fi_info *hints, struct link *local)
{
	hints->addr_format = local->info->addr_format;
	hints->dest_addrlen = sizeof(struct sockaddr_storage);
	hints->dest_addr = calloc(1, hints->dest_addrlen);
	if (!hints->dest_addr)
		return checked("calloc", -FI_ENOMEM);
	return CALL(fi_getname, &local->listener->fid, hints->dest_addr,
		    &hints->dest_addrlen);
}

/* One fi_getinfo() resolves one address, and the server's needs it. */
static int hint_source(struct link *link, struct fi_info *hints)
{
	int ret = find_provider(link, hints, link->config.source,
				link->config.source_port, FI_SOURCE);

	if (ret)
		return ret;
	hints->addr_format = link->info->addr_format;
	hints->src_addr = link->info->src_addr;
	hints->src_addrlen = link->info->src_addrlen;
	link->info->src_addr = NULL;
	fi_freeinfo(link->info);
	link->info = NULL;
	return 0;
}

int link_open_client(struct link *link, const struct link_config *config,
		     struct link *local)
{
	struct fi_info *hints = make_hints(config);
	int ret = 0;

	if (!hints)
		return checked("fi_allocinfo", -FI_ENOMEM);
	link->config = *config;
	if (local)
		ret = hint_local_peer(hints, local);
	else if (config->source || config->source_port)
		ret = hint_source(link, hints);
	if (!ret)
		ret = find_provider(link, hints, config->server,
				    config->server_port, 0);
	fi_freeinfo(hints);
	if (ret)
		return ret;
	ret = open_fabric(link);
	return ret ?: open_endpoint(link, link->info);
}

int link_establish(struct link *link, const void *greeting)
{
	int ret;

	if (link->listener)
		ret = CALL(fi_accept, link->ep, greeting, LINK_GREETING_SIZE);
	else
		ret = CALL(fi_connect, link->ep, link->info->dest_addr,
			   greeting, LINK_GREETING_SIZE);
	if (!ret)
		ret = await_event(link, FI_CONNECTED, "the connection");
	link->connected = !ret;
	return ret;
}

int link_idle(struct link *link, struct link_wait *wait)
{
	int ret;

	/* The peer may need this very processor to make progress. */
	sched_yield();
	if (++wait->turns % TURNS_PER_CHECK)
		return 0;
	ret = poll_shutdown(link);
	if (ret)
		return ret < 0 ? ret : peer_closed();
	return check_deadline(link, wait, "the peer");
}

int link_await_close(struct link *link)
{
	struct link_wait wait = {0};
	struct fi_cq_msg_entry entry;
	int ret;

	while (!(ret = poll_shutdown(link))) {
		/* The disconnect may flush the last send, which is no fault. */
		fi_cq_read(link->tx_cq, &entry, 1);
		if (check_deadline(link, &wait, "the peer to disconnect"))
			return -FI_ETIMEDOUT;
		usleep(NAP_US);
	}
	return ret < 0 ? ret : 0;
}

int link_cq_failed(struct fid_cq *cq, int ret)
{
	struct fi_cq_err_entry error = {0};
	char text[256] = "";

	if (ret != -FI_EAVAIL || fi_cq_readerr(cq, &error, 0) < 0)
		return checked("fi_cq_read", ret);
	if (error.err == FI_ECANCELED || error.err == FI_ENOTCONN)
		return peer_closed();
	complain("a transfer with the peer failed: %s (%s)",
		 fi_strerror(error.err),
		 fi_cq_strerror(cq, error.prov_errno, error.err_data, text,
				sizeof(text)));
	return error.err > 0 ? -error.err : -FI_EOTHER;
}

#define CLOSE(object) ((object) ? CALL(fi_close, &(object)->fid) : 0)

void link_hang_up(struct link *link)
{
	if (link->connected)
		fi_shutdown(link->ep, 0);
	link->connected = false;
	CLOSE(link->ep);
	link->ep = NULL;
}

void link_close(struct link *link)
{
	link_hang_up(link);
	CLOSE(link->mr);
	CLOSE(link->rx_cq);
	CLOSE(link->tx_cq);
	CLOSE(link->domain);
	CLOSE(link->listener);
	CLOSE(link->eq);
	CLOSE(link->fabric);
	fi_freeinfo(link->request);
	fi_freeinfo(link->info);
	free(link->buffer);
	memset(link, 0, sizeof(*link));
}
