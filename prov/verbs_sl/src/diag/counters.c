/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "diag/counters.h"

#define STANDARD(name, file, bits, symptom, meaning)                           \
	{                                                                      \
		name, "counters/" file, bits, SL_SYMPTOM_##symptom, meaning    \
	}
#define MAD_ONLY(name, bits, symptom, meaning)                                 \
	{                                                                      \
		name, NULL, bits, SL_SYMPTOM_##symptom, meaning                \
	}
#define DRIVER(name, symptom, meaning)                                         \
	{                                                                      \
		name, "hw_counters/" name, 0, SL_SYMPTOM_##symptom, meaning    \
	}

/* clang-format off */
const struct sl_counter sl_counter_table[] = {
	[SL_LINK_DOWNED] = STANDARD("LinkDowned", "link_downed", 8, LINK,
		"the link went down"),
	[SL_LINK_RECOVERIES] = STANDARD("LinkErrorRecovery",
		"link_error_recovery", 8, LINK,
		"the link had to train again"),
	[SL_SYMBOL_ERRORS] = STANDARD("SymbolErrors", "symbol_error", 16, LINK,
		"bits were damaged on the wire"),
	[SL_RCV_ERRORS] = STANDARD("PortRcvErrors", "port_rcv_errors", 16, LINK,
		"packets arrived damaged"),
	[SL_LINK_INTEGRITY_ERRORS] = STANDARD("LocalLinkIntegrityErrors",
		"local_link_integrity_errors", 4, LINK,
		"physical errors came in bursts"),
	[SL_BUFFER_OVERRUNS] = STANDARD("ExcessiveBufferOverrunErrors",
		"excessive_buffer_overrun_errors", 4, LINK,
		"the other end sent more than it had credit for"),
	[SL_INACTIVE_DISCARDS] = MAD_ONLY("PortInactiveDiscards", 16, LINK,
		"packets were dropped while the link was down"),
	[SL_XMIT_DISCARDS] = STANDARD("PortXmitDiscards", "port_xmit_discards",
		16, CONGESTION,
		"packets were dropped, as the port was down or blocked"),
	[SL_HOQ_DISCARDS] = MAD_ONLY("SwHOQLifetimeLimitDiscards", 16,
		CONGESTION, "packets timed out at the head of the queue"),
	[SL_LIFETIME_DISCARDS] = MAD_ONLY("SwLifetimeLimitDiscards", 16,
		CONGESTION, "packets timed out inside the switch"),
	[SL_XMIT_WAIT] = STANDARD("PortXmitWait", "port_xmit_wait", 32,
		CONGESTION, "ticks spent waiting to send"),
	[SL_MTU_DISCARDS] = MAD_ONLY("PortNeighborMTUDiscards", 16, REFUSED,
		"packets were larger than the link's MTU"),
	[SL_RELAY_ERRORS] = STANDARD("PortRcvSwitchRelayErrors",
		"port_rcv_switch_relay_errors", 16, REFUSED,
		"the switch had no route or lane for packets"),
	[SL_XMIT_CONSTRAINT_ERRORS] = STANDARD("PortXmitConstraintErrors",
		"port_xmit_constraint_errors", 8, REFUSED,
		"outgoing packets were in the wrong partition"),
	[SL_RCV_CONSTRAINT_ERRORS] = STANDARD("PortRcvConstraintErrors",
		"port_rcv_constraint_errors", 8, REFUSED,
		"incoming packets were in the wrong partition"),
	[SL_REMOTE_PHYSICAL_ERRORS] = STANDARD("PortRcvRemotePhysicalErrors",
		"port_rcv_remote_physical_errors", 16, NONE,
		"packets were damaged on an earlier link"),
	[SL_VL15_DROPPED] = STANDARD("VL15Dropped", "VL15_dropped", 16, NONE,
		"management packets were dropped"),
	[SL_XMIT_DATA] = MAD_ONLY("PortXmitData", 32, NONE,
		"4-byte words sent"),
	[SL_RCV_DATA] = MAD_ONLY("PortRcvData", 32, NONE,
		"4-byte words received"),

	/* mlx5 */
	DRIVER("local_ack_timeout_err", RETRY,
		"an acknowledgement did not come in time"),
	DRIVER("req_transport_retries_exceeded", RETRY,
		"a send ran out of retries"),
	DRIVER("packet_seq_err", RETRY, "a peer reported missing packets"),
	DRIVER("implied_nak_seq_err", RETRY, "a read's response went missing"),
	DRIVER("out_of_sequence", RETRY, "packets arrived after a gap"),
	DRIVER("roce_adp_retrans", RETRY, "packets were sent again early"),
	DRIVER("out_of_buffer", NO_BUFFER,
		"a message arrived here with no receive posted"),
	DRIVER("rnr_nak_retry_err", NO_BUFFER, "a peer had no receive posted"),
	DRIVER("req_rnr_retries_exceeded", NO_BUFFER,
		"a send gave up on a peer with no receive posted"),
	DRIVER("resp_local_length_error", REQUEST,
		"a message was longer than its buffer here"),
	DRIVER("req_remote_access_errors", REQUEST,
		"a peer refused a key or an address"),
	DRIVER("resp_remote_access_errors", REQUEST,
		"a peer used a bad key or address"),
	DRIVER("np_ecn_marked_roce_packets", CONGESTION,
		"packets arrived marked as congested"),
	DRIVER("rp_cnp_handled", CONGESTION,
		"the adapter was told to slow down"),
	DRIVER("rx_icrc_encapsulated", LINK, "packets had a bad checksum"),

	/* mlx5 and Soft-RoCE */
	DRIVER("duplicate_request", RETRY, "packets arrived twice"),

	/* Soft-RoCE */
	DRIVER("link_downed", LINK, "the link went down"),
	DRIVER("send_err", RETRY, "the network refused packets"),
	DRIVER("completer_retry_err", RETRY, "packets were sent again"),
	DRIVER("retry_exceeded_err", RETRY, "a send ran out of retries"),
	DRIVER("rcvd_seq_err", RETRY, "a peer reported missing packets"),
	DRIVER("out_of_seq_request", RETRY, "packets arrived after a gap"),
	DRIVER("send_rnr_err", NO_BUFFER,
		"a message arrived here with no receive posted"),
	DRIVER("rcvd_rnr_err", NO_BUFFER, "a peer had no receive posted"),
	DRIVER("retry_rnr_exceeded_err", NO_BUFFER,
		"a send gave up on a peer with no receive posted"),
};
/* clang-format on */

