/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates, shares and destroys resolvers, and keeps them safe across fork(). */
#include <pthread.h>
#include <stdlib.h>

#include "path/resolver.h"

/*
 * A failure is cached this long, so that rxm's next attempt to connect gets it
 * at once.
 */
#define FAILURE_AGE_MS 2000

static struct sl_mutex list_lock = SL_SHARED_MUTEX_INIT;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static struct sl_resolver *resolvers;

static void resolvers_lock_for_fork(void)
{
	struct sl_resolver *resolver;

	sl_mutex_lock(&list_lock);
	LL_FOREACH(resolvers, resolver)
		sl_mutex_lock(&resolver->lock);
}

static void resolvers_unlock_after_fork(void)
{
	struct sl_resolver *resolver;

	LL_FOREACH(resolvers, resolver)
		sl_mutex_unlock(&resolver->lock);
	sl_mutex_unlock(&list_lock);
}

/*
 * The child has no worker to keep its copy of the cache fresh, so it must not
 * use it.
 */
static void resolvers_reset_in_child(void)
{
	struct sl_resolver *resolver;

	LL_FOREACH(resolvers, resolver) {
		resolver->forked |= resolver->worker != NULL;
		/* A thread that exists only in the parent may hold this. */
		resolver->setup_lock = (struct sl_mutex){0};
		sl_lookups_fail_inherited(resolver);
	}
	resolvers_unlock_after_fork();
}

static void resolvers_watch_forks(void)
{
	pthread_atfork(resolvers_lock_for_fork, resolvers_unlock_after_fork,
		       resolvers_reset_in_child);
}

static bool settings_give_same_paths(const struct sl_settings *a,
				     const struct sl_settings *b)
{
	return a->path_source == b->path_source &&
	       !strcmp(a->path_file, b->path_file) &&
	       a->service_level == b->service_level &&
	       a->fallback_level == b->fallback_level && a->pkey == b->pkey &&
	       a->qos_class == b->qos_class && a->service_id == b->service_id &&
	       a->path_timeout == b->path_timeout &&
	       a->path_cache_age == b->path_cache_age &&
	       a->node_cache == b->node_cache;
}

/* Finds or adds the resolver for @settings. Returns NULL if memory is short. */
static struct sl_resolver *resolvers_get(const struct sl_settings *settings)
{
	struct sl_resolver *resolver;

	SL_ASSERT_HELD(&list_lock);
	LL_FOREACH(resolvers, resolver) {
		if (!resolver->forked &&
		    settings_give_same_paths(&resolver->settings, settings))
			return resolver;
	}
	resolver = calloc(1, sizeof(*resolver));
	if (!resolver)
		return NULL;
	resolver->settings = *settings;
	resolver->paths.age = settings->path_cache_age;
	resolver->failures.age = MIN(settings->path_cache_age, FAILURE_AGE_MS);
	/* This outlasts every answer that was asked for before the entry. */
	resolver->forgotten.age =
		2 * (settings->path_cache_age + SL_LOOKUP_MAX_MS);
	resolver->lock = (struct sl_mutex) SL_SHARED_MUTEX_INIT;
	LL_PREPEND(resolvers, resolver);
	return resolver;
}

/* Only the first caller reads the file, which may be large, or a pipe. */
static int resolver_load_table(struct sl_resolver *resolver,
			       struct sl_reason *why)
{
	const struct sl_settings *settings = &resolver->settings;
	int ret = 0;

	if (!*settings->path_file || (settings->path_source != SL_SOURCE_FILE &&
				      settings->path_source != SL_SOURCE_AUTO))
		return 0;
	SL_ASSERT_MAY_BLOCK();
	sl_mutex_lock(&resolver->setup_lock);
	if (!resolver->table_loaded)
		ret = sl_table_load(&resolver->table, settings->path_file, why);
	resolver->table_loaded = !ret;
	sl_mutex_unlock(&resolver->setup_lock);
	return ret;
}

int sl_resolver_get(const struct sl_settings *settings,
		    struct sl_resolver **resolver, struct sl_reason *why)
{
	struct sl_resolver *found;
	int ret;

	pthread_once(&fork_once, resolvers_watch_forks);
	sl_mutex_lock(&list_lock);
	found = resolvers_get(settings);
	if (found)
		found->users++;
	sl_mutex_unlock(&list_lock);
	if (!found)
		return sl_fail(why, -FI_ENOMEM, "out of memory");

	ret = resolver_load_table(found, why);
	if (ret)
		sl_resolver_put(found);
	else
		*resolver = found;
	return ret;
}

/* Without the worker, nobody sees port events, so the cache is emptied too. */
static void resolver_stop_worker(struct sl_resolver *resolver)
{
	/* A child must not close what the parent's worker is still using. */
	if (resolver->worker && !resolver->forked)
		sl_worker_stop(resolver->worker);
	sl_mutex_lock(&resolver->lock);
	SL_ASSERT(resolver->forked ||
		  (!resolver->requests && !resolver->incoming));
	resolver->worker = NULL;
	sl_cache_clear(&resolver->paths);
	sl_cache_clear(&resolver->failures);
	sl_cache_clear(&resolver->newly_forgotten);
	atomic_fetch_add(&resolver->epoch, 1);
	sl_mutex_unlock(&resolver->lock);
}

