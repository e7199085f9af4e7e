/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One lookup, from the query to the record. The cache holds only what askers
 * gave; a fixed level, a file's row or the fallback is laid over it on the way
 * out. A lookup that a question's outcome does not settle goes round again.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "path/resolver.h"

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

static bool asks_sa_itself(int source)
{
	return source == SL_SOURCE_UMAD || source == SL_SOURCE_QP;
}

static void complete_query(struct sl_resolver *resolver,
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
		/* tclass is a hint, and the SL without it is still the SA's. */
		query->qos_class = 0;
		if (!atomic_exchange(&resolver->class_logged, true))
			SL_WARN(FI_LOG_FABRIC,
				"ignoring tclass: the cm source can ask with "
				"it only between IPv4 addresses\n");
	}
}

static struct sl_port *find_port(struct sl_resolver *resolver,
				 const struct sl_path_query *query)
{
	struct sl_port *port;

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

/* Any path between the two ends, unless @exact asks for the query's LIDs. */
static struct sl_key make_key(const struct sl_path_query *query,
			      const struct sl_port *port, int source,
			      bool exact)
{
	/* Under a fixed level or a row, one route serves every service. */
	bool plain = !asks_sa_itself(source) && source != SL_SOURCE_CM;

	return (struct sl_key){
		.sgid = query->sgid,
		.dgid = query->dgid,
		.service_id = plain ? 0 : query->service_id,
		.pkey = query->pkey & SL_PKEY_BASE,
		.qos_class = plain && query->link == SL_LINK_INFINIBAND
				     ? 0
				     : query->qos_class,
		.slid = exact || sl_gid_is_zero(&query->sgid) ? query->slid : 0,
		.dlid = exact || sl_gid_is_zero(&query->dgid) ? query->dlid : 0,
		.port = port->number,
		.source = plain ? SL_SOURCE_CM : source,
	};
}

static bool lids_fit(const struct ibv_path_record *record,
		     const struct sl_path_query *query)
{
	uint16_t slid = be16toh(record->slid), dlid = be16toh(record->dlid);

	return query->use != SL_PATH_ACCEPT ||
	       ((!slid || !query->slid || slid == query->slid) &&
		(!dlid || !query->dlid || dlid == query->dlid));
}

static int fail(struct sl_lookup *lookup, int error, const char *cause)
{
	const struct sl_path_query *query = &lookup->query;
	struct sl_gid_text from, to;

	return sl_fail(&lookup->why, error,
		       "no path from %s to %s (%s source): %s",
		       sl_port_format(&query->sgid, query->slid, &from),
		       sl_port_format(&query->dgid, query->dlid, &to),
		       sl_source_name(lookup->source), cause);
}

static void lay_over(struct sl_lookup *lookup)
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
 * Builds a record from the query and the settings. Returns whether it will do.
 */
static bool build(struct sl_lookup *lookup)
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
	}
	lay_over(lookup);

	if (query->use == SL_PATH_ACCEPT)
		return true;
	if (query->use == SL_PATH_DATAGRAM)
		return roce || record->dlid;
	return (roce || (record->slid && record->dlid)) && record->mtu &&
	       record->rate && record->packetlifetime;
}

static int find_row(struct sl_lookup *lookup)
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
	else if (!lids_fit(&row->record, query))
		ret = sl_fail(&cause, -FI_EHOSTUNREACH,
			      "%.256s:%u is for LIDs %u to %u, but the "
			      "connection is from %u to %u",
			      file, row->line, be16toh(row->record.slid),
			      be16toh(row->record.dlid), query->slid,
			      query->dlid);
	else if (query->link == SL_LINK_ROCE &&
		 sl_record_get(&row->record, SL_RECORD_SL) > SL_ROCE_LEVEL_MAX)
		ret = sl_fail(&cause, -FI_EINVAL,
			      "%.256s:%u: on RoCE, sl must be from 0 to 7",
			      file, row->line);
	if (ret)
		return fail(lookup, ret, cause.text);
	lookup->row = row;
	return 0;
}

static int open_question(struct sl_lookup *lookup, const struct sl_key *key,
			 struct sl_path_request **opened)
{
	struct sl_resolver *resolver = lookup->resolver;
	struct sl_path_request *question = calloc(1, sizeof(*question));
	int ret;