_Static_assert(SL_COUNT(sl_counter_table) == SL_COUNTERS,
	       "SL_COUNTERS is not the number of rows");
_Static_assert(SL_COUNTERS <= 64, "the masks have too few bits");

void sl_counter_set(struct sl_counters *counters, int id, uint64_t value,
		    unsigned int bits)
{
	uint64_t bit = UINT64_C(1) << id;

	SL_ASSERT(id >= 0 && id < SL_COUNTERS && bits <= 64);
	counters->value[id] = value;
	counters->present |= bit;
	counters->saturated &= ~bit;
	/*
	 * A value above the limit is not saturated: that device has more bits.
	 */
	if (bits && (value == UINT64_MAX >> (64 - bits) || value == UINT64_MAX))
		counters->saturated |= bit;
}

/* On a device with no performance agent, the files hold "N/A". */
static bool sysfs_read_number(const char *path, uint64_t *value)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[32], *end;
	ssize_t len;

	if (fd < 0)
		return false;
	len = read(fd, text, sizeof(text) - 1);
	close(fd);
	if (len <= 0 || !isdigit((unsigned char) text[0]))
		return false;
	text[len] = '\0';
	errno = 0;
	*value = strtoull(text, &end, 10);
	return !errno && (!*end || *end == '\n');
}

void sl_counters_read(struct sl_counters *counters, const char *ibdev_path,
		      int port)
{
	int saved_errno = errno;
	char path[PATH_MAX];
	uint64_t value;

	SL_ASSERT_MAY_BLOCK();
	memset(counters, 0, sizeof(*counters));
	for (int id = 0; id < SL_COUNTERS; id++) {
		const struct sl_counter *row = &sl_counter_table[id];

		if (row->file &&
		    snprintf(path, sizeof(path), "%s/ports/%d/%s", ibdev_path,
			     port, row->file) < (int) sizeof(path) &&
		    sysfs_read_number(path, &value))
			sl_counter_set(counters, id, value, row->bits);
	}
	errno = saved_errno;
}

uint64_t sl_counter_rise(const struct sl_counters *before,
			 const struct sl_counters *after, int id)
{
	if (!sl_counter_present(after, id) ||
	    (before && !sl_counter_present(before, id)))
		return 0;
	if (!before || after->value[id] < before->value[id])
		return after->value[id];
	return after->value[id] - before->value[id];
}

bool sl_counters_show(const struct sl_counters *before,
		      const struct sl_counters *after, enum sl_symptom symptom)
{
	for (int id = 0; id < SL_COUNTERS; id++) {
		if (sl_counter_table[id].symptom == symptom &&
		    sl_counter_rise(before, after, id))
			return true;
	}
	return false;
}

int sl_counters_describe(const struct sl_counters *before,
			 const struct sl_counters *after, char *buf, size_t len)
{
	bool any = after->present & (before ? before->present : UINT64_MAX);
	size_t used = 0;
	int count = 0;

	snprintf(buf, len, "%s", any ? "none" : "unknown");
	for (int id = 0; id < SL_COUNTERS; id++) {
		uint64_t rise = sl_counter_rise(before, after, id);
		bool saturated = sl_counter_saturated(after, id);
		char amount[24] = "";

		if (!rise && !saturated)
			continue;
		if (rise)
			snprintf(amount, sizeof(amount), " +%" PRIu64, rise);
		if (used < len)
			used += snprintf(buf + used, len - used, "%s%s%s%s",
					 count ? ", " : "",
					 sl_counter_table[id].name, amount,
					 saturated ? " (saturated)" : "");
		count++;
	}
	if (used >= len && len >= sizeof("..."))
		memcpy(buf + len - sizeof("..."), "...", sizeof("..."));
	return count;
}
