/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is done with each type of packet. */
#ifndef SL_RDM_PACKET_H
#define SL_RDM_PACKET_H

#include "rdm/post.h"

/* Checks a packet of @len bytes and acts on it. A bad one ends @conn. */
void sl_rdm_packet_arrived(struct sl_rdm_conn *conn,
			   const struct sl_packet *packet, size_t len);

/* Takes the data of a peer's write. */
void sl_rdm_write_data_arrived(struct sl_rdm_conn *conn, uint32_t data,
			       size_t len);

/* rndv.c */

/* Makes the request packet of a large send, and has @req await the answer. */
int sl_rdm_rndv_request(struct sl_rdm_req *req, struct sl_rdm_wr **wr);

/* Fetches the message of a started receive, which the sender has in @remote. */
void sl_rdm_rndv_receive(struct sl_rdm_req *req,
			 const struct sl_wire_buffers *remote);

/* Writes the message of @req to the receiver's buffers. */
void sl_rdm_rndv_write(struct sl_rdm_req *req,
		       const struct sl_wire_buffers *remote);

/* atomic.c */
void sl_rdm_atomic_arrived(struct sl_rdm_conn *conn,
			   const struct sl_packet *packet);
const char *sl_rdm_atomic_reply_arrived(struct sl_rdm_req *req,
					const struct sl_packet *packet);

#endif /* SL_RDM_PACKET_H */
