/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#include "rank.h"
#include "test.h"

#define MAX_STEP_NS (5LL * SL_NS_PER_MS)

struct rank {
	pid_t pid; /* is 0 once it has ended */
	int socket;
};

struct command {
	enum {
		REPORT,
		SET_SA,
		RAISE_EVENT,
		FORGET,
		LOOK_UP,
		KEEP,
		END
	} kind;
	int value, sl;
	struct sim_sa sa;
};

static struct sl_override setting;
static _Atomic int64_t *clock_ns;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

__attribute__((constructor)) static void clock_create(void)
{
	clock_ns = mmap(NULL, sizeof(*clock_ns), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (clock_ns == MAP_FAILED)
		abort();
	*clock_ns = 1000LL * SL_NS_PER_MS;
}

/* No two readings are equal. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	int64_t now = ++*clock_ns;

	*time = (struct timespec){now / 1000000000, now % 1000000000};
	return 0;
}

static void clock_advance(void)
{
	static int64_t last;
	struct timespec time;
	int64_t now;

	__real_clock_gettime(CLOCK_MONOTONIC, &time);
	now = time.tv_sec * 1000000000LL + time.tv_nsec;
	*clock_ns += MIN(now - last, MAX_STEP_NS);
	last = now;
}

static int clear_setting(void *unused)
{
	setting = (struct sl_override){0};
	return 0;
}

void rank_setting(const char *name, const char *text)
{
	setting = (struct sl_override){name, text};
	defer(clear_setting, NULL);
}

static struct sl_path_query query_to(int host)
{
	struct sl_path_query query = {
		.port = 1, .sgid = sim_gid(0, 1), .dgid = sim_gid(host, 1)};

	snprintf(query.device, sizeof(query.device), "%s", sim_device_name(0));
	return query;
}

static void obey(const struct command *command, struct sl_resolver *resolver,
		 struct sl_lookup *lookup)
{
	struct sl_path_query query;

	if (command->kind == SET_SA) {
		sim_set_sa(&command->sa);
	} else if (command->kind == RAISE_EVENT) {
		sim_raise_port_event(0, 1, command->value);
	} else if (command->kind == FORGET) {
		query = query_to(command->value);
		sl_resolver_forget(resolver, &query);
	} else if (command->kind == LOOK_UP) {
		query = query_to(command->value);
		sl_lookup_cancel(lookup);
		sl_lookup_start(lookup, resolver, &query, NULL);
	} else if (command->kind == KEEP) {
		query = query_to(command->value);
		sl_lookup_cancel(lookup);
		sl_lookup_start_keeping(lookup, resolver, &query, NULL,
					command->sl);
	}
}

/* Answers each command with the state after it. Returns the exit status. */
static int serve(int socket)
{
	struct sl_lookup lookup = {0};
	struct sl_resolver *resolver;
	struct sl_settings settings;
	struct command command;
	struct sl_reason why;

	if (sl_settings_read_with(&settings, &setting, setting.name != NULL,
				  &why) ||
	    sl_resolver_get(&settings, &resolver, &why))
		return 1;
	while (recv(socket, &command, sizeof(command), 0) == sizeof(command) &&
	       command.kind != END) {
		struct rank_state state = {0};

		obey(&command, resolver, &lookup);
		state.status = sl_lookup_status(&lookup);
		if (!state.status)
			state.sl = sl_path_sl(&lookup.path);
		else if (state.status != -FI_EINPROGRESS)
			state.why = lookup.why;
		sl_resolver_counts(resolver, &state.counts);
		state.packets = sim_sa_counts().queries;
		send(socket, &state, sizeof(state), MSG_NOSIGNAL);
	}
	sl_lookup_cancel(&lookup);
	sl_resolver_put(resolver);
	return 0;
}

static int finish(void *arg)
{
	struct command command = {.kind = END};
	struct rank *rank = arg;
	int status = 0;

	if (rank->pid) {
		kill(rank->pid, SIGCONT);
		send(rank->socket, &command, sizeof(command), MSG_NOSIGNAL);
		waitpid(rank->pid, &status, 0);
		close(rank->socket);
	}
	rank->pid = 0;
	return status ? -FI_EOTHER : 0;
}

struct rank *rank_start(void)
{
	struct rank *rank = scratch(sizeof(*rank));
	int ends[2];

	/* This builds the adapter, so that all ranks have the same devices. */
	sim_hosts();
	OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	rank->pid = fork();
	REQUIRE(rank->pid >= 0);
	if (!rank->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* cmocka's handlers would go on with the tests in here. */
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
		_exit(serve(ends[1]));
	}
	close(ends[1]);
	rank->socket = ends[0];
	defer(finish, rank);
	return rank;
}

void rank_end(struct rank *rank)
{
	OK(finish(rank));
}

void rank_signal(struct rank *rank, int number)
{
	OK(kill(rank->pid, number));
	RETURNS(waitpid(rank->pid, NULL, WUNTRACED | WCONTINUED), rank->pid);
	if (number == SIGKILL) {
		close(rank->socket);
		rank->pid = 0;
	}
}

static struct rank_state order(struct rank *rank, struct command command)
{
	struct rank_state state;

	clock_advance();
	RETURNS(send(rank->socket, &command, sizeof(command), MSG_NOSIGNAL),
		sizeof(command));
	RETURNS(recv(rank->socket, &state, sizeof(state), 0), sizeof(state));
	return state;
}

void rank_set_sa(struct rank *rank, const struct sim_sa *sa)
{
	order(rank, (struct command){.kind = SET_SA, .sa = *sa});
}

void rank_raise_event(struct rank *rank, enum ibv_event_type event)
{
	order(rank, (struct command){.kind = RAISE_EVENT, .value = event});
}

void rank_forget(struct rank *rank, int to)
{
	order(rank, (struct command){.kind = FORGET, .value = to});
	/* The resolver keeps that time only to the millisecond. */
	*clock_ns += SL_NS_PER_MS;
}

void rank_look_up(struct rank *rank, int to)
{
	order(rank, (struct command){.kind = LOOK_UP, .value = to});
}

void rank_look_up_keeping(struct rank *rank, int to, int sl)
{
	order(rank, (struct command){.kind = KEEP, .value = to, .sl = sl});
}

struct rank_state rank_state(struct rank *rank)
{
	return order(rank, (struct command){.kind = REPORT});
}

void rank_wait_until(struct rank *rank, int64_t time)
{
	WAIT_WHILE(now_ms() < time)
		rank_state(rank);
}

struct rank_state rank_result(struct rank *rank)
{
	WAIT_UNTIL(rank_state(rank).status != -FI_EINPROGRESS);
	return rank_state(rank);
}

int rank_sl(struct rank *rank, int to)
{
	struct rank_state state;

	rank_look_up(rank, to);
	state = rank_result(rank);
	if (state.status)
		FAIL("%s", state.why.text);
	return state.sl;
}
