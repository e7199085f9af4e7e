/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "path/gid.h"
#include "path/record.h"
#include "path/source/ibacm.h"

#define SOCKET_FILE "/run/ibacm.sock"
/* This exists if ibacm's server_mode is "loop" or "open". */
#define PORT_FILE "/run/ibacm.port"

/* These are from <infiniband/acm.h>, which only ibacm's package installs. */
#define ACM_VERSION 1
#define ACM_OP_RESOLVE 0x01
#define ACM_OP_ACK 0x80
#define ACM_STATUS_ENOMEM 1
#define ACM_STATUS_ETIMEDOUT 6
#define ACM_FLAGS_QUERY_SA (1U << 31)
#define ACM_FLAGS_NODELAY (1U << 30)
#define ACM_EP_INFO_PATH 0x10

/* All but the record is in host order. */
struct message {
	uint8_t version, opcode, status, data[3];
	uint16_t length;
	uint64_t tid;

	uint32_t flags;
	uint16_t type, reserved;
	struct ibv_path_record record;
};

#define HEADER_SIZE offsetof(struct message, flags)

union address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_un un;
};

/* Returns 0 if there is no such file. */
static uint16_t port_file_read(void)
{
	FILE *file = fopen(PORT_FILE, "re");
	uint16_t port = 0;
	char text[16];

	if (!file)
		return 0;
	if (fgets(text, sizeof(text), file))
		port = (uint16_t) strtoul(text, NULL, 10);
	fclose(file);
	return port;
}

static socklen_t address_find(union address *address)
{
	uint16_t port = port_file_read();

	if (!port) {
		address->un = (struct sockaddr_un){AF_UNIX, SOCKET_FILE};
		return sizeof(address->un);
	}
	address->in = (struct sockaddr_in){.sin_family = AF_INET,
					   .sin_port = htobe16(port),
					   .sin_addr.s_addr =
						   htobe32(INADDR_LOOPBACK)};
	return sizeof(address->in);
}

int sl_ibacm_connect(struct sl_ibacm *ibacm)
{
	union address address;
	socklen_t length;
	int ret;

	if (ibacm->fd >= 0)
		return 0;
	length = address_find(&address);
	ibacm->fd = socket(address.sa.sa_family,
			   SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (ibacm->fd < 0)
		return sl_errno();
	ret = connect(ibacm->fd, &address.sa, length) ? sl_errno() : 0;
	/* On the loopback interface, a server with room has answered by now. */
	if (ret == -EINPROGRESS)
		ret = connect(ibacm->fd, &address.sa, length) ? sl_errno() : 0;
	if (ret)
		sl_ibacm_disconnect(ibacm);
	return ret == -EALREADY ? -FI_EAGAIN : ret;
}

void sl_ibacm_disconnect(struct sl_ibacm *ibacm)
{
	if (ibacm->fd >= 0)
		close(ibacm->fd);
	*ibacm = (struct sl_ibacm){.fd = -1, .queue = ibacm->queue};
}

/* ibacm asks the SA about each field that is not 0. */
void sl_ibacm_enqueue(struct sl_ibacm *ibacm, struct sl_ibacm_query *query,
		      const struct sl_path_query *question)
{
	*query = (struct sl_ibacm_query){
		.record = {
			.service_id = htobe64(question->service_id),
			.dgid = question->dgid,
			.sgid = question->sgid,
			.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
			.pkey = htobe16(question->pkey ? question->pkey
						       : SL_PKEY_DEFAULT),
		}};
	sl_record_set(&query->record, SL_RECORD_QOS_CLASS, question->qos_class);
	DL_APPEND(ibacm->queue, query);
}

void sl_ibacm_recheck_cache(struct sl_ibacm *ibacm,
			    struct sl_ibacm_query *query)
{
	SL_ASSERT(query->tries_cache);
	DL_APPEND(ibacm->queue, query);
}

void sl_ibacm_cancel(struct sl_ibacm *ibacm, struct sl_ibacm_query *query)
{
	if (query == ibacm->queue)
		ibacm->is_wanted = false;
	DL_DELETE(ibacm->queue, query);
}

static void ibacm_send(struct sl_ibacm *ibacm)
{
	struct message message = {
		.version = ACM_VERSION,
		.opcode = ACM_OP_RESOLVE,
		.length = sizeof(message),
		.flags = ibacm->queue->tries_cache ? ACM_FLAGS_NODELAY
						   : ACM_FLAGS_QUERY_SA,
		.type = ACM_EP_INFO_PATH,
		.record = ibacm->queue->record,
	};

	ibacm->awaits_reply = ibacm->is_wanted = true;
	if (send(ibacm->fd, &message, sizeof(message), MSG_NOSIGNAL) !=
	    sizeof(message))
		sl_ibacm_disconnect(ibacm);
}

/* Returns whether @reply is whole. It disconnects after anything unexpected. */
static bool ibacm_receive(struct sl_ibacm *ibacm, struct message *reply)
{
	ssize_t size = recv(ibacm->fd, ibacm->reply + ibacm->received,
			    sizeof(ibacm->reply) - ibacm->received, 0);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return false;
	if (size <= 0 || !ibacm->awaits_reply)
		goto disconnect;
	ibacm->received += size;
	if (ibacm->received < HEADER_SIZE)
		return false;
	memset(reply, 0, sizeof(*reply));
	memcpy(reply, ibacm->reply, MIN(ibacm->received, sizeof(*reply)));
	if (reply->version != ACM_VERSION ||
	    reply->opcode != (ACM_OP_RESOLVE | ACM_OP_ACK) ||
	    reply->length < ibacm->received ||
	    reply->length > sizeof(ibacm->reply))
		goto disconnect;
	if (ibacm->received < reply->length)
		return false;
	ibacm->received = 0;
	ibacm->awaits_reply = false;
	return true;

disconnect:
	sl_ibacm_disconnect(ibacm);
	return false;
}

/*
 * Returns whether @query has ended. The status is ibacm's own or the SA's, and
 * the numbers overlap. So after a failure, a look at ibacm's cache tells whose
 * it was: if a route is there, ibacm works, and the SA no longer has that path.
 */
static bool query_take_reply(struct sl_ibacm_query *query,
			     const struct message *reply)
{
	if (query->tries_cache) {
		query->result =
			reply->status ? SL_IBACM_UNABLE : SL_IBACM_REFUSED;
	} else if (reply->status == ACM_STATUS_ETIMEDOUT) {
		query->result = SL_IBACM_SILENT;
	} else if (reply->status > ACM_STATUS_ENOMEM) {
		query->tries_cache = true;
		return false;
	} else if (reply->status || !reply->record.dlid) {
		/* ibacm drops a MAD's common status, such as BUSY. */
		query->result = SL_IBACM_BUSY;
	} else {
		query->result = SL_IBACM_PATH;
		query->record = reply->record;
	}
	return true;
}

struct sl_ibacm_query *sl_ibacm_progress(struct sl_ibacm *ibacm)
{
	struct sl_ibacm_query *query = ibacm->queue;
	struct message reply;
	bool ended = ibacm->fd >= 0 && ibacm_receive(ibacm, &reply) &&
		     ibacm->is_wanted && query &&
		     query_take_reply(query, &reply);

	if (!query)
		return NULL;
	if (!ended && ibacm->fd >= 0 && !ibacm->awaits_reply)
		ibacm_send(ibacm);
	if (!ended && ibacm->fd >= 0)
		return NULL;
	if (!ended)
		query->result = SL_IBACM_UNABLE;
	sl_ibacm_cancel(ibacm, query);
	return query;
}
