/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <endian.h>
#include <string.h>

#include "rdm/atomic_op.h"
#include "rdm/wire.h"

#define CM_VERSION 1
#define OP_VERSION 3
#define OWN_BYTE_ORDER (__BYTE_ORDER == __LITTLE_ENDIAN ? 2 : 1)

/* 0 comes from an older peer, which decides as this end does. */
enum credit_answer {
	CREDITS_ON = 1,
	CREDITS_OFF = 2,
};

struct request {
	uint8_t cm_version, byte_order, control_version, op_version;
	uint16_t port;
	uint8_t credits;
	uint8_t connection_number; /* 0, or an extra one for the same pair */
	uint32_t eager_size;
	uint32_t window;
	uint64_t id;
};

struct reply {
	uint64_t id;
	uint32_t window;
	uint8_t credits;
	uint8_t padding[3];
};

struct reject {
	uint8_t cm_version, reason;
};

/*
 * This follows a request or a reply, and the length byte does not count it. So
 * stock libfabric takes it for padding.
 */
struct __attribute__((packed)) extension {
	uint8_t magic[4];
	uint16_t features;
	uint64_t id, peer_id;
	uint32_t received, attempt;
};

#define FEATURE_REPLAY 1

/* The last byte is the extension's version. */
static const uint8_t extension_magic[4] = {'o', 's', 'l', 1};

_Static_assert(1 + sizeof(struct request) + sizeof(struct extension) <=
		       sizeof(((struct sl_cm_data *) 0)->bytes),
	       "a connection request has room for 56 bytes");

_Static_assert(sizeof(struct sl_packet) == 64 &&
		       sizeof(struct sl_wire_buffers) == 104 &&
		       sizeof(struct request) == 24 &&
		       sizeof(struct reply) == 16,
	       "the layouts must be rxm's");

static const char *segment_check(const struct sl_packet *packet, size_t payload)
{
	if (packet->segment_size != payload || payload > packet->size)
		return "a segment's size does not fit its packet or message";
	if (!packet->segment_place)
		return "a segment is neither first, middle nor last";
	return NULL;
}

/* Also adds up the lengths. */
static const char *buffers_check(const struct sl_packet *packet, size_t payload,
				 uint64_t *total)
{
	const struct sl_wire_buffers *buffers = (const void *) packet->payload;

	if (payload < sizeof(*buffers) || buffers->count > SL_WIRE_IOV_MAX)
		return "a list of buffers is cut short, or has too many";
	*total = 0;
	for (int i = 0; i < buffers->count; i++) {
		if (__builtin_add_overflow(*total, buffers->iov[i].len, total))
			return "the lengths in a list of buffers overflow";
	}
	return NULL;
}

static const char *message_check(const struct sl_packet *packet, size_t payload,
				 size_t max_size)
{
	const char *fault;
	uint64_t total;

	if (packet->op > SL_WIRE_TAGGED)
		return "a message is neither tagged nor untagged";
	if (packet->size > max_size)
		return "a message is longer than max_msg_size";
	if (packet->type == SL_PACKET_SEGMENT)
		return segment_check(packet, payload);
	if (packet->type == SL_PACKET_EAGER)
		return packet->size == payload
			       ? NULL
			       : "a message's size is not that of its packet";
	fault = buffers_check(packet, payload, &total);
	if (!fault && total < packet->size)
		return "a message is longer than the sender's buffers";
	return fault;
}

static const char *atomic_check(const struct sl_packet *packet, size_t payload,
				size_t max_payload)
{
	const struct sl_wire_atomic *atomic = (const void *) packet->payload;
	size_t size = sl_atomic_size(packet->op, packet->atomic.datatype,
				     packet->atomic.op);
	size_t len = 0, arrays = 1;

	if (payload < sizeof(*atomic) ||
	    packet->atomic.target_count > SL_WIRE_IOV_MAX)
		return "an atomic's targets are cut short, or too many";
	if (!size)
		return "an atomic has an unknown operation or datatype";
	for (int i = 0; i < packet->atomic.target_count; i++) {
		if (atomic->targets[i].len > max_payload)
			return "an atomic has too many elements";
		len += atomic->targets[i].len * size;
	}
	if (packet->op == SL_WIRE_ATOMIC_COMPARE)
		arrays = 2;
	else if (packet->atomic.op == FI_ATOMIC_READ)
		arrays = 0;
	if (len + sizeof(struct sl_wire_atomic_reply) > max_payload)
		return "an atomic has too many elements";
	if (arrays * len != payload - sizeof(*atomic))
		return "an atomic's operands do not fit its targets";
	return NULL;
}

static const char *atomic_reply_check(const struct sl_packet *packet,
				      size_t payload)
{
	const struct sl_wire_atomic_reply *reply =
		(const void *) packet->payload;

	if (payload < sizeof(*reply) ||
	    be32toh(reply->len) > payload - sizeof(*reply))
		return "an atomic's reply is cut short";
	return NULL;
}

