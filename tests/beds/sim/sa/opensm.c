/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Passes queries to OpenSM on the fabric bed. The real libibumad and ibsim's
 * preloaded library run in a process of their own, the bridge: they cannot
 * share one with the stand-ins or with a sanitizer.
 */
#include <arpa/inet.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "sa/sa.h"

/*
 * ibsim and its clients block each other for good when their sockets fill. So
 * only this many queries are sent ahead, unless OpenSM stays silent.
 */
#define WINDOW 4
#define SILENCE_S 2

struct outgoing {
	struct sim_mad mad;
	struct outgoing *prev, *next;
};

static int bridge = -1;
static struct outgoing *outbox;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static int unanswered;

static void await_room(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += SILENCE_S;
	while (unanswered == WINDOW) {
		if (pthread_cond_timedwait(&answered, &sim_mutex, &deadline))
			unanswered = 0;
	}
	unanswered++;
}

/* A thread of its own, since a frozen OpenSM makes the socket block. */
static void *send_queries(void *unused)
{
	SIM_HIDING(Begin);
	for (;;) {
		struct outgoing *first;
		struct sim_mad mad;

		sim_lock();
		while (!outbox)
			pthread_cond_wait(&filled, &sim_mutex);
		await_room();
		first = outbox;
		DL_DELETE(outbox, first);
		mad = first->mad;
		free(first);
		sim_unlock();
		send(bridge, &mad, sizeof(mad), MSG_NOSIGNAL);
	}
	return NULL;
}

static void *receive_replies(void *unused)
{
	struct sim_mad reply;

	SIM_HIDING(Begin);
	while (recv(bridge, &reply, sizeof(reply), 0) == sizeof(reply)) {
		sim_lock();
		unanswered -= unanswered > 0;
		pthread_cond_signal(&answered);
		sim_sa_answered(&reply);
		sim_unlock();
	}
	sim_die("the bridge to OpenSM has ended");
}

bool sim_opensm_send(const struct sim_mad *query)
{
	struct outgoing *outgoing;

	if (bridge < 0)
		return false;
	outgoing = sim_alloc(sizeof(*outgoing));
	outgoing->mad = *query;
	DL_APPEND(outbox, outgoing);
	pthread_cond_signal(&filled);
	return true;
}

static void start_bridge(const char *control, const char *program)
{
	const char *const argv[] = {"env", "-u", "LD_LIBRARY_PATH", control,
				    "on",  "H1", program,	    NULL};
	posix_spawn_file_actions_t actions;
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		sim_die("socketpair: %s", strerror(errno));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, pair[1], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO,
					 STDOUT_FILENO);
	if (posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *) argv,
			 environ))
		sim_die("cannot start %s", program);
	posix_spawn_file_actions_destroy(&actions);
	close(pair[1]);
	bridge = pair[0];
	sim_start_thread(send_queries);
	sim_start_thread(receive_replies);
}

static int read_hosts(const char *fabric, struct sim_node *nodes)
{
	char path[PATH_MAX], gid[64], lid[8];
	int count = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/hosts", fabric);
	file = fopen(path, "re");
	if (!file)
		sim_die("cannot open %s: %s", path, strerror(errno));
	for (; fscanf(file, "%*s %63s %7s", gid, lid) == 2; count++) {
		if (count == SIM_MAX_HOSTS ||
		    inet_pton(AF_INET6, gid, nodes[count].gid.raw) != 1)
			sim_die("cannot use line %d of %s", count + 1, path);
		nodes[count].lid = strtoul(lid, NULL, 10);
	}
	fclose(file);
	if (!count)
		sim_die("%s lists no host", path);
	return count;
}

int sim_opensm_attach(struct sim_node nodes[SIM_MAX_HOSTS])
{
	const char *fabric = getenv("SL_FABRIC");
	const char *control = getenv("SL_FABRIC_CTL");
	const char *program = getenv("SL_SIM_BRIDGE");

	if (!fabric || !control)
		return 0;
	if (!program)
		sim_die("start this program with tests/beds/sim/run");
	start_bridge(control, program);
	return read_hosts(fabric, nodes);
}
