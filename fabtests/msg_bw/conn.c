/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sets up, watches and closes one end of a connection. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "conn.h"
#include "util.h"

#define API_VERSION FI_VERSION(1, 17)

/* Reading the EQ is a system call, so a busy wait seldom does it. */
#define POLLS_PER_EQ_READ 256
#define CLOSE_POLL_US 1000

/* A provider may pad the connection data to its transport's size. */
union cm_event {
	struct fi_eq_cm_entry entry;
	uint8_t bytes[sizeof(struct fi_eq_cm_entry) + 256];
};

static bool name_copy(char **copy, const char *name)
{
	*copy = name ? strdup(name) : NULL;
	return *copy || !name;
}

static struct fi_info *hints_create(const struct conn_config *config)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		return NULL;
	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->addr_format = config->address_format;
	hints->ep_attr->type = FI_EP_MSG;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = config->threading;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	if (name_copy(&hints->fabric_attr->prov_name, config->provider) &&
	    name_copy(&hints->fabric_attr->name, config->fabric) &&
	    name_copy(&hints->domain_attr->name, config->domain))
		return hints;
	fi_freeinfo(hints);
	return NULL;
}

static bool name_matches(const char *name, const char *wanted)
{
	return !wanted || (name && !strcmp(name, wanted));
}

/* Some providers ignore the names in the hints, so they are checked here. */
static bool info_has_names(const struct fi_info *info,
			   const struct conn_config *config)
{
	return name_matches(info->fabric_attr->name, config->fabric) &&
	       name_matches(info->domain_attr->name, config->domain);
}

static int conn_get_first_info(struct conn *conn, const struct fi_info *hints,
			       const char *node, const char *service,
			       uint64_t flags)
{
	struct fi_info *list, *info;
	int ret = fi_getinfo(API_VERSION, node, service, flags, hints, &list);

	if (ret)
		return ret;
	info = list;
	while (info && !info_has_names(info, &conn->config))
		info = info->next;
	if (info) {
		conn->info = fi_dupinfo(info);
		ret = conn->info ? 0 : -FI_ENOMEM;
	} else {
		ret = -FI_ENODATA;
	}
	fi_freeinfo(list);
	return ret;
}

/* Asks again, with hints that have changed. */
static int conn_replace_info(struct conn *conn, const struct fi_info *hints,
			     const char *node, const char *service,
			     uint64_t flags)
{
	fi_freeinfo(conn->info);
	conn->info = NULL;
	return conn_get_first_info(conn, hints, node, service, flags);
}

/*
 * Where ibacm runs, verbs turns an IP address into an InfiniBand one, which a
 * listener on an IP address refuses.
 */
static int conn_prefer_ip(struct conn *conn, struct fi_info *hints,
			  const char *node, const char *service, uint64_t flags)
{
	hints->addr_format = FI_SOCKADDR;
	if (!conn_replace_info(conn, hints, node, service, flags))
		return 0;
	hints->addr_format = FI_FORMAT_UNSPEC;
	return conn_replace_info(conn, hints, node, service, flags);
}

/*
 * The first request gave no sizes, because small ones would have shrunk the
 * provider's defaults.
 */
static int conn_raise_sizes(struct conn *conn, struct fi_info *hints,
			    const char *node, const char *service,
			    uint64_t flags)
{
	const struct conn_config *config = &conn->config;
	int ret;

	if (conn->info->tx_attr->size < config->depth ||
	    conn->info->rx_attr->size < config->depth) {
		hints->tx_attr->size = config->depth;
		hints->rx_attr->size = config->depth;
		ret = conn_replace_info(conn, hints, node, service, flags);
		if (ret) {
			log_line("the provider's queues cannot hold a window "
				 "of %zu",
				 config->depth);
			return ret;
		}
	}
	if (conn->info->tx_attr->inject_size >= config->inject_size)
		return 0;
	hints->tx_attr->inject_size = config->inject_size;
	ret = conn_replace_info(conn, hints, node, service, flags);
	if (ret)
		log_line("the provider cannot inject %zu bytes",
			 config->inject_size);
	return ret;
}