	if (!question)
		return -FI_ENOMEM;
	question->key = *key;
	question->deadline = lookup->deadline;
	question->query = lookup->query;
	question->query.slid = key->slid;
	question->query.dlid = key->dlid;
	question->query.qos_class = key->qos_class;
	question->query.service_id = key->service_id;
	HASH_ADD(hh, resolver->questions, key, sizeof(*key), question);
	ret = question->hh.tbl ? sl_worker_submit(resolver, question)
			       : -FI_ENOMEM;
	if (!ret) {
		*opened = question;
		return 0;
	}
	if (question->hh.tbl)
		HASH_DEL(resolver->questions, question);
	free(question);
	return ret;
}

static int wait_for(struct sl_lookup *lookup, const struct sl_key *key)
{
	struct sl_path_request *question;
	int ret;

	HASH_FIND(hh, lookup->resolver->questions, key, sizeof(*key), question);
	if (!question) {
		ret = open_question(lookup, key, &question);
		if (ret)
			return fail(lookup, ret,
				    ret == -FI_ENOMEM ? "out of memory"
						      : "the resolver's thread "
							"could not start");
	}
	lookup->request = question;
	DL_APPEND(question->waiters, lookup);
	return -FI_EINPROGRESS;
}

/*
 * The key without LIDs comes first, since it is the one that all three uses
 * share. Only with an LMC above 0 may its answer be for other LIDs.
 */
static int consult(struct sl_lookup *lookup)
{
	struct sl_resolver *resolver = lookup->resolver;
	int source =
		lookup->falling_back ? SL_SOURCE_FIXED : (int) lookup->source;
	const struct sl_port *port;
	const struct sl_entry *entry;
	struct sl_key key;

	if (resolver->forked)
		return fail(lookup, -FI_EOPBADSTATE, CHILD_CAUSE);
	port = find_port(resolver, &lookup->query);
	if (!port)
		return fail(lookup, -FI_ENOMEM, "out of memory");

	key = make_key(&lookup->query, port, source, false);
	entry = sl_cache_find(&resolver->paths, &key);
	if (entry && !lids_fit(&entry->record, &lookup->query)) {
		key = make_key(&lookup->query, port, source, true);
		entry = sl_cache_find(&resolver->paths, &key);
	}
	if (entry) {
		lookup->path.record = entry->record;
		lay_over(lookup);
		return 0;
	}
	entry = sl_cache_find(&resolver->failures, &key);
	return entry ? fail(lookup, entry->error, entry->cause)
		     : wait_for(lookup, &key);
}

/* Gives the fallback its turn after @ret, the outcome of the source. */
static int fall_back(struct sl_lookup *lookup, int ret)
{
	const struct sl_settings *settings = &lookup->resolver->settings;

	if (!ret || ret == -FI_EINPROGRESS || lookup->falling_back ||
	    settings->fallback_level == SL_UNSET)
		return ret;
	lookup->falling_back = true;
	if (build(lookup))
		return 0;
	/* The rest of the record is the kernel's, unless that is who failed. */
	if (lookup->row || lookup->source == SL_SOURCE_CM ||
	    lookup->source == SL_SOURCE_FIXED)
		return ret;
	lookup->deadline = MIN(sl_now_ms() + settings->path_timeout,
			       lookup->started + SL_LOOKUP_MAX_MS);
	return consult(lookup);
}

/* The caller may read the lookup as soon as its status is set. */
static int settle(struct sl_lookup *lookup, int ret)
{
	struct sl_resolver *resolver = lookup->resolver;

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
	atomic_store(&lookup->status, ret);
	return ret;
}

static int resolve(struct sl_lookup *lookup)
{
	int ret;

	if (sl_gid_is_zero(&lookup->query.dgid) && !lookup->query.dlid)
		return sl_fail(&lookup->why, -FI_EINVAL,
			       "the destination has neither a GID nor a LID");
	if (lookup->source == SL_SOURCE_FILE) {
		ret = find_row(lookup);
		if (ret)
			return fall_back(lookup, ret);
	}
	if ((lookup->row || lookup->source == SL_SOURCE_FIXED) && build(lookup))
		return 0;
	ret = consult(lookup);
	lookup->resolver->counts.hits += !ret;
	return fall_back(lookup, ret);
}

