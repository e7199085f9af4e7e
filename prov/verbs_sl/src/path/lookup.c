/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Takes a lookup from its query to its record. The cache holds only what the
 * sources returned. A fixed SL, a file's row or the fallback SL overrides
 * fields in the lookup's own copy. When a request ends, each of its lookups
 * searches the cache again, and may need a second request.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "path/resolver.h"

/* Stock verbs gives every datagram a GRH with this hop limit. */
#define DATAGRAM_HOP_LIMIT 64

#define CHILD_CAUSE                                                            \
	"the endpoint was opened before fork(); open a new one in the child"

static void gid_from_ip(union ibv_gid *gid, const union sl_ip *ip)
{
	if (!sl_gid_is_zero(gid))
		return;
	if (ip->sa.sa_family == AF_INET)
		sl_gid_from_ipv4(gid, &ip->in.sin_addr);
	else if (ip->sa.sa_family == AF_INET6)
		memcpy(gid->raw, &ip->in6.sin6_addr, sizeof(gid->raw));
}

static bool source_sends_mads(int source)
{
	return source == SL_SOURCE_UMAD || source == SL_SOURCE_QP;
}

static void query_apply_settings(struct sl_resolver *resolver,
				 struct sl_path_query *query, int source)
{
	const struct sl_settings *settings = &resolver->settings;

	query->device[sizeof(query->device) - 1] = '\0';
	if (query->link != SL_LINK_INFINIBAND) {
		gid_from_ip(&query->sgid, &query->src);
		gid_from_ip(&query->dgid, &query->dst);
		query->slid = query->dlid = 0;
		return;
	}
	if (settings->pkey != SL_UNSET)
		query->pkey = settings->pkey;
	if (settings->service_id != (uint64_t) SL_UNSET)
		query->service_id = settings->service_id;
	if (settings->qos_class != SL_UNSET) {
		query->qos_class = settings->qos_class;
	} else if (source == SL_SOURCE_CM && query->qos_class &&
		   query->dst.sa.sa_family != AF_INET) {
		/* tclass is only a hint, so ask the SA without it. */
		query->qos_class = 0;
		if (!atomic_exchange(&resolver->class_logged, true))
			SL_WARN(FI_LOG_FABRIC,
				"ignoring tclass: the cm source can ask with "
				"it only between IPv4 addresses\n");
	}
}

/* Finds or adds the local port of @query. Returns NULL if memory is short. */
static struct sl_port *resolver_get_port(struct sl_resolver *resolver,
					 const struct sl_path_query *query)
{
	struct sl_port *port;

	SL_ASSERT_HELD(&resolver->lock);
	LL_FOREACH(resolver->ports, port) {
		if (port->port == query->port &&
		    !strcmp(port->device, query->device))
			return port;
	}
	port = calloc(1, sizeof(*port));
	if (!port)
		return NULL;
	port->number = resolver->ports ? resolver->ports->number + 1 : 0;
	port->port = query->port;
	memcpy(port->device, query->device, sizeof(port->device));
	LL_PREPEND(resolver->ports, port);
	return port;
}

/*
 * The key matches any path between the two ends. With @exact, it matches only a
 * path between the query's LIDs.
 */
static struct sl_cache_key query_make_key(const struct sl_path_query *query,
					  const struct sl_port *port,
					  int source, bool exact)
{
	/*
	 * The fixed and file sources need only the kernel's route, and one
	 * route serves every service ID.
	 */
	bool route_only = !source_sends_mads(source) && source != SL_SOURCE_CM;

	return (struct sl_cache_key){
		.sgid = query->sgid,
		.dgid = query->dgid,
		.service_id = route_only ? 0 : query->service_id,
		.pkey = query->pkey & SL_PKEY_BASE,
		.qos_class = route_only && query->link == SL_LINK_INFINIBAND
				     ? 0
				     : query->qos_class,
		.slid = exact || sl_gid_is_zero(&query->sgid) ? query->slid : 0,
		.dlid = exact || sl_gid_is_zero(&query->dgid) ? query->dlid : 0,
		.port = port->number,
		.source = route_only ? SL_SOURCE_CM : source,
	};
}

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
	port = resolver_get_port(resolver, &lookup->query);
	if (!port)
		return lookup_fail(lookup, -FI_ENOMEM, "out of memory");

	key = query_make_key(&lookup->query, port, source, false);
	entry = sl_cache_find(&resolver->paths, &key);
	if (entry && !record_lids_match(&entry->record, &lookup->query)) {
		key = query_make_key(&lookup->query, port, source, true);
		entry = sl_cache_find(&resolver->paths, &key);
	}
	if (entry) {
		lookup->path.record = entry->record;
		lookup_apply_overrides(lookup);
		return 0;
	}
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

