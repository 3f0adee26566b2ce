#include "tasks/ingest_queue.h"

#include <stdlib.h>

#include "base/bounded_queue.h"
#include "base/helper_thread.h"

#define BATCHES 8
#define BATCH_RECORDS 256
#define BATCH_LINKS 1024
#define BATCH_BYTES (96 * 1024)
#define LOOK_AHEAD 8
#define CACHE_LINE_BYTES 64

struct link {
    struct lp_slice id;
    int64_t finish_ns;
    enum lp_task_link_kind kind;
    uint32_t after; /* How many of the batch's records come before it. */
};

struct batch {
    struct lp_task_record records[BATCH_RECORDS];
    struct link links[BATCH_LINKS];
    char text[BATCH_BYTES];
    uint32_t record_count, link_count;
    size_t text_size;
};

struct lp_ingest_queue {
    struct batch batches[BATCHES];
    struct lp_task_set *set;
    size_t column_count;
    bool threaded; /* Without a thread, each batch is added as it fills. */
    pthread_t thread;
    struct lp_bounded_queue full;
    uint32_t filling;
};

/* The text was written on another CPU. GCC drops a function that only prefetches, unless inlined
 * first.
 */
static inline __attribute__((always_inline)) void fetch(struct lp_slice text)
{
    for (size_t at = 0; at < text.size; at += CACHE_LINE_BYTES)
        __builtin_prefetch(text.data + at);
    __builtin_prefetch(text.data + text.size);
}

static void add_batch(struct lp_task_set *set, const struct batch *batch)
{
    const struct link *link = batch->links;
    for (uint32_t i = 0; i <= batch->record_count; i++) {
        for (; link < batch->links + batch->link_count && link->after == i; link++)
            lp_task_set_link(set, link->kind, link->id, link->finish_ns);
        if (i + 2 * LOOK_AHEAD < batch->record_count)
            fetch(batch->records[i + 2 * LOOK_AHEAD].id);
        if (i + LOOK_AHEAD < batch->record_count)
            lp_task_ids_prefetch(&set->ids, batch->records[i + LOOK_AHEAD].id);
        if (i < batch->record_count)
            lp_task_set_add(set, &batch->records[i]);
    }
}

static void *add_batches(void *argument)
{
    struct lp_ingest_queue *queue = argument;
    for (uint32_t number; lp_bounded_queue_pop(&queue->full, &number);) {
        add_batch(queue->set, &queue->batches[number]);
        lp_bounded_queue_release(&queue->full);
    }
    return NULL;
}

struct lp_ingest_queue *lp_ingest_queue_open(struct lp_task_set *set)
{
    struct lp_ingest_queue *queue = lp_alloc(sizeof *queue);
    queue->set = set;
    queue->column_count = set->column_count;
    lp_bounded_queue_init(&queue->full, BATCHES);
    queue->threaded = lp_helper_thread_start(&queue->thread, "task-queue", add_batches, queue) == 0;
    return queue;
}

static struct batch *filling(struct lp_ingest_queue *queue)
{
    return &queue->batches[queue->filling];
}

static void hand_over(struct lp_ingest_queue *queue)
{
    if (queue->threaded)
        lp_bounded_queue_push(&queue->full, &queue->filling);
    else
        add_batch(queue->set, filling(queue));
    struct batch *next = filling(queue);
    next->record_count = next->link_count = 0;
    next->text_size = 0;
}

/* The set is then idle, and can be called directly. */
static void file_all(struct lp_ingest_queue *queue)
{
    hand_over(queue);
    lp_bounded_queue_drain(&queue->full);
}

void lp_ingest_queue_close(struct lp_ingest_queue *queue)
{
    hand_over(queue);
    lp_bounded_queue_close(&queue->full);
    if (queue->threaded)
        pthread_join(queue->thread, NULL);
    lp_bounded_queue_done(&queue->full);
    free(queue);
}

/* NULL if no batch can hold that much text; all before it has then been added. */
static struct batch *batch_with_room(struct lp_ingest_queue *queue, size_t size)
{
    if (size > BATCH_BYTES) {
        file_all(queue);
        return NULL;
    }
    const struct batch *batch = filling(queue);
    if (batch->record_count == BATCH_RECORDS || batch->link_count == BATCH_LINKS ||
        size > BATCH_BYTES - batch->text_size)
        hand_over(queue);
    return filling(queue);
}

static void keep(struct batch *batch, struct lp_slice *text)
{
    if (text->size > 0)
        text->data = memcpy(batch->text + batch->text_size, text->data, text->size);
    else
        text->data = "";
    batch->text_size += text->size;
}

void lp_ingest_queue_add(struct lp_ingest_queue *queue, const struct lp_task_record *record)
{
    size_t size = record->id.size + record->name.size + record->version.size + record->pool.size +
                  record->host.size + record->status.size + record->group.size + record->build.size;
    for (size_t i = 0; i < queue->column_count; i++)
        size += record->columns[i].size;
    struct batch *batch = batch_with_room(queue, size);
    if (!batch) {
        lp_task_set_add(queue->set, record);
        return;
    }
    struct lp_task_record *copy = &batch->records[batch->record_count++];
    memcpy(copy, record, offsetof(struct lp_task_record, columns));
    if (copy->group.size == 0)
        copy->build.size = 0; /* Only a group needs it. */
    struct lp_slice *texts[] = {&copy->id,   &copy->name,   &copy->version, &copy->pool,
                                &copy->host, &copy->status, &copy->group,   &copy->build};
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        keep(batch, texts[i]);
    for (size_t i = 0; i < queue->column_count; i++) {
        copy->columns[i] = record->columns[i];
        keep(batch, &copy->columns[i]);
    }
}

void lp_ingest_queue_link(struct lp_ingest_queue *queue, enum lp_task_link_kind kind,
                          struct lp_slice id, int64_t finish_ns)
{
    if (id.size == 0)
        return;
    struct batch *batch = batch_with_room(queue, id.size);
    if (!batch) {
        lp_task_set_link(queue->set, kind, id, finish_ns);
        return;
    }
    keep(batch, &id);
    batch->links[batch->link_count++] = (struct link){id, finish_ns, kind, batch->record_count};
}

void lp_ingest_queue_leave_out(struct lp_ingest_queue *queue, const char *reason, const char *file,
                               uint64_t line)
{
    file_all(queue);
    lp_task_set_leave_out(queue->set, reason, file, line);
}
