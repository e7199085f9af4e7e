/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The packets and connection data of RDM endpoints. They are those of
 * libfabric's rxm, so a peer may run that. docs/rdm-protocol.md describes them.
 *
 * Numbers are in the sender's byte order, which both ends must share. The
 * checks here need no state: they make sure that a packet is safe to read.
 */
#ifndef SL_WIRE_H
#define SL_WIRE_H

#include "base/common.h"

#define SL_WIRE_IOV_MAX 4
#define SL_WIRE_CONTROL_VERSION 4
#define SL_WIRE_HEADER_VERSION 2

enum sl_packet_type {
	SL_PACKET_EAGER,
	SL_PACKET_SEGMENT,
	SL_PACKET_RNDV_REQUEST,
	SL_PACKET_READ_DONE,
	SL_PACKET_ATOMIC,
	SL_PACKET_ATOMIC_REPLY,
	SL_PACKET_CREDIT,
	SL_PACKET_WRITE_BUFFERS,
	SL_PACKET_WRITE_DONE,
	/* rxm has no such type, so only a peer that replays gets it. */
	SL_PACKET_PAUSE = 128,
};

enum sl_wire_op {
	SL_WIRE_MSG = 0,
	SL_WIRE_TAGGED = 1,
	SL_WIRE_ATOMIC_WRITE = 6,
	SL_WIRE_ATOMIC_FETCH = 7,
	SL_WIRE_ATOMIC_COMPARE = 8,
};

enum sl_segment_place {
	SL_SEGMENT_FIRST = 1,
	SL_SEGMENT_MIDDLE,
	SL_SEGMENT_LAST,
};

/* A field that a packet's type does not use may hold anything. */
struct sl_packet {
	uint8_t control_version;
	uint8_t type;
	uint16_t segment_size;
	uint32_t segment_number;
	uint64_t conn_index; /* what the receiver calls the connection */
	uint64_t msg_id;
	union {
		uint64_t credits;
		unsigned int segment_place : 2;
	};

	uint8_t header_version;
	uint8_t unused_index;
	uint8_t op; /* enum sl_wire_op */
	uint8_t unused_data;
	uint32_t flags; /* FI_REMOTE_CQ_DATA */
	uint64_t size;	/* of the whole message */
	uint64_t data;
	union {
		uint64_t tag;
		struct {
			uint8_t datatype, op, target_count;
		} atomic;
	};
	char payload[];
};

/* A remote buffer. In an atomic, @len counts elements and not bytes. */
struct sl_wire_buffer {
	uint64_t addr, len, key;
};

/* This is the payload of RNDV_REQUEST and WRITE_BUFFERS. */
struct sl_wire_buffers {
	struct sl_wire_buffer iov[SL_WIRE_IOV_MAX];
	uint8_t count;
};

/* The operands follow the targets, and then the values to compare. */
struct sl_wire_atomic {
	struct sl_wire_buffer targets[SL_WIRE_IOV_MAX];
	char data[];
};

/* These two numbers alone are big-endian. */
struct sl_wire_atomic_reply {
	uint32_t status; /* 0, or a negative FI_E* code */
	uint32_t len;
	char data[];
};

/* Returns whether @len bytes are a sound eager packet. */
SL_INLINE bool sl_packet_is_eager(const struct sl_packet *packet, size_t len)
{
	return len >= sizeof(*packet) &&
	       packet->control_version == SL_WIRE_CONTROL_VERSION &&
	       packet->type == SL_PACKET_EAGER &&
	       packet->op <= SL_WIRE_TAGGED &&
	       packet->size == len - sizeof(*packet);
}

SL_INLINE bool sl_packet_is_credit(const struct sl_packet *packet, size_t len)
{
	return len >= sizeof(*packet) &&
	       packet->control_version == SL_WIRE_CONTROL_VERSION &&
	       packet->type == SL_PACKET_CREDIT;
}

/*
 * Returns NULL if the @len bytes at @packet are sound, and else what is wrong.
 * @max_size limits a message, and @max_payload what a reply may have to carry.
 */
const char *sl_packet_check(const struct sl_packet *packet, size_t len,
			    size_t max_size, size_t max_payload);

/* What an end that replays adds to rxm's connection data. */
struct sl_hello_replay {
	uint64_t id;	   /* its name for the connection; 0 without replay */
	uint64_t peer_id;  /* the other end's, or 0 if the connection is new */
	uint32_t received; /* the packets that it has taken, on all its QPs */
	uint32_t attempt;  /* the number of its newest request */
};

/* What the two ends tell each other as they connect. */
struct sl_hello {
	uint32_t process;    /* it differs after a restart or a failure */
	uint32_t conn_index; /* for the packets that are sent to this end */
	uint32_t window;     /* the receives that it offers */
	bool uses_credits;
	/* Only a request has these two. */
	uint16_t port; /* the listener's, in host order */
	uint32_t eager_size;
	struct sl_hello_replay replay;
};

enum sl_reject_reason {
	SL_REJECT_REFUSED = 1,
	SL_REJECT_CROSSED = 2,	 /* another connection is being made */
	SL_REJECT_UNKNOWN = 128, /* there is no such connection to restore */
};

/* Connection data, with the length byte that verbs puts first. */
struct sl_cm_data {
	uint8_t bytes[56];
	uint8_t len;
};

struct sl_cm_data sl_wire_request(const struct sl_hello *hello);
struct sl_cm_data sl_wire_reply(const struct sl_hello *hello);
struct sl_cm_data sl_wire_reject(enum sl_reject_reason reason);

/* These two return NULL, or what is wrong with the @len bytes at @data. */
const char *sl_wire_parse_request(const void *data, size_t len,
				  struct sl_hello *hello);
const char *sl_wire_parse_reply(const void *data, size_t len,
				struct sl_hello *hello);

/* Returns 0 if the data gives no reason, as when nobody listens. */
int sl_wire_parse_reject(const void *data, size_t len);

#endif /* SL_WIRE_H */
