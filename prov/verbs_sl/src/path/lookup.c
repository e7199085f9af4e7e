/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Takes a lookup from its query to its record. The cache holds only what the
 * sources returned. A fixed SL, a file's row or the fallback SL overrides
 * fields in the lookup's own copy. When a request ends, each of its lookups
 * searches the cache again, and may need another request.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "path/resolver.h"

/* Stock verbs gives every datagram a GRH with this hop limit. */
#define DATAGRAM_HOP_LIMIT 64

#define CHILD_CAUSE                                                            \
	"the endpoint was opened before fork(); open a new one in the child"

/* An accepting end must use the LIDs of the connection request. */
static bool record_lids_match(const struct ibv_path_record *record,
			      const struct sl_path_query *query)
{
	uint16_t slid = be16toh(record->slid), dlid = be16toh(record->dlid);

	return query->use != SL_PATH_ACCEPT ||
	       ((!slid || !query->slid || slid == query->slid) &&
		(!dlid || !query->dlid || dlid == query->dlid));
}

static int lookup_fail(struct sl_lookup *lookup, int error, const char *cause)
{
	const struct sl_path_query *query = &lookup->query;
	struct sl_gid_text from, to;

	lookup->timed_out = error == -FI_ETIMEDOUT;
	return sl_fail(&lookup->why, error,
		       "no path from %s to %s (%s source): %s",
		       sl_port_format(&query->sgid, query->slid, &from),
		       sl_port_format(&query->dgid, query->dlid, &to),
		       sl_source_name(lookup->source), cause);
}

static void lookup_apply_overrides(struct sl_lookup *lookup)
{
	const struct sl_settings *settings = &lookup->resolver->settings;
	struct ibv_path_record *record = &lookup->path.record;

	if (lookup->falling_back)
		sl_record_set(record, SL_RECORD_SL, settings->fallback_level);
	else if (lookup->source == SL_SOURCE_FIXED)
		sl_record_set(record, SL_RECORD_SL, settings->service_level);
	else if (lookup->row)
		sl_row_apply(lookup->row, record);
}

/*
 * Builds a record from the query, the settings and the row. Returns whether it
 * has all the fields that the caller needs.
 */
static bool lookup_build_record(struct sl_lookup *lookup)
{
	const struct sl_path_query *query = &lookup->query;
	struct ibv_path_record *record = &lookup->path.record;
	bool roce = query->link == SL_LINK_ROCE;

	*record = (struct ibv_path_record){
		.sgid = query->sgid,
		.dgid = query->dgid,
		.slid = htobe16(query->slid),
		.pkey = htobe16(query->pkey ? query->pkey : SL_PKEY_DEFAULT),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
	};
	/* The LID of a peer in another subnet means nothing in this one. */
	if (query->use == SL_PATH_ACCEPT || sl_gid_is_zero(&query->dgid) ||
	    query->sgid.global.subnet_prefix ==
		    query->dgid.global.subnet_prefix)
		record->dlid = htobe16(query->dlid);
	if (roce) {
		sl_record_set(record, SL_RECORD_TCLASS, query->qos_class);
		sl_record_set(record, SL_RECORD_HOP_LIMIT, SL_ROCE_HOP_LIMIT);
	} else if (query->use == SL_PATH_DATAGRAM &&
		   !sl_gid_is_zero(&query->dgid)) {
		/* The peer may be a virtual port that shares its LID. */
		sl_record_set(record, SL_RECORD_HOP_LIMIT, DATAGRAM_HOP_LIMIT);
	}
	lookup_apply_overrides(lookup);

	if (query->use == SL_PATH_ACCEPT)
		return true;
	if (query->use == SL_PATH_DATAGRAM)
		return roce || record->dlid;
	return (roce || (record->slid && record->dlid)) && record->mtu &&
	       record->rate && record->packetlifetime;
}

