#include "providers/tracker.h"

#include <string.h>

#include "base/clock.h"

void lp_tracker_init(struct lp_tracker *tracker, const char *run_id)
{
    *tracker = (struct lp_tracker){
        .run_id = run_id,
        .retry = {.retries = LP_RETRY_DEFAULT_COUNT,
                  .timeout_ns = LP_RETRY_DEFAULT_TIMEOUT_S * LP_S},
        .counts = json_object(),
        .entries = json_object(),
        .record_ids = json_object(),
    };
    pthread_mutex_init(&tracker->lock, NULL);
}

void lp_tracker_done(struct lp_tracker *tracker)
{
    json_decref(tracker->counts);
    json_decref(tracker->entries);
    json_decref(tracker->record_ids);
    pthread_mutex_destroy(&tracker->lock);
}

void lp_tracker_resume(struct lp_tracker *tracker, struct lp_journal *journal)
{
    pthread_mutex_lock(&tracker->lock);
    tracker->journal = journal;
    for (size_t i = 0; i < journal->count; i++) {
        const char *id = lp_node_text(journal->entries[i].fields, "id");
        if (id && !journal->entries[i].gone)
            lp_json_put(tracker->entries, id, lp_json_integer(i));
    }
    pthread_mutex_unlock(&tracker->lock);
}

int lp_tracker_add(struct lp_tracker *tracker, const char *kind, const char *const *fields,
                   size_t *out_entry, struct lp_error *err)
{
    pthread_mutex_lock(&tracker->lock);
    int rc = lp_journal_add(tracker->journal, kind, fields, out_entry, err);
    pthread_mutex_unlock(&tracker->lock);
    return rc;
}

int lp_tracker_set_id(struct lp_tracker *tracker, size_t entry, const char *id,
                      struct lp_error *err)
{
    int rc = 0;
    pthread_mutex_lock(&tracker->lock);
    if (id) {
        lp_json_put(tracker->entries, id, lp_json_integer(entry));
        rc = lp_journal_amend(tracker->journal, entry, LP_FIELDS("id", id), err);
    } else {
        lp_journal_gone(tracker->journal, entry);
    }
    pthread_mutex_unlock(&tracker->lock);
    return rc;
}

void lp_tracker_gone(struct lp_tracker *tracker, const char *id)
{
    pthread_mutex_lock(&tracker->lock);
    const json_t *entry = json_object_get(tracker->entries, id);
    if (entry)
        lp_journal_gone(tracker->journal, (size_t)json_integer_value(entry));
    json_object_del(tracker->entries, id);
    pthread_mutex_unlock(&tracker->lock);
}

bool lp_tracker_owns(struct lp_tracker *tracker, const char *kind, const char *id)
{
    pthread_mutex_lock(&tracker->lock);
    const json_t *entry = json_object_get(tracker->entries, id);
    bool owns =
        entry && strcmp(tracker->journal->entries[json_integer_value(entry)].kind, kind) == 0;
    pthread_mutex_unlock(&tracker->lock);
    return owns;
}

uint64_t lp_tracker_count(struct lp_tracker *tracker, const char *kind, int change)
{
    pthread_mutex_lock(&tracker->lock);
    uint64_t before = (uint64_t)json_integer_value(json_object_get(tracker->counts, kind));
    uint64_t count = LP_MAX(before + (change > 0), 1);
    lp_json_put(tracker->counts, kind, lp_json_integer(count - (change < 0)));
    pthread_mutex_unlock(&tracker->lock);
    return count;
}

void lp_tracker_reset_counts(struct lp_tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    json_object_clear(tracker->counts);
    pthread_mutex_unlock(&tracker->lock);
}

void lp_tracker_warn(struct lp_tracker *tracker, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&tracker->lock);
    if (tracker->warnings)
        lp_warnings_add(tracker->warnings, code, "%s", message);
    pthread_mutex_unlock(&tracker->lock);
}

/* "client-3.server_create", and for its replacement "client-3.server_create.2". */
static char *unique_id(struct lp_tracker *tracker, const char *subject, const char *operation)
{
    LP_AUTO(lp_freep) char *id = lp_format("%s.%s", subject, operation);
    for (char *c = id; *c; c++)
        if ((unsigned char)*c <= ' ' || (unsigned char)*c > '~')
            *c = '_';
    json_int_t uses = json_integer_value(json_object_get(tracker->record_ids, id)) + 1;
    lp_json_put(tracker->record_ids, id, json_integer(uses));
    return uses == 1 ? LP_TAKE(id) : lp_format("%s.%lld", id, uses);
}

void lp_work_begin(struct lp_work *work, const char *format, ...)
{
    struct lp_tracker *tracker = work->tracker;
    work->begun_ns = lp_now_ns();
    if (!tracker->timer)
        return;
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *operation = lp_vformat(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&tracker->lock);
    LP_AUTO(lp_freep) char *id = unique_id(tracker, work->subject, operation);
    size_t record = lp_staging_timer_begin(tracker->timer, id, operation, work->scale);
    for (size_t i = 0; i < work->after_count; i++)
        lp_staging_timer_depend(tracker->timer, record, work->after[i]);
    pthread_mutex_unlock(&tracker->lock);
    work->after = lp_resize(work->after, 1, sizeof(*work->after));
    work->after[0] = record;
    work->after_count = 1;
}

void lp_work_rescale(const struct lp_work *work, uint64_t scale)
{
    struct lp_tracker *tracker = work->tracker;
    pthread_mutex_lock(&tracker->lock);
    if (tracker->timer)
        tracker->timer->staging.records[work->after[0]].scale = scale;
    pthread_mutex_unlock(&tracker->lock);
}

static int end(struct lp_work *work, uint64_t *sum_ns, int rc)
{
    struct lp_tracker *tracker = work->tracker;
    *sum_ns += lp_now_ns() - work->begun_ns;
    pthread_mutex_lock(&tracker->lock);
    if (tracker->timer)
        lp_staging_timer_finish(tracker->timer, work->after[0], rc < 0);
    pthread_mutex_unlock(&tracker->lock);
    return rc;
}

int lp_work_end_call(struct lp_work *work, int rc)
{
    return end(work, &work->call_ns, rc);
}

int lp_work_end_wait(struct lp_work *work, int rc)
{
    return end(work, &work->wait_ns, rc);
}

void lp_work_done(struct lp_work *work)
{
    free(work->after);
}
