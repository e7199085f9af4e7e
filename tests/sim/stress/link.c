/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of a link, any step of which may fail or be cut short. */
#include "stress.h"

static void size_queue(struct end *end, struct queue *queue, size_t *size)
{
	struct worker *worker = end->side->worker;

	*size = queue->depth = 1 + roll(worker, roll(worker, 2) ? 8 : RING);
	queue->selective = !roll(worker, 3);
}

static int bind_cq(struct end *end, const struct queue *queue, uint64_t flags)
{
	struct side *side = end->side;

	return fi_ep_bind(
		end->ep, &side->cqs[roll(side->worker, CQS)]->fid,
		flags | (queue->selective ? FI_SELECTIVE_COMPLETION : 0));
}

static bool open_end(struct end *end, struct fi_info *info)
{
	struct side *side = end->side;
	bool excused = may_fail(end->link);
	struct fid_ep *ep;

	size_queue(end, &end->tx, &info->tx_attr->size);
	size_queue(end, &end->rx, &info->rx_attr->size);
	if (!TRY(fi_endpoint(side->site->domain, info, &ep, end), excused))
		return false;
	end->ep = ep;
	if (!TRY(fi_ep_bind(ep, datagrams ? &side->av->fid : &side->eq->fid, 0),
		 excused) ||
	    !TRY(bind_cq(end, &end->tx, FI_TRANSMIT), excused) ||
	    !TRY(bind_cq(end, &end->rx, FI_RECV), excused) ||
	    (end->shared_rx &&
	     !TRY(fi_ep_bind(ep, &side->srx->fid, 0), excused)))
		return false;
	for (uint32_t early = roll(side->worker, 4); early; early--)
		post_receive(end);
	return TRY(fi_enable(ep), excused);
}

static void dial(struct link *link)
{
	struct end *end = link->ends;
	struct fi_info *info = fi_dupinfo(end->side->site->info);

	info->dest_addrlen = info->src_addrlen;
	info->dest_addr = malloc(info->dest_addrlen);
	ALWAYS(fi_getname(&end->side->worker->pep->fid, info->dest_addr,
			  &info->dest_addrlen));
	if (!open_end(end, info) ||
	    !TRY(fi_connect(end->ep, info->dest_addr, &link->serial,
			    sizeof(link->serial)),
		 fault_mode != NO_FAULTS))
		link_close_end(end);
	fi_freeinfo(info);
}

static void learn_peer(struct end *end)
{
	uint64_t name[8];
	size_t length = sizeof(name);

	ALWAYS(fi_getname(&end->peer->ep->fid, name, &length));
	end->up = fi_av_insert(end->side->av, name, 1, &end->address, 0,
			       NULL) == 1;
	MUST(end->up || fault_mode != NO_FAULTS);
	end->link->down |= !end->up;
}

static void introduce(struct link *link)
{
	for (int i = 0; i < SIDES && !link->down; i++) {
		struct end *end = &link->ends[i];
		struct fi_info *info = fi_dupinfo(end->side->site->info);

		if (!open_end(end, info))
			link_close_end(end);
		fi_freeinfo(info);
	}
	for (int i = 0; i < SIDES && !link->down; i++)
		learn_peer(&link->ends[i]);
	link->ends->side->worker->tally.opened += !link->down;
}

void link_open(struct worker *worker, int index)
{
	struct link *link = calloc(1, sizeof(*link));

	link->index = index;
	link->serial = ++worker->last_serial;
	for (int i = 0; i < SIDES; i++) {
		struct end *end = &link->ends[i];

		end->link = link;
		end->side = &worker->sides[i];
		end->peer = &link->ends[!i];
		end->tx.end = end->rx.end = end;
		end->shared_rx = !datagrams && !roll(worker, 4);
		end->mr = side_register(end->side, link, sizeof(*link));
	}
	worker->links[index] = link;
	if (datagrams)
		introduce(link);
	else
		dial(link);
}