static int lookup_find_row(struct sl_lookup *lookup)
{
	const struct sl_resolver *resolver = lookup->resolver;
	const char *file = resolver->settings.path_file;
	const struct sl_path_query *query = &lookup->query;
	const struct sl_row *row = sl_table_find(&resolver->table, query);
	struct sl_reason cause;
	int ret = 0;

	if (!row)
		ret = sl_fail(&cause, -FI_EHOSTUNREACH,
			      "%.256s has no row for it", file);
	else if (!record_lids_match(&row->record, query))
		ret = sl_fail(&cause, -FI_EHOSTUNREACH,
			      "%.256s:%u is for LIDs %u to %u, but the "
			      "connection is from %u to %u",
			      file, row->line, be16toh(row->record.slid),
			      be16toh(row->record.dlid), query->slid,
			      query->dlid);
	else if (query->link == SL_LINK_ROCE &&
		 sl_record_get(&row->record, SL_RECORD_SL) > SL_ROCE_SL_MAX)
		ret = sl_fail(&cause, -FI_EINVAL,
			      "%.256s:%u: on RoCE, sl must be from 0 to 7",
			      file, row->line);
	if (ret)
		return lookup_fail(lookup, ret, cause.text);
	lookup->row = row;
	return 0;
}

static int request_create(struct sl_lookup *lookup,
			  const struct sl_cache_key *key,
			  struct sl_path_request **created)
{
	struct sl_resolver *resolver = lookup->resolver;
	struct sl_path_request *request = calloc(1, sizeof(*request));
	int ret;

	SL_ASSERT_HELD(&resolver->lock);
	if (!request)
		return -FI_ENOMEM;
	request->key = *key;
	request->created = sl_now_ms();
	request->deadline = lookup->deadline;
	request->query = lookup->query;
	request->query.slid = key->slid;
	request->query.dlid = key->dlid;
	request->query.qos_class = key->qos_class;
	request->query.service_id = key->service_id;
	HASH_ADD(hh, resolver->requests, key, sizeof(*key), request);
	ret = request->hh.tbl ? sl_worker_submit(resolver, request)
			      : -FI_ENOMEM;
	if (!ret) {
		*created = request;
		return 0;
	}
	if (request->hh.tbl)
		HASH_DEL(resolver->requests, request);
	free(request);
	return ret;
}

static int lookup_join_request(struct sl_lookup *lookup,
			       const struct sl_cache_key *key)
{
	struct sl_path_request *request;
	int ret;

	SL_ASSERT(!lookup->request);
	HASH_FIND(hh, lookup->resolver->requests, key, sizeof(*key), request);
	if (!request) {
		ret = request_create(lookup, key, &request);
		if (ret)
			return lookup_fail(lookup, ret,
					   ret == -FI_ENOMEM
						   ? "out of memory"
						   : "the resolver's thread "
						     "could not start");
	}
	lookup->request = request;
	DL_APPEND(request->waiters, lookup);
	return -FI_EINPROGRESS;
}

/*
 * Returns false if it takes more answers to know whether the kept SL is valid.
 */
static bool lookup_take_entry(struct sl_lookup *lookup,
			      const struct sl_port *port,
			      const struct sl_cache_entry *entry)
{
	/* Where the SL is not the SA's, there is nothing to confirm. */
	bool keeps = lookup->kept_sl != SL_UNSET && !lookup->falling_back &&
		     !lookup->row && lookup->source != SL_SOURCE_FIXED;
	bool is_valid = keeps && entry->tally.sls >> lookup->kept_sl & 1;

	if (keeps && !is_valid && lookup->answers < SL_TALLY_MAX &&
	    !sl_tally_is_complete(&entry->tally, &port->streak, sl_now_ms()))
		return false;
	lookup->path.record = entry->record;
	if (is_valid)
		sl_record_set(&lookup->path.record, SL_RECORD_SL,
			      lookup->kept_sl);
	lookup_apply_overrides(lookup);
	return true;
}

/*
 * Takes the path or the failure from the cache, or else joins a request.
 *
 * The key without LIDs is tried first, because all three uses of a path share
 * it. Its path can have the wrong LIDs only if the LMC is above 0.
 */
