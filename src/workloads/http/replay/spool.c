/* An external merge sort: the file holds sorted runs, which a reader merges. */
#include "workloads/http/replay/spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"

enum {
    READ_BYTES = 32 * 1024,
    IN_MEMORY_BYTES_MAX = 1 << 30,
    TEXTS = 4
};

/* The method, target, headers and body follow it. */
struct head {
    int64_t at_ns;
    uint64_t line;
    uint32_t sizes[TEXTS];
    uint32_t label, status;
};

struct run {
    uint64_t start, end; /* In the file. */
    size_t largest;      /* Of its records. */
};

struct position {
    int64_t at_ns;
    size_t index; /* An offset in the unsorted records, or the number of a run. */
};

struct lp_spool {
    FILE *file;
    bool in_memory;
    size_t run_bytes;
    struct run *runs;
    size_t run_count;
    int64_t last_ns; /* Of the last record in the file. */
    /* Not yet in the file. */
    struct lp_buffer unsorted;
    struct position *positions;
    size_t position_count;
};

struct cursor {
    uint64_t offset, end; /* Of what is still to be fetched from the file. */
    char *buffer;
    size_t capacity, at, size;
};

struct lp_spool_reader {
    int fd;
    struct cursor *cursors;
    size_t cursor_count;
    struct position *heap;
    size_t heap_count;
    size_t refill_from, refill_to; /* The cursors that are not in the heap, but may have more. */
};

static bool is_sooner(const struct position *a, const struct position *b)
{
    return a->at_ns != b->at_ns ? a->at_ns < b->at_ns : a->index < b->index;
}

LP_HEAP(positions, struct position, is_sooner)

