/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The umad source sends SA queries through the kernel's MAD layer. */
#include <stdlib.h>

#include <infiniband/umad.h>

#include "path/device.h"
#include "path/source/sa.h"

/* Reads are limited, so that a flood of replies cannot delay the timers. */
#define READS_MAX (4 * SL_QUERY_WINDOW)

struct umad_source {
	struct sl_sa sa;
	char device[UMAD_CA_NAME_LEN];
	int port, handle, agent;
	struct sl_sa_address address;
	bool needs_grh;
	void *buffer;
};

/*
 * libibumad chooses the port if @device is empty and the port number is 0. Its
 * choice is saved in @umad, so later calls use the same port.
 */
static int umad_source_locate_sa(struct umad_source *umad, const char *device,
				 struct sl_sa_address *address)
{
	umad_port_t port;
	int ret = umad_get_port(*device ? device : NULL, umad->port, &port);

	if (ret < 0)
		return ret;
	*address = (struct sl_sa_address){.lid = port.sm_lid, .sl = port.sm_sl};
	for (unsigned i = 0; i < port.pkeys_size; i++) {
		if (sl_sa_pkey_rank(port.pkeys[i]) >
		    sl_sa_pkey_rank(port.pkeys[address->pkey_index]))
			address->pkey_index = i;
	}
	memcpy(umad->device, port.ca_name, sizeof(umad->device) - 1);
	umad->port = port.portnum;
	umad->sa.gid.global.subnet_prefix = port.gid_prefix;
	umad->sa.gid.global.interface_id = port.port_guid;
	ret = strcmp(port.link_layer, "Ethernet") ? 0 : -FI_ENODEV;
	umad_release_port(&port);
	return ret;
}

static bool umad_source_sm_moved(struct sl_source *source)
{
	struct umad_source *umad =
		container_of(source, struct umad_source, sa.source);
	struct sl_sa_address address;

	return !umad_source_locate_sa(umad, umad->device, &address) &&
	       !sl_sa_address_equal(&address, &umad->address);
}

/* libibumad does not tell this. A port without a verbs device needs none. */
static bool umad_source_needs_grh(const struct umad_source *umad)
{
	struct ibv_context *context = sl_device_open(umad->device);
	struct ibv_port_attr attr;
	bool required;

	if (!context)
		return false;
	required = !ibv_query_port(context, umad->port, &attr) &&
		   (attr.flags & IBV_QPF_GRH_REQUIRED);
	ibv_close_device(context);
	return required;
}

static void umad_source_set_grh(struct umad_source *umad)
{
	ib_mad_addr_t *address = umad_get_mad_addr(umad->buffer);
	union ibv_gid gid = umad->sa.gid;

	gid.global.interface_id = htobe64(SL_SA_GUID);
	address->grh_present = 1;
	memcpy(address->gid, gid.raw, sizeof(gid.raw));
}

static int umad_source_send_mad(struct sl_sa *sa,
				const struct umad_sa_packet *mad, int wait)
{
	struct umad_source *umad = container_of(sa, struct umad_source, sa);

	if (!umad->address.lid)
		return -FI_ENETDOWN;
	memset(umad->buffer, 0, umad_size());
	memcpy(umad_get_mad(umad->buffer), mad, sizeof(*mad));
	umad_set_addr(umad->buffer, umad->address.lid, 1, umad->address.sl,
		      (int) UMAD_QKEY);
	umad_set_pkey(umad->buffer, umad->address.pkey_index);
	if (umad->needs_grh)
		umad_source_set_grh(umad);
	return umad_send(umad->handle, umad->agent, umad->buffer, sizeof(*mad),
			 wait, 0)
		       ? -FI_EAGAIN
		       : 0;
}

static int umad_source_progress(struct sl_source *source)
{
	struct umad_source *umad =
		container_of(source, struct umad_source, sa.source);
	int ignored = 0, len;

	for (int i = 0; i < READS_MAX && !umad_poll(umad->handle, 0); i++) {
		len = sizeof(struct umad_sa_packet);
		if (umad_recv(umad->handle, umad->buffer, &len, 0) < 0)
			return errno == EAGAIN ? ignored : sl_errno();
		/* A MAD with a status is our own query, which timed out. */
		if (!umad_status(umad->buffer))
			ignored += !sl_sa_receive(
				&umad->sa, umad_get_mad(umad->buffer), len);
	}
	return ignored;
}

static int umad_source_open_port(struct umad_source *umad, const char *device,
				 struct sl_reason *why)
{
	int ret = umad_init()
			  ? -FI_ENODEV
			  : umad_source_locate_sa(umad, device, &umad->address);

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

static int umad_source_open(struct sl_source **source, const char *device,
			    uint8_t port, struct sl_wake *wake,
			    struct sl_reason *why)
{
	struct umad_source *umad =
		calloc(1, sizeof(*umad) + sizeof(struct ib_user_mad) +
				  sizeof(struct umad_sa_packet));
	int ret;

	if (!umad)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	umad->buffer = umad + 1;
	umad->port = port;
	ret = umad_source_open_port(umad, device, why);
	if (ret) {
		free(umad);
		return ret;
	}
	umad->sa.source = (struct sl_source){&sl_umad_source_ops,
					     umad_get_fd(umad->handle)};
	umad->needs_grh = umad_source_needs_grh(umad);
	umad->sa.send = umad_source_send_mad;
	*source = &umad->sa.source;
	return 0;
}

static void umad_source_close(struct sl_source *source)
{
	struct umad_source *umad =
		container_of(source, struct umad_source, sa.source);

	SL_ASSERT(!umad->sa.transactions);
	umad_unregister(umad->handle, umad->agent);
	umad_close_port(umad->handle);
	free(umad);
}

const struct sl_source_ops sl_umad_source_ops = {
	.open = umad_source_open,
	.close = umad_source_close,
	.send_query = sl_sa_send_query,
	.release = sl_sa_release,
	.progress = umad_source_progress,
	.sm_moved = umad_source_sm_moved,
	.max_wait_ms = SL_SA_MAX_WAIT_MS,
};
