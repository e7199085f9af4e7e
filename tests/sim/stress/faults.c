/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Random faults of the device, the fabric and the plug-in's allocations. */
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "verbs/seam/imports.h"
#include "frame.h"

/* Relaxed, so that it orders no threads for ThreadSanitizer. */
static atomic_int countdown;

static bool runs_out(void)
{
	if (atomic_load_explicit(&countdown, memory_order_relaxed) <= 0 ||
	    atomic_fetch_sub_explicit(&countdown, 1, memory_order_relaxed) != 1)
		return false;
	errno = ENOMEM;
	return true;
}

static void *scarce_malloc(size_t size)
{
	return runs_out() ? NULL : malloc(size);
}

static void *scarce_calloc(size_t count, size_t size)
{
	return runs_out() ? NULL : calloc(count, size);
}

static void *scarce_realloc(void *memory, size_t size)
{
	return runs_out() ? NULL : realloc(memory, size);
}

static void *scarce_reallocarray(void *memory, size_t count, size_t size)
{
	return runs_out() ? NULL : reallocarray(memory, count, size);
}

static char *scarce_strdup(const char *text)
{
	return runs_out() ? NULL : strdup(text);
}

static int scarce_eventfd(unsigned int count, int flags)
{
	return runs_out() ? -1 : eventfd(count, flags);
}

static int scarce_epoll_create1(int flags)
{
	return runs_out() ? -1 : epoll_create1(flags);
}

static int scarce_pthread_create(pthread_t *thread, const pthread_attr_t *attr,
				 void *(*body)(void *), void *arg)
{
	return runs_out() ? EAGAIN : pthread_create(thread, attr, body, arg);
}

/* Only the plug-in's calls fail: libfabric's own handling is not tested. */
void faults_start(void)
{
#define SCARCE(name, required)                                                 \
	{                                                                      \
#name, (void (*)(void)) scarce_##name, required                \
	}
	static const struct sl_import imports[] = {
		SCARCE(calloc, true),	       SCARCE(malloc, false),
		SCARCE(realloc, false),	       SCARCE(strdup, false),
		SCARCE(eventfd, false),	       SCARCE(epoll_create1, false),
		SCARCE(pthread_create, false), SCARCE(reallocarray, false),
	};
	static const char *const plugin[] = {"libverbs_sl-fi", NULL};
	struct sl_reason why;
	struct site site;

	/* This call loads the plug-in. */
	site_find(&site, 0, node_hints(NULL));
	site_open(&site);
	site_close(&site);
	ALWAYS(sl_imports_rebind(plugin, imports, COUNT(imports), &why));
}

static void set_countdown(int nth)
{
	atomic_store_explicit(&countdown, nth, memory_order_relaxed);
}

void faults_arm_one(uint64_t *random, struct tally *tally)
{
	unsigned int nth = 1 + draw(random, 40);
	int host = (int) draw(random, HOSTS);
	uint32_t first = scarce_memory ? 0 : 3;
	uint32_t end = fault_mode == FAILING_POLLS ? 14 : 10;

	tally->faults++;
	switch (first + draw(random, end - first)) {
	case 0:
	case 1:
		set_countdown((int) nth);
		break;
	case 2:
		sim_fail_call(SIM_CALL_ALLOCATE, nth, ENOMEM);
		break;
	case 3:
	case 4:
		sim_fail_completion(host, draw(random, 2), nth,
				    1 + draw(random, IBV_WC_GENERAL_ERR));
		break;
	case 5:
		sim_fail_call(SIM_CALL_POST_SEND, nth, nth % 2 ? ENOMEM : EIO);
		break;
	case 6:
		sim_fail_call(SIM_CALL_POST_RECV, nth, nth % 2 ? ENOMEM : EIO);
		break;
	case 7:
		sim_raise_qp_event(host, 0, IBV_EVENT_QP_FATAL);
		break;
	case 8:
		sim_set_link(host, 1, false);
		sim_set_link(host, 1, true);
		break;
	case 9:
		sim_raise_port_event(host, 1, IBV_EVENT_SM_CHANGE);
		break;
	case 10:
	case 11:
		sim_fail_call(SIM_CALL_MODIFY_QP, 1 + nth % 8, EIO);
		break;
	default:
		sim_fail_call(SIM_CALL_POLL_CQ, nth, EIO);
	}
}

void faults_disarm(void)
{
	set_countdown(0);
	ALWAYS(sim_test_end(NULL));
}