static int lookup_search_cache(struct sl_lookup *lookup)
{
	struct sl_resolver *resolver = lookup->resolver;
	int source =
		lookup->falling_back ? SL_SOURCE_FIXED : (int) lookup->source;
	const struct sl_port *port;
	const struct sl_cache_entry *entry;
	struct sl_cache_key key;

	SL_ASSERT_HELD(&resolver->lock);
	if (resolver->forked)
		return lookup_fail(lookup, -FI_EOPBADSTATE, CHILD_CAUSE);
	port = sl_resolver_get_port(resolver, &lookup->query);
	if (!port)
		return lookup_fail(lookup, -FI_ENOMEM, "out of memory");

	key = sl_query_make_key(&lookup->query, port, source, false);
	entry = sl_cache_find(&resolver->paths, &key);
	if (entry && !record_lids_match(&entry->record, &lookup->query)) {
		key = sl_query_make_key(&lookup->query, port, source, true);
		entry = sl_cache_find(&resolver->paths, &key);
	}
	if (entry && lookup_take_entry(lookup, port, entry))
		return 0;
	entry = sl_cache_find(&resolver->failures, &key);
	return entry ? lookup_fail(lookup, entry->error, entry->cause)
		     : lookup_join_request(lookup, &key);
}

/*
 * Uses the fallback SL if one is set and @ret, from the source, is a failure.
 */
static int lookup_try_fallback(struct sl_lookup *lookup, int ret)
{
	const struct sl_settings *settings = &lookup->resolver->settings;

	if (!ret || ret == -FI_EINPROGRESS || lookup->falling_back ||
	    settings->fallback_level == SL_UNSET)
		return ret;
	if (lookup->query.has_last_path &&
	    sl_path_error_is_inconclusive(ret, lookup->path.source))
		return ret;
	lookup->falling_back = true;
	if (lookup_build_record(lookup))
		return 0;
	/*
	 * The other fields come from the kernel, unless the kernel has just
	 * failed.
	 */
	if (lookup->row || lookup->source == SL_SOURCE_CM ||
	    lookup->source == SL_SOURCE_FIXED)
		return ret;
	lookup->deadline = MIN(sl_now_ms() + settings->path_timeout,
			       lookup->started + SL_LOOKUP_MAX_MS);
	return lookup_search_cache(lookup);
}

/*
 * The owner may read the lookup as soon as its status is set, so that comes
 * last.
 */
static int lookup_set_status(struct sl_lookup *lookup, int ret)
{
	struct sl_resolver *resolver = lookup->resolver;

	SL_ASSERT_HELD(&resolver->lock);
	SL_ASSERT((ret == -FI_EINPROGRESS) == (lookup->request != NULL));
	if (!ret && lookup->falling_back) {
		lookup->path.source = SL_PATH_SOURCE_FALLBACK;
		resolver->counts.fallbacks++;
		if (!atomic_exchange(&resolver->fallback_logged, true))
			sl_alert(FI_LOG_FABRIC,
				 "%s; using FI_OFI_SL_FALLBACK_LEVEL=%d for "
				 "this and any other path that is not found",
				 lookup->why.text,
				 resolver->settings.fallback_level);
	} else if (ret && ret != -FI_EINPROGRESS) {
		resolver->counts.failures++;
	}
	if (!ret)
		SL_DBG(FI_LOG_FABRIC, "lookup %p: SL %u from the %s source\n",
		       (void *) lookup, sl_path_sl(&lookup->path),
		       sl_path_source_name(lookup->path.source));
	else if (ret == -FI_EINPROGRESS)
		SL_DBG(FI_LOG_FABRIC, "lookup %p: waits for request %p\n",
		       (void *) lookup, (void *) lookup->request);
	else
		SL_DBG(FI_LOG_FABRIC, "lookup %p: %s\n", (void *) lookup,
		       lookup->why.text);
	atomic_store(&lookup->status, ret);
	return ret;
}