static int conn_find_provider(struct conn *conn, struct fi_info *hints,
			      const char *node, const char *service,
			      uint64_t flags)
{
	const struct conn_config *config = &conn->config;
	int ret;

	ret = conn_get_first_info(conn, hints, node, service, flags);
	if (!ret && !hints->addr_format &&
	    conn->info->addr_format == FI_SOCKADDR_IB)
		ret = conn_prefer_ip(conn, hints, node, service, flags);
	if (!ret)
		return conn_raise_sizes(conn, hints, node, service, flags);
	log_line("no connected endpoint matches provider %s, fabric %s, "
		 "domain %s and address %s%s%s: %s",
		 config->provider ?: "(any)", config->fabric ?: "(any)",
		 config->domain ?: "(any)", node ?: "(any)",
		 config->address_format ? " as " : "",
		 config->address_format ? fi_tostr(&config->address_format,
						   FI_TYPE_ADDR_FORMAT)
					: "",
		 fi_strerror(-ret));
	return ret;
}

static int conn_open_fabric(struct conn *conn)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};

	return CALL(fi_fabric, conn->info->fabric_attr, &conn->fabric, NULL)
		       ?: CALL(fi_eq_open, conn->fabric, &attr, &conn->eq,
			       NULL);
}

static int conn_register_buffer(struct conn *conn)
{
	size_t size = conn->config.buffer_size ?: 1;
	void *buffer;
	int ret;

	if (posix_memalign(&buffer, sysconf(_SC_PAGESIZE), size)) {
		log_line("no memory for %zu bytes of buffers", size);
		return -FI_ENOMEM;
	}
	conn->buffer = memset(buffer, 0, size);
	ret = fi_mr_reg(conn->domain, buffer, size, FI_SEND | FI_RECV, 0, 0, 0,
			&conn->mr, NULL);
	if (ret) {
		log_line("cannot register %zu bytes (see ulimit -l): %s", size,
			 fi_strerror(-ret));
		return ret;
	}
	conn->desc = fi_mr_desc(conn->mr);
	return 0;
}

static int conn_open_cq(struct conn *conn, struct fid_cq **cq,
			uint64_t direction)
{
	struct fi_cq_attr attr = {
		.size = conn->config.depth + 1,
		.format = FI_CQ_FORMAT_MSG,
		.wait_obj = conn->config.wait_obj,
	};
	int ret = CALL(fi_cq_open, conn->domain, &attr, cq, NULL);

	return ret ?: CALL(fi_ep_bind, conn->ep, &(*cq)->fid, direction);
}

static int conn_open_endpoint(struct conn *conn, struct fi_info *info)
{
	int ret;

	ret = CALL(fi_domain, conn->fabric, info, &conn->domain, NULL);
	if (ret)
		return ret;
	ret = CALL(fi_endpoint, conn->domain, info, &conn->ep, NULL);
	if (ret)
		return ret;
	ret = CALL(fi_ep_bind, conn->ep, &conn->eq->fid, 0);
	if (ret)
		return ret;
	ret = conn_open_cq(conn, &conn->tx_cq, FI_TRANSMIT);
	if (ret)
		return ret;
	ret = conn_open_cq(conn, &conn->rx_cq, FI_RECV);
	if (ret)
		return ret;
	ret = CALL(fi_enable, conn->ep);
	return ret ?: conn_register_buffer(conn);
}

static int conn_check_deadline(const struct conn *conn, struct conn_wait *wait,
			       const char *awaited)
{
	unsigned int timeout = conn->config.timeout;
	uint64_t now = now_ns();

	if (!wait->deadline)
		wait->deadline = now + timeout * NS_PER_SECOND;
	if (!timeout || now < wait->deadline)
		return 0;
	log_line("timed out after %u s of waiting for %s", timeout, awaited);
	return -FI_ETIMEDOUT;
}

/*
 * Reports a failed EQ read. It returns 0 for a port error, which the connection
 * may survive.
 */
static int conn_report_eq_error(struct conn *conn, int ret)
{
	struct fi_eq_err_entry error = {0};

	if (ret != -FI_EAVAIL || fi_eq_readerr(conn->eq, &error, 0) < 0)
		return checked("fi_eq_read", ret);
	if (error.fid && error.fid->fclass == FI_CLASS_DOMAIN)
		return 0;
	log_line("the connection failed: %s", fi_strerror(error.err));
	return error.err > 0 ? -error.err : -FI_EOTHER;
}

static int conn_report_peer_closed(void)
{
	log_line("the peer closed the connection");
	return -FI_ECONNRESET;
}

