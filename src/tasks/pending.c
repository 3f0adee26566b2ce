#include "tasks/pending.h"

#include <stdlib.h>

#define LOOK_AHEAD 8

struct lp_pending_link {
    struct lp_slice id;
    int64_t finish_ns;
    size_t record;
    enum lp_task_link_kind kind;
    bool if_known;
};

/* As a record's id, by its address: the record is only a reason and a place. */
static const char no_task[] = "no task";

void lp_pending_tasks_done(struct lp_pending_tasks *pending)
{
    free(pending->records);
    free(pending->links);
    *pending = (struct lp_pending_tasks){0};
}

struct lp_task_record *lp_pending_tasks_next(struct lp_pending_tasks *pending)
{
    if (pending->count == pending->capacity) {
        pending->capacity = 2 * pending->capacity + 16;
        pending->records = lp_resize(pending->records, pending->capacity, sizeof *pending->records);
    }
    struct lp_task_record *record = &pending->records[pending->count++];
    *record = lp_task_record_blank();
    return record;
}

static void add_link(struct lp_pending_tasks *pending, struct lp_pending_link link)
{
    if (pending->link_count == pending->link_capacity) {
        pending->link_capacity = 2 * pending->link_capacity + 16;
        pending->links = lp_resize(pending->links, pending->link_capacity, sizeof link);
    }
    pending->links[pending->link_count++] = link;
}

void lp_pending_tasks_link(struct lp_pending_tasks *pending, enum lp_task_link_kind kind,
                           struct lp_slice id, int64_t finish_ns)
{
    if (id.size > 0)
        add_link(pending, (struct lp_pending_link){id, finish_ns, pending->count - 1, kind, false});
}

void lp_pending_tasks_link_if_known(struct lp_pending_tasks *pending, enum lp_task_link_kind kind,
                                    struct lp_slice id)
{
    add_link(pending,
             (struct lp_pending_link){id, LP_TASK_NO_TIME, pending->count - 1, kind, true});
}

void lp_pending_tasks_leave_out(struct lp_pending_tasks *pending, const char *reason,
                                const char *file, uint64_t line)
{
    struct lp_task_record *record = lp_pending_tasks_next(pending);
    record->id.data = no_task;
    record->left_out = reason;
    record->file = file;
    record->line = line;
}

void lp_pending_tasks_add(struct lp_pending_tasks *pending, struct lp_task_set *set)
{
    size_t next_link = 0;
    for (size_t i = 0; i < pending->count; i++) {
        const struct lp_task_record *record = &pending->records[i];
        if (i + LOOK_AHEAD < pending->count)
            lp_task_ids_prefetch(&set->ids, record[LOOK_AHEAD].id);
        if (record->id.data == no_task)
            lp_task_set_leave_out(set, record->left_out, record->file, record->line);
        else
            lp_task_set_add(set, record);
        for (; next_link < pending->link_count && pending->links[next_link].record == i;
             next_link++) {
            const struct lp_pending_link *link = &pending->links[next_link];
            if (!link->if_known || lp_task_ids_find(&set->ids, link->id) != LP_NO_NAME)
                lp_task_set_link(set, link->kind, link->id, link->finish_ns);
        }
    }
    pending->count = pending->link_count = 0;
}