static struct link *find_link(struct worker *worker, const void *serial)
{
	for (int i = 0; i < LINKS; i++) {
		struct link *link = worker->links[i];

		if (link &&
		    !memcmp(&link->serial, serial, sizeof(link->serial)))
			return link;
	}
	return NULL;
}

static void answer(struct worker *worker, const struct fi_eq_cm_entry *request)
{
	struct link *link = find_link(worker, request->data);
	struct end *end = link ? &link->ends[1] : NULL;

	if (end && (end->over || !roll(worker, 20))) {
		link->doomed = true;
		end = NULL;
	}
	if (!end || !open_end(end, request->info) ||
	    !TRY(fi_accept(end->ep, NULL, 0), may_fail(link))) {
		if (end)
			link_close_end(end);
		/* It may be too late to reject, but this frees the request. */
		fi_reject(worker->pep, request->info->handle, NULL, 0);
	}
	fi_freeinfo(request->info);
}

/* An event about an endpoint that has been closed matches none. */
static struct end *end_of(struct side *side, const struct fid *fid)
{
	struct worker *worker = side->worker;

	for (int i = 0; i < LINKS; i++) {
		struct link *link = worker->links[i];
		struct end *end =
			link ? &link->ends[side - worker->sides] : NULL;

		if (end && end->ep && &end->ep->fid == fid)
			return end;
	}
	violation(__FILE__, __LINE__, "an event is about no open endpoint", 0);
}

static void take_event(struct end *end, bool connected)
{
	MUST(!end->over);
	if (connected) {
		MUST(!end->up);
		end->up = true;
		end->side->worker->tally.opened += end->peer->up;
	} else {
		MUST(may_fail(end->link));
		end->over = end->link->down = true;
	}
}

void link_read_events(struct side *side)
{
	union {
		struct fi_eq_cm_entry entry;
		char room[512];
	} buf;
	struct fi_eq_err_entry error = {0};
	uint32_t type;
	ssize_t ret = fi_eq_read(side->eq, &type, &buf, sizeof(buf), 0);

	if (ret == -FI_EAVAIL) {
		MUST(fi_eq_readerr(side->eq, &error, 0) > 0 && error.err > 0);
		if (error.fid == &side->site->domain->fid)
			MUST(error.err == FI_ENETDOWN &&
			     fault_mode != NO_FAULTS);
		/* A client that gives up early also causes an event. */
		else if (!side->worker->pep ||
			 error.fid != &side->worker->pep->fid)
			take_event(end_of(side, error.fid), false);
	} else if (ret < 0) {
		TRY(ret, ret == -FI_EAGAIN || fault_mode != NO_FAULTS);
	} else if (type == FI_CONNREQ) {
		answer(side->worker, &buf.entry);
	} else {
		MUST(type == FI_CONNECTED || type == FI_SHUTDOWN);
		take_event(end_of(side, buf.entry.fid), type == FI_CONNECTED);
	}
}

/* Sends to an address that is removed may still be in the queue. */
void link_shut_down(struct end *end)
{
	end->link->doomed = true;
	if (datagrams) {
		if (end->up)
			ALWAYS(fi_av_remove(end->side->av, &end->address, 1,
					    0));
		end->up = false;
		end->link->down = true;
	} else if (TRY(fi_shutdown(end->ep, 0),
		       fault_mode == FAILING_POLLS || !end->up)) {
		end->link->down = true;
	}
}

void link_close_end(struct end *end)
{
	end->link->doomed = end->link->down = end->over = true;
	if (end->ep)
		ALWAYS(fi_close(&end->ep->fid));
	end->ep = NULL;
}

void link_close(struct link *link)
{
	struct worker *worker = link->ends->side->worker;
	uint32_t first = roll(worker, SIDES);

	link_close_end(&link->ends[first]);
	link_close_end(&link->ends[!first]);
	for (int i = 0; i < SIDES; i++) {
		side_drain(&worker->sides[i]);
		ALWAYS(fi_close(&link->ends[i].mr->fid));
	}
	model_finish(link);
	worker->links[link->index] = NULL;
	free(link);
}