static void conn_save_cm_data(struct conn *conn, const union cm_event *event,
			      size_t length)
{
	if (length <= sizeof(event->entry))
		return;
	length -= sizeof(event->entry);
	memcpy(conn->cm_data, event->entry.data,
	       length < CONN_CM_DATA_SIZE ? length : CONN_CM_DATA_SIZE);
}

/* A server serves one client, and rejects all later requests. */
static void conn_reject_request(struct conn *conn, struct fi_info *request)
{
	if (conn->listener)
		fi_reject(conn->listener, request->handle, NULL, 0);
	fi_freeinfo(request);
}

static int conn_await_event(struct conn *conn, uint32_t wanted,
			    const char *awaited)
{
	struct conn_wait wait = {0};
	union cm_event event;
	uint32_t type;
	ssize_t ret;

	for (;;) {
		ret = fi_eq_sread(conn->eq, &type, &event, sizeof(event), 100,
				  0);
		if (ret >= 0 && type == wanted)
			break;
		if (ret >= 0 && type == FI_SHUTDOWN)
			return conn_report_peer_closed();
		if (ret >= 0 && type == FI_CONNREQ)
			conn_reject_request(conn, event.entry.info);
		if (ret < 0 && ret != -FI_EAGAIN && ret != -FI_ETIMEDOUT &&
		    ret != -FI_EINTR) {
			ret = conn_report_eq_error(conn, (int) ret);
			if (ret)
				return (int) ret;
		}
		if (conn_check_deadline(conn, &wait, awaited))
			return -FI_ETIMEDOUT;
	}
	if (type == FI_CONNREQ)
		conn->request = event.entry.info;
	if (type == FI_CONNREQ || !conn->listener)
		conn_save_cm_data(conn, &event, ret);
	return 0;
}

/* Returns 1 if the peer has disconnected, 0 if not, or an error. */
static int conn_poll_shutdown(struct conn *conn)
{
	union cm_event event;
	uint32_t type;
	ssize_t ret = fi_eq_read(conn->eq, &type, &event, sizeof(event), 0);

	if (ret == -FI_EAGAIN)
		return 0;
	if (ret < 0)
		return conn_report_eq_error(conn, (int) ret);
	if (type == FI_CONNREQ)
		conn_reject_request(conn, event.entry.info);
	return type == FI_SHUTDOWN;
}

int conn_listen(struct conn *conn, const struct conn_config *config)
{
	struct fi_info *hints = hints_create(config);
	bool named = config->source || config->source_port;
	int ret;

	if (!hints)
		return checked("fi_allocinfo", -FI_ENOMEM);
	conn->config = *config;
	ret = conn_find_provider(conn, hints, config->source,
				 config->source_port, named ? FI_SOURCE : 0);
	fi_freeinfo(hints);
	if (ret)
		return ret;
	ret = conn_open_fabric(conn);
	if (ret)
		return ret;
	ret = CALL(fi_passive_ep, conn->fabric, conn->info, &conn->listener,
		   NULL);
	if (ret)
		return ret;
	ret = CALL(fi_pep_bind, conn->listener, &conn->eq->fid, 0);
	return ret ?: CALL(fi_listen, conn->listener);
}

bool conn_get_address(struct conn *conn, struct address *address)
{
	struct sockaddr_storage name;
	size_t length = sizeof(name);

	return !fi_getname(&conn->listener->fid, &name, &length) &&
	       address_set(address, &name, length);
}

void conn_format_address(struct conn *conn, char *text, size_t size)
{
	struct address address;

	if (conn_get_address(conn, &address))
		snprintf(text, size, "%s port %s", address.host, address.port);
	else
		snprintf(text, size, "%s", conn->info->domain_attr->name);
}

int conn_open_server(struct conn *conn)
{
	int ret = conn_await_event(conn, FI_CONNREQ, "a client");

	return ret ?: conn_open_endpoint(conn, conn->request);
}

static int hints_set_local_peer(struct fi_info *hints, struct conn *local)
{
	hints->addr_format = local->info->addr_format;
	hints->dest_addrlen = sizeof(struct sockaddr_storage);
	hints->dest_addr = calloc(1, hints->dest_addrlen);
	if (!hints->dest_addr)
		return checked("calloc", -FI_ENOMEM);
	return CALL(fi_getname, &local->listener->fid, hints->dest_addr,
		    &hints->dest_addrlen);
}

/*
 * Resolves the source address with its own fi_getinfo(), because that call
 * takes one address and the main call needs it for the server's.
 */
