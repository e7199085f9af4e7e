/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Extensions of the ofi_sl provider; see fi_ofi_sl(7).
 *
 * Structures here only ever grow at their end, and every call takes the size
 * that the caller was compiled with, so a program works with older and newer
 * providers alike. Fields that the provider does not know read as zero.
 */
#ifndef FI_EXT_SL_H
#define FI_EXT_SL_H

#include <stddef.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name for fi_open_ops() on a domain, CQ, endpoint or shared context. */
#define FI_SL_OPS "ofi_sl_ops_v1"

/*
 * A CQ fills the cq_ fields, an endpoint the tx_ and rx_ fields and
 * path_levels, and a shared receive context the rx_ fields. A domain sums all
 * its objects, closed ones included. Its other path_ fields are those of the
 * process, whose domains share one path cache.
 */
struct fi_sl_stats {
	uint64_t cq_polls;	/* calls of ibv_poll_cq */
	uint64_t cq_entries;	/* completions that those calls returned */
	uint64_t cq_device_cqs; /* device CQs in use now */
	uint64_t tx_requests;	/* sends, RMA and atomics given to the device */
	uint64_t tx_doorbells;	/* calls of ibv_post_send */
	uint64_t tx_signaled;	/* requests that asked for a completion */
	uint64_t rx_requests;	/* receives given to the device */
	uint64_t rx_doorbells;	/* calls of ibv_post_recv or _srq_recv */
	uint64_t rx_backlog;	/* receives waiting in software now */
	uint64_t rx_backlog_max; /* the most that have waited in one queue */
	uint64_t path_levels;	 /* bit N is set if service level N was used */
	uint64_t path_lookups;	 /* paths asked for */
	uint64_t path_queries;	/* sent to the SA or the kernel, with retries */
	uint64_t path_failures; /* lookups that found no path */
	uint64_t tx_credit_waits; /* times that sends had to wait for credit */
	uint64_t tx_credit_wait_ns; /* and for how long in all */
	uint64_t rx_dry; /* times that a poll left the device with no receive */
	uint64_t rx_pool_held;	 /* messages that wait in the pool now */
	uint64_t rx_pool_copies; /* messages copied out of the pool */
	uint64_t rdm_native;  /* RDM endpoints opened on ofi_sl's own engine */
	uint64_t rdm_stacked; /* and on libfabric's rxm, stacked on ofi_sl */
	uint64_t path_node_hits;  /* answers taken from the node's cache */
	uint64_t path_node_waits; /* paths that waited for another process */
	uint64_t rdm_breaks;	  /* times that an RDM connection broke */
	uint64_t rdm_replays;	  /* times that it was restored, and went on */
	uint64_t rdm_replayed_requests; /* those that were posted again */
	uint64_t rdm_moves; /* times that one was made again after a re-route */
};

/*
 * One end of a path. What is not known is zero or empty. This one never grows,
 * as it lies inside struct fi_sl_path.
 */
struct fi_sl_end {
	char address[48]; /* the IP address */
	uint8_t gid[16];
	uint32_t qp_num;
	uint16_t lid;
	uint16_t ip_port;
};

/* The path of a connection, or of the datagrams to one address. */
struct fi_sl_path {
	struct fi_sl_end local, peer;
	char device[64];
	/* Who chose the SL: a path source's name, "fallback" or "kernel". */
	char source[16];
	uint16_t pkey;
	uint16_t mtu; /* bytes */
	uint8_t port;
	uint8_t sl;	   /* as it was given to the device */
	uint8_t device_sl; /* as the device reports it for a connected QP */
	uint8_t traffic_class;
	/* These three are in the units of the settings of the same names. */
	uint8_t retry_count;
	uint8_t ack_timeout;
	uint8_t rnr_retry;
	uint8_t reserved[5];
};

/* What most likely happened. Later releases may add to these. */
enum fi_sl_cause {
	FI_SL_CAUSE_UNKNOWN,
	FI_SL_CAUSE_NEVER_WORKED, /* the peer never answered on this path */
	FI_SL_CAUSE_STOPPED,	  /* it did, and then went quiet */
	FI_SL_CAUSE_PATH_CHANGED, /* the SA now gives another service level */
	FI_SL_CAUSE_PORT_DOWN,	  /* the local port */
	FI_SL_CAUSE_NO_PATH,
	FI_SL_CAUSE_REFUSED,	/* the peer rejected the connection */
	FI_SL_CAUSE_NOT_READY,	/* the peer has no receive posted */
	FI_SL_CAUSE_DRY,	/* there is no receive posted here */
	FI_SL_CAUSE_TOO_LONG,	/* a message was longer than its buffer */
	FI_SL_CAUSE_BAD_KEY,	/* a remote key, address or access right */
	FI_SL_CAUSE_BAD_BUFFER, /* a local descriptor or address */
	FI_SL_CAUSE_PEER_ERROR,
	FI_SL_CAUSE_PEER_CLOSED, /* by the peer, or as its process ended */
	FI_SL_CAUSE_SHUT_DOWN,	 /* by this program */
	FI_SL_CAUSE_DEVICE,
	FI_SL_CAUSE_FORKED,	/* the parent process opened the device */
	FI_SL_CAUSE_BAD_PACKET, /* an RDM peer broke the protocol */
	FI_SL_CAUSE_NO_MEMORY,	/* none could be allocated, or registered */
};