const char *sl_packet_check(const struct sl_packet *packet, size_t len,
			    size_t max_size, size_t max_payload)
{
	size_t payload = len - sizeof(*packet);
	uint64_t total;

	if (len < sizeof(*packet))
		return "a packet is shorter than its header";
	if (packet->control_version != SL_WIRE_CONTROL_VERSION)
		return "a packet has an unknown version";
	switch (packet->type) {
	case SL_PACKET_EAGER:
	case SL_PACKET_SEGMENT:
	case SL_PACKET_RNDV_REQUEST:
		return message_check(packet, payload, max_size);
	case SL_PACKET_WRITE_BUFFERS:
		return buffers_check(packet, payload, &total);
	case SL_PACKET_ATOMIC:
		return atomic_check(packet, payload, max_payload);
	case SL_PACKET_ATOMIC_REPLY:
		return atomic_reply_check(packet, payload);
	case SL_PACKET_READ_DONE:
	case SL_PACKET_WRITE_DONE:
	case SL_PACKET_CREDIT:
	case SL_PACKET_PAUSE:
		return NULL;
	default:
		return "a packet has an unknown type";
	}
}

static struct sl_cm_data cm_data_wrap(const void *body, uint8_t len)
{
	struct sl_cm_data data = {.bytes = {len}, .len = len + 1};

	memcpy(data.bytes + 1, body, len);
	return data;
}

/* The CM pads the data, so only the first byte gives its length. */
static bool cm_data_unwrap(const void *data, size_t len, void *body,
			   size_t body_len)
{
	const uint8_t *bytes = data;

	if (len <= body_len || bytes[0] < body_len)
		return false;
	memcpy(body, bytes + 1, body_len);
	return true;
}

static struct sl_cm_data cm_data_extend(struct sl_cm_data data,
					const struct sl_hello_replay *replay)
{
	struct extension extension = {
		.features = FEATURE_REPLAY,
		.id = replay->id,
		.peer_id = replay->peer_id,
		.received = replay->received,
		.attempt = replay->attempt,
	};

	if (!replay->id)
		return data;
	memcpy(extension.magic, extension_magic, sizeof(extension_magic));
	memcpy(data.bytes + data.len, &extension, sizeof(extension));
	data.len += sizeof(extension);
	return data;
}

/* Takes data that cm_data_unwrap() has accepted. */
static struct sl_hello_replay cm_data_replay(const uint8_t *bytes, size_t len)
{
	size_t offset = 1 + bytes[0];
	struct extension extension;

	if (len < offset + sizeof(extension))
		return (struct sl_hello_replay){0};
	memcpy(&extension, bytes + offset, sizeof(extension));
	if (memcmp(extension.magic, extension_magic, sizeof(extension_magic)) !=
		    0 ||
	    !(extension.features & FEATURE_REPLAY) || !extension.id)
		return (struct sl_hello_replay){0};
	return (struct sl_hello_replay){extension.id, extension.peer_id,
					extension.received, extension.attempt};
}

static uint64_t hello_id(const struct sl_hello *hello)
{
	return (uint64_t) hello->process << 32 | hello->conn_index;
}

static struct sl_hello hello_of(uint64_t id, uint32_t window, uint8_t credits)
{
	return (struct sl_hello){
		.process = id >> 32,
		.conn_index = (uint32_t) id,
		.window = window,
		.uses_credits = credits != CREDITS_OFF,
	};
}

struct sl_cm_data sl_wire_request(const struct sl_hello *hello)
{
	struct request request = {
		.cm_version = CM_VERSION,
		.byte_order = OWN_BYTE_ORDER,
		.control_version = SL_WIRE_CONTROL_VERSION,
		.op_version = OP_VERSION,
		.port = hello->port,
		.credits = hello->uses_credits ? CREDITS_ON : CREDITS_OFF,
		.eager_size = hello->eager_size,
		.window = hello->window,
		.id = hello_id(hello),
	};

	return cm_data_extend(cm_data_wrap(&request, sizeof(request)),
			      &hello->replay);
}

struct sl_cm_data sl_wire_reply(const struct sl_hello *hello)
{
	struct reply reply = {
		.id = hello_id(hello),
		.window = hello->window,
		.credits = hello->uses_credits ? CREDITS_ON : CREDITS_OFF,
	};

	return cm_data_extend(cm_data_wrap(&reply, sizeof(reply)),
			      &hello->replay);
}

struct sl_cm_data sl_wire_reject(enum sl_reject_reason reason)
{
	struct reject reject = {CM_VERSION, reason};

	return cm_data_wrap(&reject, sizeof(reject));
}

const char *sl_wire_parse_request(const void *data, size_t len,
				  struct sl_hello *hello)
{
	struct request request;

	if (!cm_data_unwrap(data, len, &request, sizeof(request)))
		return "it is not from an RDM endpoint";
	if (request.cm_version != CM_VERSION ||
	    request.control_version != SL_WIRE_CONTROL_VERSION ||
	    request.op_version != OP_VERSION)
		return "it has another version of the protocol";
	if (request.byte_order != OWN_BYTE_ORDER)
		return "it has another byte order";
	if (request.connection_number)
		return "it is for a second connection to one peer";
	*hello = hello_of(request.id, request.window, request.credits);
	hello->port = request.port;
	hello->eager_size = request.eager_size;
	hello->replay = cm_data_replay(data, len);
	return NULL;
}

const char *sl_wire_parse_reply(const void *data, size_t len,
				struct sl_hello *hello)
{
	struct reply reply;

	if (!cm_data_unwrap(data, len, &reply, sizeof(reply)))
		return "the reply to the connection request is not from an RDM "
		       "endpoint";
	*hello = hello_of(reply.id, reply.window, reply.credits);
	hello->replay = cm_data_replay(data, len);
	return NULL;
}

int sl_wire_parse_reject(const void *data, size_t len)
{
	struct reject reject;

	if (!cm_data_unwrap(data, len, &reject, sizeof(reject)) ||
	    reject.cm_version != CM_VERSION)
		return 0;
	return reject.reason;
}
