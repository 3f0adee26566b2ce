#include "providers/openstack/resource_tracker.h"

#include <string.h>

#include "base/clock.h"

void lp_os_tracker_init(struct lp_os_tracker *ledger, const char *run_id)
{
    *ledger = (struct lp_os_tracker){
        .run_id = run_id,
        .patience = {.retries = LP_OS_RETRIES, .timeout_ns = LP_OS_TIMEOUT_S * LP_S},
        .entries = json_object(),
        .record_ids = json_object(),
    };
    pthread_mutex_init(&ledger->lock, NULL);
}

void lp_os_tracker_done(struct lp_os_tracker *ledger)
{
    for (size_t i = 0; i < ledger->cloud_count; i++)
        lp_os_cloud_close(ledger->clouds[i]);
    free(ledger->clouds);
    json_decref(ledger->entries);
    json_decref(ledger->record_ids);
    pthread_mutex_destroy(&ledger->lock);
}

int lp_os_tracker_open(struct lp_os_tracker *ledger, const struct lp_os_source *source,
                       struct lp_os_cloud **out, struct lp_error *err)
{
    int rc = lp_os_cloud_open(source, &ledger->patience, out, err);
    if (rc == 0)
        *LP_APPEND(ledger->clouds, ledger->cloud_count) = *out;
    return rc;
}

int lp_os_tracker_note_cloud(struct lp_os_tracker *ledger, struct lp_os_cloud *cloud,
                             const struct lp_os_source *source, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *address = lp_os_cloud_address(cloud);
    return lp_journal_add(ledger->journal, "cloud",
                          LP_FIELDS("address", address, "project_id", cloud->project_id, "admin",
                                    cloud->is_admin ? "yes" : NULL, "cloud",
                                    cloud->credentials.source, "file", cloud->credentials.file,
                                    "project", source->project, "username", source->username,
                                    "password_variable", source->password_variable),
                          &cloud->journal_entry, err);
}

int lp_os_tracker_intend(struct lp_os_tracker *ledger, const struct lp_os_cloud *cloud,
                         enum lp_os_kind kind, const char *subject, size_t *out_entry,
                         struct lp_error *err)
{
    LP_AUTO(lp_freep) char *name = lp_os_kind_name(ledger->run_id, subject);
    LP_AUTO(lp_freep) char *where = lp_format("%zu", cloud->journal_entry);
    pthread_mutex_lock(&ledger->lock);
    int rc = lp_journal_add(ledger->journal, lp_os_kinds[kind].name,
                            LP_FIELDS("name", name, "in", where), out_entry, err);
    pthread_mutex_unlock(&ledger->lock);
    return rc;
}

int lp_os_tracker_settle(struct lp_os_tracker *ledger, size_t entry, const char *id,
                         struct lp_error *err)
{
    int rc = 0;
    pthread_mutex_lock(&ledger->lock);
    if (id) {
        lp_json_put(ledger->entries, id, lp_json_integer(entry));
        rc = lp_journal_amend(ledger->journal, entry, LP_FIELDS("id", id), err);
    } else {
        lp_journal_gone(ledger->journal, entry);
    }
    pthread_mutex_unlock(&ledger->lock);
    return rc;
}

void lp_os_tracker_gone(struct lp_os_tracker *ledger, const char *id)
{
    pthread_mutex_lock(&ledger->lock);
    const json_t *entry = json_object_get(ledger->entries, id);
    if (entry)
        lp_journal_gone(ledger->journal, (size_t)json_integer_value(entry));
    json_object_del(ledger->entries, id);
    pthread_mutex_unlock(&ledger->lock);
}

bool lp_os_tracker_owns(struct lp_os_tracker *ledger, enum lp_os_kind kind, const char *id)
{
    pthread_mutex_lock(&ledger->lock);
    const json_t *entry = json_object_get(ledger->entries, id);
    bool owns =
        entry && lp_os_kind_find(ledger->journal->entries[json_integer_value(entry)].kind) == kind;
    pthread_mutex_unlock(&ledger->lock);
    return owns;
}

uint64_t lp_os_tracker_count(struct lp_os_tracker *ledger, enum lp_os_kind kind, int change)
{
    pthread_mutex_lock(&ledger->lock);
    uint64_t count = LP_MAX(ledger->counts[kind] + (change > 0), 1);
    ledger->counts[kind] = count - (change < 0);
    pthread_mutex_unlock(&ledger->lock);
    return count;
}

void lp_os_tracker_warn(struct lp_os_tracker *ledger, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&ledger->lock);
    if (ledger->warnings)
        lp_warnings_add(ledger->warnings, code, "%s", message);
    pthread_mutex_unlock(&ledger->lock);
}

/* "client-3.server_create", and for its replacement "client-3.server_create.2". */
static char *unique_id(struct lp_os_tracker *ledger, const char *subject, const char *operation)
{
    LP_AUTO(lp_freep) char *id = lp_format("%s.%s", subject, operation);
    for (char *c = id; *c; c++)
        if ((unsigned char)*c <= ' ' || (unsigned char)*c > '~')
            *c = '_';
    json_int_t uses = json_integer_value(json_object_get(ledger->record_ids, id)) + 1;
    lp_json_put(ledger->record_ids, id, json_integer(uses));
    return uses == 1 ? LP_TAKE(id) : lp_format("%s.%lld", id, uses);
}

void lp_os_work_begin(struct lp_os_work *work, const char *format, ...)
{
    struct lp_os_tracker *ledger = work->ledger;
    work->begun_ns = lp_now_ns();
    if (!ledger->timer)
        return;
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *operation = lp_vformat(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&ledger->lock);
    LP_AUTO(lp_freep) char *id = unique_id(ledger, work->subject, operation);
    size_t record = lp_staging_timer_begin(ledger->timer, id, operation, work->scale);
    for (size_t i = 0; i < work->after_count; i++)
        lp_staging_timer_depend(ledger->timer, record, work->after[i]);
    pthread_mutex_unlock(&ledger->lock);
    work->after = lp_resize(work->after, 1, sizeof(*work->after));
    work->after[0] = record;
    work->after_count = 1;
}

void lp_os_work_rescale(const struct lp_os_work *work, uint64_t scale)
{
    struct lp_os_tracker *ledger = work->ledger;
    pthread_mutex_lock(&ledger->lock);
    if (ledger->timer)
        ledger->timer->staging.records[work->after[0]].scale = scale;
    pthread_mutex_unlock(&ledger->lock);
}

static int end(struct lp_os_work *work, uint64_t *sum_ns, int rc)
{
    struct lp_os_tracker *ledger = work->ledger;
    *sum_ns += lp_now_ns() - work->begun_ns;
    pthread_mutex_lock(&ledger->lock);
    if (ledger->timer)
        lp_staging_timer_finish(ledger->timer, work->after[0], rc < 0);
    pthread_mutex_unlock(&ledger->lock);
    return rc;
}

int lp_os_work_end_call(struct lp_os_work *work, int rc)
{
    return end(work, &work->call_ns, rc);
}

int lp_os_work_end_wait(struct lp_os_work *work, int rc)
{
    return end(work, &work->wait_ns, rc);
}

void lp_os_work_done(struct lp_os_work *work)
{
    free(work->after);
}