int sl_lookup_start_until(struct sl_lookup *lookup,
			  struct sl_resolver *resolver,
			  const struct sl_path_query *query,
			  struct sl_wake *wake, int64_t deadline)
{
	int source = sl_resolver_source(resolver, query->link, &lookup->why);
	int ret = source;

	lookup->resolver = resolver;
	lookup->wake = wake;
	lookup->request = NULL;
	lookup->row = NULL;
	lookup->falling_back = false;
	lookup->timed_out = false;
	lookup->query = *query;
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
		query_apply_settings(resolver, &lookup->query, source);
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
	return sl_lookup_start_until(lookup, resolver, query, wake, SL_NEVER);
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

/* Returns false if memory is short. */
static bool resolver_cache_outcome(struct sl_resolver *resolver,
				   const struct sl_cache_key *key,
				   const struct sl_outcome *outcome)
{
	const struct ibv_path_record *record = outcome->record;
	struct sl_cache_entry *entry;

	/*
	 * If the key was forgotten just as its answer was taken from the node's
	 * cache, the lookups find nothing and make a new request.
	 */
	if (outcome->error == -FI_ECANCELED ||
	    (outcome->asked &&
	     sl_resolver_forgot_since(resolver, key, outcome->asked)))
		return true;
	entry = sl_cache_add(record ? &resolver->paths : &resolver->failures,
			     key, record ? "" : outcome->cause,
			     outcome->answered ? outcome->answered
					       : sl_now_ms());
	if (entry && record)
		entry->record = *record;
	else if (entry)
		entry->error = outcome->error;
	return entry;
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
	if (!resolver_cache_outcome(resolver, &request->key, outcome) &&
	    !error) {
		error = -FI_ENOMEM;
		cause = "out of memory";
	}
	DL_FOREACH_SAFE(request->waiters, lookup, next) {
		SL_ASSERT(lookup->request == request);
		lookup->request = NULL;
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

bool sl_resolver_forgot_since(struct sl_resolver *resolver,
			      const struct sl_cache_key *key, int64_t time)
{
	const struct sl_cache_entry *entry =
		sl_cache_find(&resolver->forgotten, key);

	SL_ASSERT_HELD(&resolver->lock);
	return resolver->all_forgotten >= time ||
	       (entry && entry->expires - resolver->forgotten.age >= time);
}

/* Keeps the node's cache from giving the old answer back. */
static void resolver_note_forgotten(struct sl_resolver *resolver,
				    const struct sl_cache_key *key)
{
	int64_t now = sl_now_ms();

	sl_cache_remove(&resolver->forgotten, key);
	if (!sl_cache_add(&resolver->forgotten, key, "", now))
		resolver->all_forgotten = now;
	if (!resolver->worker || resolver->forked)
		return;
	sl_cache_remove(&resolver->newly_forgotten, key);
	sl_cache_add(&resolver->newly_forgotten, key, "", now);
	sl_worker_wake(resolver->worker);
}

void sl_resolver_forget(struct sl_resolver *resolver,
			const struct sl_path_query *query)
{
	struct sl_path_query completed = *query;
	const struct sl_port *port;
	struct sl_reason why;
	struct sl_cache_key key;
	int source = sl_resolver_source(resolver, query->link, &why);

	if (source <= SL_SOURCE_AUTO)
		return;
	sl_mutex_lock(&resolver->lock);
	query_apply_settings(resolver, &completed, source);
	port = resolver_get_port(resolver, &completed);
	/*
	 * Remove three keys: without LIDs, with LIDs, and that of the kernel's
	 * route, which a fallback may have used.
	 */
	for (int i = 0; port && i < 3; i++) {
		key = query_make_key(&completed, port,
				     i == 2 ? SL_SOURCE_FIXED : source, i == 1);
		if (sl_cache_remove(&resolver->paths, &key) +
		    sl_cache_remove(&resolver->failures, &key))
			atomic_fetch_add(&resolver->epoch, 1);
		if (resolver->settings.node_cache &&
		    query->link == SL_LINK_INFINIBAND)
			resolver_note_forgotten(resolver, &key);
	}
	sl_mutex_unlock(&resolver->lock);
}
