/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "msg/acceptor.h"

struct sl_acceptor {
	struct sl_wake wake; /* sl_cm_lock guards its waiters */
	struct sl_report_store *reports;
	pthread_t thread;
	pid_t process; /* the one that has the thread, or 0 */
	atomic_bool stops;
};

static void *acceptor_run(void *arg)
{
	struct sl_acceptor *acceptor = arg;

	for (;;) {
		sl_wake_clear(&acceptor->wake);
		if (acceptor->stops)
			return NULL;
		sl_mutex_lock(&sl_cm_lock);
		sl_wake_resume_waiters(&acceptor->wake);
		sl_mutex_unlock(&sl_cm_lock);
		sl_report_store_finish(acceptor->reports);
		sl_wake_wait(&acceptor->wake, -1);
	}
}

static int acceptor_open(struct sl_domain *domain)
{
	struct sl_acceptor *acceptor = calloc(1, sizeof(*acceptor));
	int ret = acceptor ? sl_wake_open(&acceptor->wake) : -FI_ENOMEM;

	if (ret) {
		free(acceptor);
		return ret;
	}
	acceptor->reports = &domain->fabric->reports;
	domain->acceptor = acceptor;
	return 0;
}

/* A forked child does not have its parent's thread. */
static bool acceptor_has_thread(const struct sl_acceptor *acceptor)
{
	return acceptor->process == getpid();
}

static int acceptor_start(struct sl_acceptor *acceptor)
{
	int ret;

	if (acceptor_has_thread(acceptor))
		return 0;
	ret = sl_thread_start(&acceptor->thread, acceptor_run, acceptor);
	if (!ret)
		acceptor->process = getpid();
	return ret;
}

int sl_acceptor_accept(struct sl_domain *domain, struct sl_conn *conn,
		       const void *data, size_t len)
{
	int ret = domain->acceptor ? 0 : acceptor_open(domain);

	SL_ASSERT_HELD(&sl_cm_lock);
	if (ret)
		return ret;
	conn->wake = &domain->acceptor->wake;
	ret = sl_conn_accept(conn, data, len);
	if (ret || sl_conn_state(conn) != SL_CONN_FINDING_REVERSE_PATH)
		return ret;
	ret = acceptor_start(domain->acceptor);
	if (ret)
		sl_conn_abort(conn, ret);
	return 0;
}

void sl_acceptor_close(struct sl_domain *domain)
{
	struct sl_acceptor *acceptor = domain->acceptor;

	SL_ASSERT_MAY_BLOCK();
	if (!acceptor)
		return;
	if (acceptor_has_thread(acceptor)) {
		acceptor->stops = true;
		sl_wake_raise(&acceptor->wake);
		pthread_join(acceptor->thread, NULL);
	}
	sl_wake_close(&acceptor->wake);
	free(acceptor);
	domain->acceptor = NULL;
}