static int sooner_first(const void *a, const void *b)
{
    return is_sooner(a, b) ? -1 : 1;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static int open_unnamed(void)
{
    LP_AUTO(lp_freep) char *path = lp_format("%s/longpole-replay-XXXXXX", temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static int write_failed(struct lp_error *err)
{
    return lp_error_errno(err, errno, "keep the recording's requests in %s (TMPDIR)",
                          temporary_folder());
}

int lp_spool_new(bool in_memory, size_t run_bytes, struct lp_spool **out, struct lp_error *err)
{
    LP_AUTO(lp_closep) int fd = in_memory ? memfd_create("replay", MFD_CLOEXEC) : open_unnamed();
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file)
        return write_failed(err);
    lp_take_fd(&fd);
    *out = lp_alloc(sizeof **out);
    **out = (struct lp_spool){.file = file, .in_memory = in_memory, .run_bytes = run_bytes};
    return 0;
}

void lp_spool_free(struct lp_spool *spool)
{
    if (!spool)
        return;
    fclose(spool->file);
    free(spool->runs);
    free(spool->unsorted.data);
    free(spool->positions);
    free(spool);
}

void lp_spool_freep(struct lp_spool **spool)
{
    lp_spool_free(*spool);
}

/* Gives the size of the whole record. */
static size_t load_head(const char *at, struct head *head)
{
    memcpy(head, at, sizeof *head);
    size_t size = sizeof *head;
    for (size_t i = 0; i < TEXTS; i++)
        size += head->sizes[i];
    return size;
}

/* Records that follow on from the last run lengthen it, so sorted input makes a single run. */
static int write_run(struct lp_spool *spool, struct lp_error *err)
{
    if (spool->position_count == 0)
        return 0;
    qsort(spool->positions, spool->position_count, sizeof *spool->positions, sooner_first);
    if (spool->run_count == 0 || spool->positions[0].at_ns < spool->last_ns) {
        uint64_t start = spool->run_count ? spool->runs[spool->run_count - 1].end : 0;
        *LP_APPEND(spool->runs, spool->run_count) = (struct run){start, start, 0};
    }
    struct run *run = &spool->runs[spool->run_count - 1];
    for (size_t i = 0; i < spool->position_count; i++) {
        const char *record = spool->unsorted.data + spool->positions[i].index;
        struct head head;
        size_t size = load_head(record, &head);
        if (fwrite_unlocked(record, 1, size, spool->file) != size)
            return write_failed(err);
        run->end += size;
        run->largest = LP_MAX(run->largest, size);
        spool->last_ns = head.at_ns;
    }
    spool->unsorted.size = spool->position_count = 0;
    if (spool->in_memory && run->end > IN_MEMORY_BYTES_MAX)
        return lp_error_invalid(err, "the recording's requests pass an agent's limit, 1GiB");
    return 0;
}

int lp_spool_add(struct lp_spool *spool, const struct lp_spooled *item, struct lp_error *err)
{
    const struct lp_replay_record *record = &item->record;
    const struct lp_slice texts[TEXTS] = {record->method, record->target, record->headers,
                                          record->body};
    struct head head = {record->at_ns, record->line, .label = item->label, record->status};
    for (size_t i = 0; i < TEXTS; i++)
        head.sizes[i] = (uint32_t)texts[i].size;
    *LP_APPEND(spool->positions, spool->position_count) =
        (struct position){record->at_ns, spool->unsorted.size};
    lp_buffer_add(&spool->unsorted, (struct lp_slice){(const char *)&head, sizeof head});
    for (size_t i = 0; i < TEXTS; i++)
        lp_buffer_add(&spool->unsorted, texts[i]);
    return spool->unsorted.size >= spool->run_bytes ? write_run(spool, err) : 0;
}

int lp_spool_finish(struct lp_spool *spool, struct lp_error *err)
{
    int rc = write_run(spool, err);
    free(LP_MOVE(spool->unsorted).data);
    free(LP_TAKE(spool->positions));
    return rc == 0 && fflush(spool->file) != 0 ? write_failed(err) : rc;
}

struct lp_spool_reader *lp_spool_reader_new(const struct lp_spool *spool)
{
    struct lp_spool_reader *reader = lp_alloc(sizeof *reader);
    *reader = (struct lp_spool_reader){
        .fd = fileno(spool->file),
        .cursors = lp_alloc_array(spool->run_count, sizeof *reader->cursors),
        .cursor_count = spool->run_count,
        .heap = lp_alloc_array(spool->run_count, sizeof *reader->heap),
        .refill_to = spool->run_count,
    };
    for (size_t i = 0; i < spool->run_count; i++) {
        const struct run *run = &spool->runs[i];
        size_t capacity = LP_MAX(run->largest, READ_BYTES);
        reader->cursors[i] = (struct cursor){run->start, run->end, lp_resize(NULL, capacity, 1),
                                             .capacity = capacity};
    }
    return reader;
}

void lp_spool_reader_free(struct lp_spool_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->cursor_count; i++)
        free(reader->cursors[i].buffer);
    free(reader->cursors);
    free(reader->heap);
    free(reader);
}

void lp_spool_reader_freep(struct lp_spool_reader **reader)
{
    lp_spool_reader_free(*reader);
}

/* Makes sure that the buffer has `size` bytes from `at` on. */
static int fetch(int fd, struct cursor *cursor, size_t size, struct lp_error *err)
{
    size_t held = cursor->size - cursor->at;
    if (held >= size)
        return 0;
    memmove(cursor->buffer, cursor->buffer + cursor->at, held);
    size_t wanted = LP_MIN(LP_MAX(size, READ_BYTES) - held, cursor->end - cursor->offset);
    ssize_t got = pread(fd, cursor->buffer + held, wanted, (off_t)cursor->offset);
    if (got < 0 || held + (size_t)got < size)
        return lp_error_errno(err, got < 0 ? errno : EIO, "read the recording's requests back");
    cursor->offset += (size_t)got;
    cursor->at = 0;
    cursor->size = held + (size_t)got;
    return 0;
}

/* Puts the cursor's next record, if it has one, in its buffer and in the heap. */
static int refill(struct lp_spool_reader *reader, size_t index, struct lp_error *err)
{
    struct cursor *cursor = &reader->cursors[index];
    if (cursor->at == cursor->size && cursor->offset == cursor->end)
        return 0;
    struct head head;
    int rc = fetch(reader->fd, cursor, sizeof head, err);
    if (rc == 0)
        rc = fetch(reader->fd, cursor, load_head(cursor->buffer + cursor->at, &head), err);
    if (rc == 0)
        positions_push(reader->heap, &reader->heap_count, (struct position){head.at_ns, index});
    return rc;
}

int lp_spool_read(struct lp_spool_reader *reader, struct lp_spooled *out, struct lp_error *err)
{
    while (reader->refill_from < reader->refill_to) {
        int rc = refill(reader, reader->refill_from++, err);
        if (rc < 0)
            return rc;
    }
    if (reader->heap_count == 0)
        return 0;
    reader->refill_from = positions_pop(reader->heap, &reader->heap_count).index;
    reader->refill_to = reader->refill_from + 1;
    struct cursor *cursor = &reader->cursors[reader->refill_from];

    struct head head;
    const char *text = cursor->buffer + cursor->at + sizeof head;
    cursor->at += load_head(cursor->buffer + cursor->at, &head);
    struct lp_replay_record *record = &out->record;
    *out =
        (struct lp_spooled){{head.at_ns, head.line, .status = (uint16_t)head.status}, head.label};
    struct lp_slice *texts[TEXTS] = {&record->method, &record->target, &record->headers,
                                     &record->body};
    for (size_t i = 0; i < TEXTS; text += head.sizes[i++])
        *texts[i] = (struct lp_slice){text, head.sizes[i]};
    return 1;
}