static int hints_set_source(struct conn *conn, struct fi_info *hints)
{
	int ret = conn_find_provider(conn, hints, conn->config.source,
				     conn->config.source_port, FI_SOURCE);

	if (ret)
		return ret;
	hints->addr_format = conn->info->addr_format;
	hints->src_addr = conn->info->src_addr;
	hints->src_addrlen = conn->info->src_addrlen;
	conn->info->src_addr = NULL;
	fi_freeinfo(conn->info);
	conn->info = NULL;
	return 0;
}

int conn_open_client(struct conn *conn, const struct conn_config *config,
		     struct conn *local)
{
	struct fi_info *hints = hints_create(config);
	int ret = 0;

	if (!hints)
		return checked("fi_allocinfo", -FI_ENOMEM);
	conn->config = *config;
	if (local)
		ret = hints_set_local_peer(hints, local);
	else if (config->source || config->source_port)
		ret = hints_set_source(conn, hints);
	if (!ret)
		ret = conn_find_provider(conn, hints, config->server,
					 config->server_port, 0);
	fi_freeinfo(hints);
	if (ret)
		return ret;
	ret = conn_open_fabric(conn);
	return ret ?: conn_open_endpoint(conn, conn->info);
}

int conn_establish(struct conn *conn, const void *cm_data)
{
	int ret;

	if (conn->listener)
		ret = CALL(fi_accept, conn->ep, cm_data, CONN_CM_DATA_SIZE);
	else
		ret = CALL(fi_connect, conn->ep, conn->info->dest_addr, cm_data,
			   CONN_CM_DATA_SIZE);
	if (!ret)
		ret = conn_await_event(conn, FI_CONNECTED, "the connection");
	conn->connected = !ret;
	return ret;
}

int conn_watch(struct conn *conn, struct conn_wait *wait)
{
	int ret = conn_poll_shutdown(conn);

	if (ret)
		return ret < 0 ? ret : conn_report_peer_closed();
	return conn_check_deadline(conn, wait, "the peer");
}

int conn_yield(struct conn *conn, struct conn_wait *wait)
{
	/* The peer may be waiting to run on the same CPU. */
	sched_yield();
	return ++wait->polls % POLLS_PER_EQ_READ ? 0 : conn_watch(conn, wait);
}

int conn_await_close(struct conn *conn)
{
	struct conn_wait wait = {0};
	struct fi_cq_msg_entry entry;
	int ret;

	while (!(ret = conn_poll_shutdown(conn))) {
		/*
		 * An error is ignored, as the disconnect may flush the last
		 * send.
		 */
		fi_cq_read(conn->tx_cq, &entry, 1);
		if (conn_check_deadline(conn, &wait, "the peer to disconnect"))
			return -FI_ETIMEDOUT;
		usleep(CLOSE_POLL_US);
	}
	return ret < 0 ? ret : 0;
}

int conn_report_cq_error(struct fid_cq *cq, int ret)
{
	struct fi_cq_err_entry error = {0};
	char text[256] = "";

	if (ret != -FI_EAVAIL || fi_cq_readerr(cq, &error, 0) < 0)
		return checked("fi_cq_read", ret);
	if (error.err == FI_ECANCELED || error.err == FI_ENOTCONN)
		return conn_report_peer_closed();
	log_line("a transfer with the peer failed: %s (%s)",
		 fi_strerror(error.err),
		 fi_cq_strerror(cq, error.prov_errno, error.err_data, text,
				sizeof(text)));
	return error.err > 0 ? -error.err : -FI_EOTHER;
}

#define CLOSE(object) ((object) ? CALL(fi_close, &(object)->fid) : 0)

void conn_disconnect(struct conn *conn)
{
	if (conn->connected)
		fi_shutdown(conn->ep, 0);
	conn->connected = false;
	CLOSE(conn->ep);
	conn->ep = NULL;
}

void conn_close(struct conn *conn)
{
	conn_disconnect(conn);
	CLOSE(conn->mr);
	CLOSE(conn->rx_cq);
	CLOSE(conn->tx_cq);
	CLOSE(conn->domain);
	CLOSE(conn->listener);
	CLOSE(conn->eq);
	CLOSE(conn->fabric);
	fi_freeinfo(conn->request);
	fi_freeinfo(conn->info);
	free(conn->buffer);
	memset(conn, 0, sizeof(*conn));
}