void sl_resolver_add_domain(struct sl_resolver *resolver)
{
	sl_mutex_lock(&resolver->setup_lock);
	resolver->domains++;
	sl_mutex_unlock(&resolver->setup_lock);
}

void sl_resolver_remove_domain(struct sl_resolver *resolver)
{
	sl_mutex_lock(&resolver->setup_lock);
	SL_ASSERT(resolver->domains > 0);
	if (!--resolver->domains)
		resolver_stop_worker(resolver);
	sl_mutex_unlock(&resolver->setup_lock);
}

static void resolver_destroy(struct sl_resolver *resolver)
{
	struct sl_port *port, *next;

	SL_ASSERT(!resolver->domains);
	resolver_stop_worker(resolver);
	sl_cache_clear(&resolver->forgotten);
	LL_FOREACH_SAFE(resolver->ports, port, next)
		free(port);
	sl_table_free(&resolver->table);
	free(resolver);
}

void sl_resolver_put(struct sl_resolver *resolver)
{
	bool last;

	sl_mutex_lock(&list_lock);
	SL_ASSERT(resolver->users > 0);
	last = !--resolver->users;
	if (last)
		LL_DELETE(resolvers, resolver);
	sl_mutex_unlock(&list_lock);
	if (last)
		resolver_destroy(resolver);
}

/* Returns @source, or fails if a setting is set that @source would ignore. */
static int settings_check_unused(const struct sl_settings *settings, int source,
				 struct sl_reason *why)
{
	if (settings->service_level != SL_UNSET && source != SL_SOURCE_FIXED)
		return sl_fail(
			why, -FI_EINVAL,
			"FI_OFI_SL_SERVICE_LEVEL is set, but service levels "
			"come from the %s source: unset it, or set "
			"FI_OFI_SL_PATH_SOURCE=fixed to use it for every path",
			sl_source_name(source));
	if (*settings->path_file && source != SL_SOURCE_FILE)
		return sl_fail(why, -FI_EINVAL,
			       "FI_OFI_SL_PATH_FILE is set, but service levels "
			       "come from the %s source: unset it, or set "
			       "FI_OFI_SL_PATH_SOURCE=file to use it",
			       sl_source_name(source));
	return source;
}

static int settings_choose_roce_source(const struct sl_settings *settings,
				       struct sl_reason *why)
{
	int source = settings->path_source;

	if (source == SL_SOURCE_AUTO && *settings->path_file)
		source = SL_SOURCE_FILE;
	else if (source == SL_SOURCE_AUTO &&
		 settings->service_level != SL_UNSET)
		source = SL_SOURCE_FIXED;
	if (source == SL_SOURCE_AUTO)
		return source;

	if (source != SL_SOURCE_FILE && source != SL_SOURCE_FIXED)
		return sl_fail(
			why, -FI_EINVAL,
			"FI_OFI_SL_PATH_SOURCE=%s asks a subnet administrator, "
			"and RoCE has none: use auto, file or fixed",
			sl_source_name(source));
	if (settings->service_level > SL_ROCE_SL_MAX)
		return sl_fail(why, -FI_EINVAL,
			       "FI_OFI_SL_SERVICE_LEVEL=%d is not valid on "
			       "RoCE: it must be from 0 to 7",
			       settings->service_level);
	if (settings->fallback_level > SL_ROCE_SL_MAX)
		return sl_fail(why, -FI_EINVAL,
			       "FI_OFI_SL_FALLBACK_LEVEL=%d is not valid on "
			       "RoCE: it must be from 0 to 7",
			       settings->fallback_level);
	return settings_check_unused(settings, source, why);
}

int sl_resolver_source(const struct sl_resolver *resolver, enum sl_link link,
		       struct sl_reason *why)
{
	const struct sl_settings *settings = &resolver->settings;
	int source = settings->path_source;

	if (link == SL_LINK_IWARP)
		return SL_SOURCE_AUTO;
	if (link == SL_LINK_ROCE)
		return settings_choose_roce_source(settings, why);
	return settings_check_unused(
		settings, source == SL_SOURCE_AUTO ? SL_SOURCE_CM : source,
		why);
}

int sl_resolver_serves(const struct sl_resolver *resolver, enum sl_link link,
		       struct sl_reason *why)
{
	int source = sl_resolver_source(resolver, link, why);

	return source < 0 ? source : source != SL_SOURCE_AUTO;
}

const char *sl_path_source_name(enum sl_path_source source)
{
	if (source == SL_PATH_SOURCE_KERNEL)
		return "kernel";
	if (source == SL_PATH_SOURCE_FALLBACK)
		return "fallback";
	return sl_source_name((enum sl_source_id) source);
}

const atomic_uint *sl_resolver_epoch(const struct sl_resolver *resolver)
{
	return &resolver->epoch;
}

void sl_resolver_counts(struct sl_resolver *resolver,
			struct sl_path_counts *counts)
{
	sl_mutex_lock(&resolver->lock);
	*counts = resolver->counts;
	counts->cached = HASH_COUNT(resolver->paths.entries);
	sl_mutex_unlock(&resolver->lock);
}
