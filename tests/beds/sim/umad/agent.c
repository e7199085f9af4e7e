/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Open ports, each with one SA agent. As in the kernel, a reply is delivered
 * only while its query is outstanding, the upper half of a transaction ID is
 * the agent's, and a query that times out comes back with ETIMEDOUT.
 */
#include <fcntl.h>
#include <poll.h>

#include "umad/umad.h"

struct message {
	struct sim_letter letter;
	struct agent *agent;
	struct sim_timer timer;
	struct message *prev, *next;
	struct sim_mad mad;
	ib_mad_addr_t address;
	int status, timeout_ms, retries;
};

struct agent {
	struct sim_mailbox inbox;
	struct sim_port *port;
	uint32_t serial;
	bool registered;
	struct message *outstanding;
	struct agent *prev, *next;
};

static struct agent *agents;

static struct agent *find_agent(int portid)
{
	struct agent *agent;

	DL_SEARCH_SCALAR(agents, agent, inbox.fd, portid);
	if (!agent)
		sim_die("umad port %d is not open", portid);
	return agent;
}

static int fail(int error)
{
	errno = error;
	return -error;
}

int umad_open_port(const char *ca_name, int portnum)
{
	static uint32_t last_serial;
	struct agent *agent = sim_alloc(sizeof(*agent));
	int error;

	sim_enter();
	agent->port = find_port(ca_name, portnum);
	if (!agent->port)
		error = ENODEV;
	else if (sim_config.unprivileged)
		error = EACCES;
	else
		error = sim_mailbox_open(&agent->inbox);
	if (!error) {
		fcntl(agent->inbox.fd, F_SETFL, O_NONBLOCK);
		agent->serial = ++last_serial;
		DL_APPEND(agents, agent);
	}
	sim_unlock();
	if (!error)
		return agent->inbox.fd;
	free(agent);
	/* The real one returns EIO for any failed open(), and leaves errno. */
	errno = error;
	return error == ENODEV ? -ENODEV : -EIO;
}

static void settle(struct message *message)
{
	sim_timer_stop(&message->timer);
	DL_DELETE(message->agent->outstanding, message);
}

static void unregister(struct agent *agent)
{
	struct message *message, *next;

	DL_FOREACH_SAFE(agent->outstanding, message, next) {
		settle(message);
		free(message);
	}
	agent->registered = false;
}

int umad_close_port(int portid)
{
	struct agent *agent;

	sim_lock();
	agent = find_agent(portid);
	unregister(agent);
	DL_DELETE(agents, agent);
	sim_mailbox_close(&agent->inbox);
	sim_unlock();
	free(agent);
	return 0;
}

int umad_register(int portid, int mgmt_class, int mgmt_version,
		  uint8_t rmpp_version, long method_mask[16 / sizeof(long)])
{
	if (mgmt_class != UMAD_CLASS_SUBN_ADM || method_mask)
		return fail(EPERM);
	sim_lock();
	find_agent(portid)->registered = true;
	sim_unlock();
	return 0;
}

int umad_unregister(int portid, int agentid)
{
	sim_lock();
	unregister(find_agent(portid));
	sim_unlock();
	return 0;
}

int umad_get_fd(int portid)
{
	return portid;
}

static struct message *find_query(struct agent *agent, __be64 tid)
{
	struct message *message;

	DL_SEARCH_SCALAR(agent->outstanding, message, mad.header.tid, tid);
	return message;
}

static void take_reply(struct sim_port *port, uint64_t serial,
		       const struct sim_mad *reply)
{
	struct message *message;
	struct agent *agent;

	DL_SEARCH_SCALAR(agents, agent, serial, serial);
	message = agent ? find_query(agent, reply->header.tid) : NULL;
	if (!message)
		return;
	settle(message);
	message->mad = *reply;
	sim_mailbox_put(&agent->inbox, &message->letter);
}

static void transmit(struct message *message);

static void timed_out(struct sim_timer *timer)
{
	struct message *message = SIM_OWNER(timer, struct message, timer);

	if (message->retries-- > 0) {
		transmit(message);
		return;
	}
	settle(message);
	message->status = ETIMEDOUT;
	sim_mailbox_put(&message->agent->inbox, &message->letter);
}

static void transmit(struct message *message)
{
	const ib_mad_addr_t *to = &message->address;
	struct agent *agent = message->agent;

	if (be16toh(to->lid) == sim_sm_lid() && be32toh(to->qpn) == 1 &&
	    be32toh(to->qkey) == UMAD_QKEY && to->pkey_index < SIM_PKEYS &&
	    sim_pkeys_match(agent->port->pkeys[to->pkey_index], 0xffff))
		sim_sa_ask(agent->port, &message->mad, take_reply,
			   agent->serial);
	if (message->timeout_ms > 0)
		sim_timer_start(&message->timer, message->timeout_ms * SIM_MS,
				timed_out);
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms,
	      int retries)
{
	struct message *message;
	__be64 *tid;
	bool valid;

	if (length != sizeof(struct sim_mad))
		return fail(EIO);
	message = sim_alloc(sizeof(*message));
	memcpy(&message->mad, umad_get_mad(umad), length);
	message->address = *umad_get_mad_addr(umad);
	message->timeout_ms = timeout_ms;
	message->retries = retries;
	tid = &message->mad.header.tid;

	sim_lock();
	message->agent = find_agent(portid);
	*tid = htobe64((uint64_t) message->agent->serial << 32 |
		       (uint32_t) be64toh(*tid));
	valid = message->agent->registered && !agentid &&
		(message->address.grh_present ||
		 !message->agent->port->requires_grh) &&
		!find_query(message->agent, *tid);
	if (valid)
		transmit(message);
	/* Without a timeout, no reply is expected. */
	if (valid && timeout_ms)
		DL_APPEND(message->agent->outstanding, message);
	else
		free(message);
	sim_unlock();
	return valid ? 0 : fail(EIO);
}

int umad_poll(int portid, int timeout_ms)
{
	struct pollfd readable = {.fd = portid, .events = POLLIN};
	int ready = poll(&readable, 1, timeout_ms);

	if (ready > 0)
		return 0;
	return ready ? -EIO : -ETIMEDOUT;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	int ret = timeout_ms ? umad_poll(portid, timeout_ms) : 0;
	struct message *message;

	if (ret)
		return fail(-ret);
	if (*length < (int) sizeof(message->mad))
		return fail(EINVAL);
	sim_lock();
	message =
		(struct message *) sim_mailbox_take(&find_agent(portid)->inbox);
	sim_unlock();
	if (!message)
		return fail(EAGAIN);

	*length = message->status ? sizeof(struct umad_hdr)
				  : sizeof(message->mad);
	*(struct ib_user_mad *) umad = (struct ib_user_mad){
		.status = message->status,
		.length = umad_size() + *length,
		.addr = message->address,
	};
	memcpy(umad_get_mad(umad), &message->mad, *length);
	free(message);
	return 0;
}