static int lookup_resolve(struct sl_lookup *lookup)
{
	int ret;

	if (sl_gid_is_zero(&lookup->query.dgid) && !lookup->query.dlid)
		return sl_fail(&lookup->why, -FI_EINVAL,
			       "the destination has neither a GID nor a LID");
	if (lookup->source == SL_SOURCE_FILE) {
		ret = lookup_find_row(lookup);
		if (ret)
			return lookup_try_fallback(lookup, ret);
	}
	if ((lookup->row || lookup->source == SL_SOURCE_FIXED) &&
	    lookup_build_record(lookup))
		return 0;
	ret = lookup_search_cache(lookup);
	lookup->resolver->counts.hits += !ret;
	return lookup_try_fallback(lookup, ret);
}

static int lookup_start(struct sl_lookup *lookup, struct sl_resolver *resolver,
			const struct sl_path_query *query, struct sl_wake *wake,
			int64_t deadline, int kept_sl)
{
	int source = sl_resolver_source(resolver, query->link, &lookup->why);
	int ret = source;

	lookup->resolver = resolver;
	lookup->wake = wake;
	lookup->request = NULL;
	lookup->row = NULL;
	lookup->falling_back = false;
	lookup->timed_out = false;
	lookup->kept_sl = kept_sl;
	lookup->answers = 0;
	lookup->query = *query;
	lookup->query.has_last_path |= kept_sl != SL_UNSET;
	lookup->started = sl_now_ms();
	lookup->deadline = MIN(
		lookup->started + resolver->settings.path_timeout, deadline);
	if (source == SL_SOURCE_AUTO)
		ret = sl_fail(&lookup->why, -FI_ENODATA,
			      "no path source is set for this link, so the "
			      "kernel chooses the path");

	sl_mutex_lock(&resolver->lock);
	resolver->counts.lookups++;
	if (ret >= 0) {
		lookup->source = source;
		lookup->path.source = (enum sl_path_source) source;
		sl_query_apply_settings(resolver, &lookup->query, source);
		ret = lookup_resolve(lookup);
	}
	/* An ended lookup may outlive the resolver. */
	if (lookup_set_status(lookup, ret) != -FI_EINPROGRESS)
		lookup->resolver = NULL;
	sl_mutex_unlock(&resolver->lock);
	return ret;
}

int sl_lookup_start(struct sl_lookup *lookup, struct sl_resolver *resolver,
		    const struct sl_path_query *query, struct sl_wake *wake)
{
	return lookup_start(lookup, resolver, query, wake, SL_NEVER, SL_UNSET);
}

int sl_lookup_start_until(struct sl_lookup *lookup,
			  struct sl_resolver *resolver,
			  const struct sl_path_query *query,
			  struct sl_wake *wake, int64_t deadline)
{
	return lookup_start(lookup, resolver, query, wake, deadline, SL_UNSET);
}

int sl_lookup_start_keeping(struct sl_lookup *lookup,
			    struct sl_resolver *resolver,
			    const struct sl_path_query *query,
			    struct sl_wake *wake, uint8_t sl)
{
	return lookup_start(lookup, resolver, query, wake, SL_NEVER, sl & 0xf);
}

void sl_lookup_cancel(struct sl_lookup *lookup)
{
	struct sl_resolver *resolver = lookup->resolver;

	if (!resolver)
		return;
	sl_mutex_lock(&resolver->lock);
	if (lookup->request) {
		SL_DBG(FI_LOG_FABRIC, "lookup %p: cancelled\n",
		       (void *) lookup);
		DL_DELETE(lookup->request->waiters, lookup);
		lookup->request = NULL;
		atomic_store(&lookup->status,
			     lookup_fail(lookup, -FI_ECANCELED,
					 "the lookup was cancelled"));
	}
	lookup->resolver = NULL;
	sl_mutex_unlock(&resolver->lock);
}

/*
 * Caches a path. If a lookup that keeps an SL has asked for it again, the new
 * entry takes over the tally and the age of the old one.
 */