/* A failure or a stall. */
struct fi_sl_report {
	uint64_t op_flags;	 /* of the operation that failed, if one did */
	uint64_t ack_timeout_us; /* for each try; 0 is for ever */
	uint32_t serial;	 /* tells reports apart */
	uint32_t cause;		 /* enum fi_sl_cause */
	int32_t err;		 /* an FI_E* code; FI_EAGAIN for a warning */
	int32_t prov_errno;	 /* for a completion, its enum ibv_wc_status */
	uint32_t vendor_err;
	uint8_t port_state; /* enum ibv_port_state */
	uint8_t worked;	    /* whether an operation had ever succeeded */
	int16_t new_sl;	    /* the SA's answer after the failure, or -1 */
	char counters[256]; /* the local port's that rose since it connected */
	char text[2048];    /* all of it, for a person */
};

/* Belongs to the object that it was opened on, and lives as long. */
struct fi_sl_ops {
	size_t size;
	int (*get_stats)(struct fi_sl_ops *ops, struct fi_sl_stats *stats,
			 size_t size);
	int (*get_path)(struct fi_sl_ops *ops, fi_addr_t dest,
			struct fi_sl_path *path, size_t size);
	int (*get_report)(struct fi_sl_ops *ops, const void *err_data,
			  struct fi_sl_report *report, size_t size,
			  struct fi_sl_path *path, size_t path_size);
};

/* Opens @fid's table, if that is long enough to have an entry at @offset. */
static inline int fi_sl_open_ops(struct fid *fid, size_t offset,
				 struct fi_sl_ops **ops)
{
	void *opened;
	int ret = fi_open_ops(fid, FI_SL_OPS, 0, &opened, NULL);

	/* Some providers call a name that they do not know invalid. */
	if (ret)
		return ret == -FI_EINVAL ? -FI_ENOSYS : ret;
	*ops = (struct fi_sl_ops *) opened;
	return (*ops)->size > offset ? 0 : -FI_ENOSYS;
}

/* Returns 0, or -FI_ENOSYS if @fid is not an ofi_sl object with statistics. */
static inline int fi_sl_get_stats(struct fid *fid, struct fi_sl_stats *stats)
{
	struct fi_sl_ops *ops;
	int ret = fi_sl_open_ops(fid, offsetof(struct fi_sl_ops, get_stats),
				 &ops);

	return ret ? ret : ops->get_stats(ops, stats, sizeof(*stats));
}

/*
 * The path of a connected endpoint, which ignores @dest, or that of a datagram
 * endpoint to @dest. -FI_ENOTCONN before a connection has one, -FI_ENOENT if
 * @dest is no address, and -FI_ENOSYS for other objects.
 */
static inline int fi_sl_get_path(struct fid *fid, fi_addr_t dest,
				 struct fi_sl_path *path)
{
	struct fi_sl_ops *ops;
	int ret =
		fi_sl_open_ops(fid, offsetof(struct fi_sl_ops, get_path), &ops);

	return ret ? ret : ops->get_path(ops, dest, path, sizeof(*path));
}

/*
 * The report behind the @err_data of a CQ error entry, with its @path unless
 * that is NULL. Without @err_data, an endpoint gives its first failure or else
 * its latest stall, a CQ that of the last error read, and a domain its latest.
 * -FI_ENOENT if there is none, or no longer.
 */
static inline int fi_sl_get_report(struct fid *fid, const void *err_data,
				   struct fi_sl_report *report,
				   struct fi_sl_path *path)
{
	struct fi_sl_ops *ops;
	int ret = fi_sl_open_ops(fid, offsetof(struct fi_sl_ops, get_report),
				 &ops);

	return ret ? ret
		   : ops->get_report(ops, err_data, report, sizeof(*report),
				     path, sizeof(*path));
}

#ifdef __cplusplus
}
#endif

#endif /* FI_EXT_SL_H */
