/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The umad source: SA queries through the kernel's MAD layer. */
#include <stdlib.h>

#include <infiniband/umad.h>

#include "path/source/sa.h"

/* So that a flood of replies cannot keep the worker from its timers. */
#define READS_MAX (4 * SL_WINDOW)

struct umad {
	struct sl_sa sa;
	char device[UMAD_CA_NAME_LEN];
	int port, handle, agent;
	struct sl_sa_place place;
	void *buffer;
};

/* An empty @device and port 0 let libibumad choose, once. */
static int locate(struct umad *umad, const char *device,
		  struct sl_sa_place *place)
{
	umad_port_t port;
	int ret = umad_get_port(*device ? device : NULL, umad->port, &port);

	if (ret < 0)
		return ret;
	*place = (struct sl_sa_place){.lid = port.sm_lid, .sl = port.sm_sl};
	for (unsigned i = 0; i < port.pkeys_size; i++) {
		if (sl_sa_pkey_rank(port.pkeys[i]) >
		    sl_sa_pkey_rank(port.pkeys[place->pkey_index]))
			place->pkey_index = i;
	}
	memcpy(umad->device, port.ca_name, sizeof(umad->device) - 1);
	umad->port = port.portnum;
	umad->sa.gid.global.subnet_prefix = port.gid_prefix;
	umad->sa.gid.global.interface_id = port.port_guid;
	ret = strcmp(port.link_layer, "Ethernet") ? 0 : -FI_ENODEV;
	umad_release_port(&port);
	return ret;
}

static bool moved(struct sl_asker *asker)
{
	struct umad *umad = container_of(asker, struct umad, sa.asker);
	struct sl_sa_place place;

	return !locate(umad, umad->device, &place) &&
	       !sl_sa_place_equal(&place, &umad->place);
}

static int send_mad(struct sl_sa *sa, const struct umad_sa_packet *mad,
		    int wait)
{
	struct umad *umad = container_of(sa, struct umad, sa);

	if (!umad->place.lid)
		return -FI_ENETDOWN;
	memset(umad->buffer, 0, umad_size());
	memcpy(umad_get_mad(umad->buffer), mad, sizeof(*mad));
	umad_set_addr(umad->buffer, umad->place.lid, 1, umad->place.sl,
		      (int) UMAD_QKEY);
	umad_set_pkey(umad->buffer, umad->place.pkey_index);
	return umad_send(umad->handle, umad->agent, umad->buffer, sizeof(*mad),
			 wait, 0)
		       ? -FI_EAGAIN
		       : 0;
}

static int progress(struct sl_asker *asker)
{
	struct umad *umad = container_of(asker, struct umad, sa.asker);
	int ignored = 0, len;

	for (int i = 0; i < READS_MAX && !umad_poll(umad->handle, 0); i++) {
		len = sizeof(struct umad_sa_packet);
		if (umad_recv(umad->handle, umad->buffer, &len, 0) < 0)
			return errno == EAGAIN ? ignored : sl_errno();
		/* Otherwise it is our own query, handed back unanswered. */
		if (!umad_status(umad->buffer))
			ignored += !sl_sa_receive(
				&umad->sa, umad_get_mad(umad->buffer), len);
	}
	return ignored;
}

static int open_port(struct umad *umad, const char *device,
		     struct sl_reason *why)
{
	int ret = umad_init() ? -FI_ENODEV : locate(umad, device, &umad->place);

	if (ret && *device)
		return sl_fail(why, -FI_ENODEV, "%s has no InfiniBand port %d",
			       device, umad->port);
	if (ret)
		return sl_fail(why, -FI_ENODEV,
			       "this host has no InfiniBand port");

	errno = 0;
	umad->handle = umad_open_port(umad->device, umad->port);
	if (umad->handle < 0 && (errno == EACCES || errno == EPERM))
		return sl_fail(why, -FI_EACCES,
			       "it needs permission to read and write the "
			       "/dev/infiniband/umad* of %s, which by default "
			       "only root has; the cm source needs none",
			       umad->device);
	if (umad->handle < 0)
		return sl_fail(why, -FI_ENODEV,
			       "cannot open the /dev/infiniband/umad* of %s, "
			       "which needs the ib_umad module: %s",
			       umad->device,
			       strerror(errno ? errno : -umad->handle));

	/* Without RMPP, no reply is longer than one packet. */
	umad->agent = umad_register(umad->handle, UMAD_CLASS_SUBN_ADM,
				    UMAD_SA_CLASS_VERSION, 0, NULL);
	if (umad->agent >= 0)
		return 0;
	ret = sl_fail(why, -FI_EIO,
		      "cannot register for the SA's replies on %s: %s",
		      umad->device, strerror(errno));
	umad_close_port(umad->handle);
	return ret;
}

static int open_asker(struct sl_asker **asker, const char *device, uint8_t port,
		      struct sl_wake *wake, struct sl_reason *why)
{
	struct umad *umad =
		calloc(1, sizeof(*umad) + sizeof(struct ib_user_mad) +
				  sizeof(struct umad_sa_packet));
	int ret;

	if (!umad)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	umad->buffer = umad + 1;
	umad->port = port;
	ret = open_port(umad, device, why);
	if (ret) {
		free(umad);
		return ret;
	}
	umad->sa.asker =
		(struct sl_asker){&sl_umad_asker, umad_get_fd(umad->handle)};
	umad->sa.send = send_mad;
	*asker = &umad->sa.asker;
	return 0;
}

static void close_asker(struct sl_asker *asker)
{
	struct umad *umad = container_of(asker, struct umad, sa.asker);

	umad_unregister(umad->handle, umad->agent);
	umad_close_port(umad->handle);
	free(umad);
}

const struct sl_asker_ops sl_umad_asker = {
	.open = open_asker,
	.close = close_asker,
	.ask = sl_sa_ask,
	.drop = sl_sa_drop,
	.progress = progress,
	.moved = moved,
	.longest_wait = SL_SA_LONGEST_WAIT_MS,
	.only_replies = true,
};