static struct sl_cache_entry *
resolver_cache_path(struct sl_resolver *resolver,
		    const struct sl_path_request *request,
		    const struct sl_outcome *outcome, int64_t since)
{
	struct sl_cache *paths = &resolver->paths;
	struct sl_cache_entry *entry = sl_cache_find(paths, &request->key);
	struct sl_port *port = sl_resolver_get_port(resolver, &request->query);
	struct sl_tally tally = entry ? entry->tally : (struct sl_tally){0};
	bool forgotten = entry && entry->forgotten;

	if (outcome->asked)
		sl_tally_merge(&tally, &outcome->tally);
	else
		sl_tally_add(&tally,
			     sl_record_get(outcome->record, SL_RECORD_SL));
	if (entry && port)
		sl_streak_note(&port->streak, &entry->tally, &tally,
			       sl_now_ms());
	if (entry)
		since = MIN(since, entry->since);
	sl_cache_remove(paths, &request->key);
	entry = sl_cache_add(paths, &request->key, "", since);
	if (!entry)
		return NULL;
	entry->record = *outcome->record;
	entry->tally = tally;
	if (forgotten)
		sl_cache_mark_forgotten(paths, entry);
	return entry;
}

/* Returns false if memory is short. */
static bool resolver_cache_outcome(struct sl_resolver *resolver,
				   const struct sl_path_request *request,
				   const struct sl_outcome *outcome)
{
	struct sl_cache *cache =
		outcome->record ? &resolver->paths : &resolver->failures;
	int64_t now = sl_now_ms();
	int64_t since = outcome->answered ? outcome->answered : now;
	bool forgotten = outcome->forgotten ||
			 (outcome->asked &&
			  sl_resolver_forgot_since(resolver, &request->key,
						   outcome->asked));
	struct sl_cache_entry *entry;

	/*
	 * If the key was forgotten just as an old answer was taken from the
	 * node's cache, the lookups find nothing and make a new request.
	 */
	if (outcome->error == -FI_ECANCELED ||
	    (forgotten && now - since >= SL_CACHE_MIN_AGE_MS))
		return true;
	entry = outcome->record
			? resolver_cache_path(resolver, request, outcome, since)
			: sl_cache_add(cache, &request->key, outcome->cause,
				       since);
	if (!entry)
		return false;
	entry->error = outcome->error;
	if (forgotten)
		sl_cache_mark_forgotten(cache, entry);
	return true;
}

void sl_path_request_end(struct sl_resolver *resolver,
			 struct sl_path_request *request,
			 const struct sl_outcome *outcome)
{
	const char *cause = outcome->cause;
	int error = outcome->error;
	struct sl_lookup *lookup, *next;
	struct sl_wake *wake;
	int ret;

	SL_ASSERT_HELD(&resolver->lock);
	SL_ASSERT(!outcome->record != !error && !request->priv);
	HASH_DEL(resolver->requests, request);
	if (!resolver_cache_outcome(resolver, request, outcome) && !error) {
		error = -FI_ENOMEM;
		cause = "out of memory";
	}
	DL_FOREACH_SAFE(request->waiters, lookup, next) {
		SL_ASSERT(lookup->request == request);
		lookup->request = NULL;
		lookup->answers++;
		wake = lookup->wake;
		ret = error ? lookup_fail(lookup, error, cause)
			    : lookup_search_cache(lookup);
		if (error != -FI_ECANCELED)
			ret = lookup_try_fallback(lookup, ret);
		if (lookup_set_status(lookup, ret) != -FI_EINPROGRESS && wake)
			sl_wake_raise(wake);
	}
	free(request);
}

/* This raises no wake, because the parent shares the wake's descriptor. */
void sl_lookups_fail_inherited(struct sl_resolver *resolver)
{
	struct sl_path_request *request, *next;
	struct sl_lookup *lookup;

	SL_ASSERT_HELD(&resolver->lock);
	HASH_ITER(hh, resolver->requests, request, next) {
		DL_FOREACH(request->waiters, lookup) {
			lookup->request = NULL;
			lookup_set_status(lookup,
					  lookup_fail(lookup, -FI_EOPBADSTATE,
						      CHILD_CAUSE));
		}
		request->waiters = NULL;
	}
}
