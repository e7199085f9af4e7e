/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Any bytes get a reason, or are an RDM packet that is safe to act on. This
 * reads all that the engine would, from a copy that ends where the packet does.
 */
#include <endian.h>

#include "fuzz.h"
#include "rdm/atomic_op.h"

#define MAX_SIZE 100000
#define MAX_PAYLOAD 400

/* ASan checks both ends of the copy. */
static void read_into(size_t room, const void *from, size_t len)
{
	static void *volatile to;

	to = malloc(room);
	MUST(to);
	memcpy(to, from, len);
	free(to);
}

static uint64_t read_buffers(const struct sl_packet *packet)
{
	struct sl_wire_buffers buffers;
	uint64_t total = 0;

	memcpy(&buffers, packet->payload, sizeof(buffers));
	MUST(buffers.count <= SL_WIRE_IOV_MAX);
	for (int i = 0; i < buffers.count; i++) {
		MUST(buffers.iov[i].len <= UINT64_MAX - total);
		total += buffers.iov[i].len;
	}
	return total;
}

/* The results must fit the reply, and so the targets fit its room too. */
static void carry_out_atomic(const struct sl_packet *packet)
{
	const struct sl_wire_atomic *atomic = (const void *) packet->payload;
	char target[MAX_PAYLOAD - sizeof(struct sl_wire_atomic_reply)] = {0};
	char result[sizeof(target)];
	struct sl_atomic_args args = {.datatype = packet->atomic.datatype,
				      .op = packet->atomic.op,
				      .target = target,
				      .operand = atomic->data,
				      .result = result};
	size_t size = sl_atomic_size(packet->op, args.datatype, args.op);

	MUST(size && packet->atomic.target_count <= SL_WIRE_IOV_MAX);
	for (int i = 0; i < packet->atomic.target_count; i++) {
		MUST(atomic->targets[i].len <= sizeof(target));
		args.count += atomic->targets[i].len;
	}
	MUST(args.count * size <= sizeof(target));
	if (packet->op == SL_WIRE_ATOMIC_COMPARE)
		args.compare = atomic->data + args.count * size;
	sl_atomic_apply(&args);
}

static void act_on(const struct sl_packet *packet)
{
	const struct sl_wire_atomic_reply *reply =
		(const void *) packet->payload;

	MUST(packet->type <= SL_PACKET_WRITE_DONE ||
	     packet->type == SL_PACKET_PAUSE);
	if (packet->type <= SL_PACKET_RNDV_REQUEST)
		MUST(packet->size <= MAX_SIZE && packet->op <= SL_WIRE_TAGGED);
	switch (packet->type) {
	case SL_PACKET_EAGER:
		read_into(packet->size, packet->payload, packet->size);
		break;
	case SL_PACKET_SEGMENT:
		read_into(packet->size, packet->payload, packet->segment_size);
		break;
	case SL_PACKET_RNDV_REQUEST:
		MUST(read_buffers(packet) >= packet->size);
		break;
	case SL_PACKET_WRITE_BUFFERS:
		read_buffers(packet);
		break;
	case SL_PACKET_ATOMIC:
		carry_out_atomic(packet);
		break;
	case SL_PACKET_ATOMIC_REPLY:
		read_into(be32toh(reply->len), reply->data,
			  be32toh(reply->len));
		break;
	default:
		break;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sl_packet *packet;
	const char *fault;

	/* The device delivers no more than a buffer holds. */
	if (size > sizeof(*packet) + MAX_PAYLOAD)
		return 0;
	packet = malloc(size);
	MUST(packet);
	memcpy(packet, data, size);
	fault = sl_packet_check(packet, size, MAX_SIZE, MAX_PAYLOAD);
	MUST(sl_packet_is_eager(packet, size) ==
	     (!fault && packet->type == SL_PACKET_EAGER));
	if (fault)
		MUST(*fault);
	else
		act_on(packet);
	free(packet);
	return 0;
}
