/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "path/resolver.h"
#include "path/source/sa.h"

#include "rig.h"

struct rig rig;

static _Atomic int64_t now = 1000000;
static int nudge;

struct scripted {
	struct sl_sa sa;
	int replies[2];
};

static struct scripted *latest;

/* The thread sleeps until @due, having seen @seen of the test's @nudges. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asleep = PTHREAD_COND_INITIALIZER;
static atomic_uint nudges;
static unsigned seen;
static int64_t due;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	int64_t ms = now;

	*time = (struct timespec){ms / 1000, ms % 1000 * 1000000};
	return 0;
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	int64_t until = timeout < 0 ? SL_NEVER : now + timeout;
	struct pollfd all[16] = {{nudge, POLLIN, 0}};
	eventfd_t unused;

	memcpy(all + 1, fds, count * sizeof(*fds));
	for (;;) {
		unsigned round;
		int ready;

		eventfd_read(nudge, &unused);
		round = nudges;
		ready = ppoll(fds, count, &(struct timespec){0}, NULL);
		if (ready || now >= until)
			return ready;
		pthread_mutex_lock(&lock);
		seen = round;
		due = until;
		pthread_cond_signal(&asleep);
		pthread_mutex_unlock(&lock);
		ppoll(all, count + 1, NULL, NULL);
	}
}

/* Returns when the thread means to wake. */
static int64_t wait_for_sleep(void)
{
	int64_t until;

	if (!rig.resolver->worker)
		return SL_NEVER;
	pthread_mutex_lock(&lock);
	nudges++;
	eventfd_write(nudge, 1);
	while (seen != nudges)
		pthread_cond_wait(&asleep, &lock);
	until = due;
	pthread_mutex_unlock(&lock);
	return until;
}

void rig_settle(void)
{
	wait_for_sleep();
}

void rig_advance(int ms)
{
	int64_t end = now + ms, next;

	while ((next = wait_for_sleep()) <= end)
		now = next;
	now = end;
}

static int put_reply(struct scripted *to, const struct umad_sa_packet *mad)
{
	return write(to->replies[1], mad, sizeof(*mad)) == sizeof(*mad)
		       ? 0
		       : -FI_EAGAIN;
}

void rig_deliver(const struct umad_sa_packet *mad)
{
	OK(put_reply(latest, mad));
	rig_settle();
}

static int scripted_send_mad(struct sl_sa *sa, const struct umad_sa_packet *mad,
			     int wait)
{
	struct umad_sa_packet reply = *mad;

	if (rig.sent < RIG_LOG) {
		rig.log[rig.sent] = *mad;
		rig.times[rig.sent] = now;
	}
	rig.sent++;
	return rig.sa(&reply) ? put_reply(container_of(sa, struct scripted, sa),
					  &reply)
			      : 0;
}

static int scripted_open(struct sl_source **source, const char *device,
			 uint8_t port, struct sl_wake *wake,
			 struct sl_reason *why)
{
	if (rig.open_error)
		return sl_fail(why, rig.open_error, "the rig will not open");
	latest = calloc(1, sizeof(*latest));
	if (!latest || pipe2(latest->replies, O_NONBLOCK))
		abort();
	latest->sa.source =
		(struct sl_source){&sl_umad_source_ops, latest->replies[0]};
	latest->sa.send = scripted_send_mad;
	*source = &latest->sa.source;
	rig.sm_moved = false;
	return 0;
}

static void scripted_close(struct sl_source *source)
{
	struct scripted *scripted =
		container_of(source, struct scripted, sa.source);

	close(scripted->replies[0]);
	close(scripted->replies[1]);
	free(scripted);
}

static int scripted_progress(struct sl_source *source)
{
	struct sl_sa *sa = container_of(source, struct sl_sa, source);
	struct umad_sa_packet mad;
	int ignored = 0;

	while (read(source->fd, &mad, sizeof(mad)) > 0)
		ignored += !sl_sa_receive(sa, &mad, sizeof(mad));
	return ignored;
}

static bool scripted_sm_moved(struct sl_source *source)
{
	return rig.sm_moved;
}

#define SCRIPTED                                                               \
	{                                                                      \
		.open = scripted_open, .close = scripted_close,                \
		.send_query = sl_sa_send_query, .release = sl_sa_release,      \
		.progress = scripted_progress, .sm_moved = scripted_sm_moved,  \
		.max_wait_ms = SL_SA_MAX_WAIT_MS,                              \
	}

const struct sl_source_ops sl_cm_source_ops = SCRIPTED;
const struct sl_source_ops sl_umad_source_ops = SCRIPTED;
const struct sl_source_ops sl_qp_source_ops = SCRIPTED;

bool rig_answers(struct umad_sa_packet *mad)
{
	mad_answer(mad, rig.sl);
	return true;
}

bool rig_is_silent(struct umad_sa_packet *mad)
{
	return false;
}

static int rig_close(void *unused)
{
	if (rig.resolver)
		sl_resolver_put(rig.resolver);
	sl_wake_close(&rig.wake);
	return close(nudge);
}

void rig_open(const struct sl_override *overrides, size_t count)
{
	struct sl_settings settings;
	struct sl_reason why;

	rig = (struct rig){.sa = rig_answers, .sl = 3};
	nudge = eventfd(0, EFD_NONBLOCK);
	REQUIRE(nudge >= 0);
	OK(sl_wake_open(&rig.wake));
	defer(rig_close, NULL);
	if (sl_settings_read_with(&settings, overrides, count, &why) ||
	    sl_resolver_get(&settings, &rig.resolver, &why))
		FAIL("%s", why.text);
}

static int cancel(void *lookup)
{
	sl_lookup_cancel(lookup);
	return 0;
}

struct sl_lookup *start(const struct sl_path_query *query)
{
	struct sl_lookup *lookup = scratch(sizeof(*lookup));

	defer(cancel, lookup);
	sl_lookup_start(lookup, rig.resolver, query, &rig.wake);
	rig_settle();
	return lookup;
}

struct sl_lookup *start_keeping(const struct sl_path_query *query, int sl)
{
	struct sl_lookup *lookup = scratch(sizeof(*lookup));

	defer(cancel, lookup);
	sl_lookup_start_keeping(lookup, rig.resolver, query, &rig.wake, sl);
	rig_settle();
	return lookup;
}

int sl_of(struct sl_lookup *lookup)
{
	if (sl_lookup_status(lookup))
		FAIL("%s: %s", fi_strerror(-sl_lookup_status(lookup)),
		     lookup->why.text);
	return sl_path_sl(&lookup->path);
}

struct sl_path_counts rig_counts(void)
{
	struct sl_path_counts counts;

	sl_resolver_counts(rig.resolver, &counts);
	return counts;
}