int sl_lookup_start(struct sl_lookup *lookup, struct sl_resolver *resolver,
		    const struct sl_path_query *query, struct sl_wake *wake)
{
	int source = sl_resolver_source(resolver, query->link, &lookup->why);
	int ret = source;

	lookup->resolver = resolver;
	lookup->wake = wake;
	lookup->request = NULL;
	lookup->row = NULL;
	lookup->falling_back = false;
	lookup->query = *query;
	lookup->started = sl_now_ms();
	lookup->deadline = lookup->started + resolver->settings.path_timeout;
	if (source == SL_SOURCE_AUTO)
		ret = sl_fail(&lookup->why, -FI_ENODATA,
			      "no path source is set for this link, so the "
			      "kernel chooses the path");

	pthread_mutex_lock(&resolver->lock);
	resolver->counts.lookups++;
	if (ret >= 0) {
		lookup->source = source;
		lookup->path.source = (enum sl_path_source) source;
		complete_query(resolver, &lookup->query, source);
		ret = resolve(lookup);
	}
	/* An ended lookup may outlive the resolver. */
	if (settle(lookup, ret) != -FI_EINPROGRESS)
		lookup->resolver = NULL;
	pthread_mutex_unlock(&resolver->lock);
	return ret;
}

void sl_lookup_cancel(struct sl_lookup *lookup)
{
	struct sl_resolver *resolver = lookup->resolver;

	if (!resolver)
		return;
	pthread_mutex_lock(&resolver->lock);
	if (lookup->request) {
		DL_DELETE(lookup->request->waiters, lookup);
		lookup->request = NULL;
		atomic_store(&lookup->status, fail(lookup, -FI_ECANCELED,
						   "the lookup was cancelled"));
	}
	lookup->resolver = NULL;
	pthread_mutex_unlock(&resolver->lock);
}

static struct sl_entry *remember(struct sl_resolver *resolver,
				 const struct sl_key *key,
				 const struct ibv_path_record *record,
				 int error, const char *cause)
{
	struct sl_entry *entry =
		sl_cache_add(record ? &resolver->paths : &resolver->failures,
			     key, record ? "" : cause, sl_now_ms());

	if (entry && record)
		entry->record = *record;
	else if (entry)
		entry->error = error;
	return entry;
}

void sl_question_end(struct sl_resolver *resolver,
		     struct sl_path_request *question,
		     const struct ibv_path_record *record, int error,
		     const char *cause)
{
	struct sl_lookup *lookup, *next;
	struct sl_wake *wake;
	int ret;

	HASH_DEL(resolver->questions, question);
	if (error != -FI_ECANCELED &&
	    !remember(resolver, &question->key, record, error, cause) &&
	    record) {
		error = -FI_ENOMEM;
		cause = "out of memory";
	}
	DL_FOREACH_SAFE(question->waiters, lookup, next) {
		lookup->request = NULL;
		wake = lookup->wake;
		ret = error ? fail(lookup, error, cause) : consult(lookup);
		if (error != -FI_ECANCELED)
			ret = fall_back(lookup, ret);
		if (settle(lookup, ret) != -FI_EINPROGRESS && wake)
			sl_wake_raise(wake);
	}
	free(question);
}

/* No wake is raised: its descriptor is the parent's too. */
void sl_lookups_orphan(struct sl_resolver *resolver)
{
	struct sl_path_request *question, *next;
	struct sl_lookup *lookup;

	HASH_ITER(hh, resolver->questions, question, next) {
		DL_FOREACH(question->waiters, lookup) {
			lookup->request = NULL;
			settle(lookup,
			       fail(lookup, -FI_EOPBADSTATE, CHILD_CAUSE));
		}
		question->waiters = NULL;
	}
}

void sl_resolver_forget(struct sl_resolver *resolver,
			const struct sl_path_query *query)
{
	struct sl_path_query completed = *query;
	const struct sl_port *port;
	struct sl_reason why;
	struct sl_key key;
	int source = sl_resolver_source(resolver, query->link, &why);

	if (source <= SL_SOURCE_AUTO)
		return;
	pthread_mutex_lock(&resolver->lock);
	complete_query(resolver, &completed, source);
	port = find_port(resolver, &completed);
	/*
	 * With and without LIDs, and the route that a fallback may have used.
	 */
	for (int i = 0; port && i < 3; i++) {
		key = make_key(&completed, port,
			       i == 2 ? SL_SOURCE_FIXED : source, i == 1);
		if (sl_cache_remove(&resolver->paths, &key) +
		    sl_cache_remove(&resolver->failures, &key))
			atomic_fetch_add(&resolver->epoch, 1);
	}
	pthread_mutex_unlock(&resolver->lock);
}
