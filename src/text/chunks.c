#include "text/chunks.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounded_queue.h"
#include "base/helper_thread.h"

/* Enough to parse for as long as the scheduler may keep the thread waiting. */
#define SLOTS 32

/* The thread's alone, once there is one. */
struct maker {
    struct lp_byte_source *source;
    size_t source_offset;
    struct lp_decoder decoder;
    bool begun;
    char *scratch;
    struct lp_slice unfinished; /* In the scratch: a character cut by the end of a chunk. */
};

struct slot {
    struct lp_chunk chunk;
    struct lp_error err;
    char room[LP_CACHE_LINE_BYTES + LP_CHUNK_ROOM_BYTES + 2 * LP_CHUNK_MARGIN_BYTES];
};

struct lp_chunks {
    struct maker maker;
    struct slot *slots; /* NULL without a thread. */
    struct lp_bounded_queue relay;
    pthread_t thread;
    bool lent; /* The caller has a slot. */
};

/* In place. Clean text, the usual case, is only looked at. */
static size_t decode(struct maker *maker, char *text, size_t size, bool final)
{
    if (!maker->begun)
        maker->decoder = lp_decoder_start((struct lp_slice){text, size});
    maker->begun = true;
    size_t clean = lp_decoder_pass(&maker->decoder, (struct lp_slice){text, size});
    memcpy(maker->scratch, text + clean, size - clean);
    maker->unfinished = (struct lp_slice){maker->scratch, size - clean};
    return clean + lp_decoder_convert(&maker->decoder, &maker->unfinished, final, text + clean);
}

static struct lp_chunk make(struct maker *maker, char *text, struct lp_error *err)
{
    size_t kept = maker->unfinished.size, got = 0;
    memcpy(text, maker->unfinished.data, kept);
    int rc = lp_byte_source_read(maker->source, text + kept, LP_CHUNK_BYTES - kept, &got, err);
    maker->source_offset += got;
    bool last = rc < 0 || kept + got < LP_CHUNK_BYTES;
    return (struct lp_chunk){text, decode(maker, text, kept + got, last), last, rc};
}

static size_t alignment_of(const struct maker *maker)
{
    return (maker->source_offset - maker->unfinished.size) % LP_CACHE_LINE_BYTES;
}

static void *make_all(void *argument)
{
    struct lp_chunks *chunks = argument;
    uint32_t number = 0;
    for (bool more = true; more;) {
        struct slot *slot = &chunks->slots[number];
        char *text = slot->room + LP_CHUNK_MARGIN_BYTES;
        text += (alignment_of(&chunks->maker) - (uintptr_t)text) % LP_CACHE_LINE_BYTES;
        slot->chunk = make(&chunks->maker, text, &slot->err);
        more = !slot->chunk.last;
        more &= lp_bounded_queue_push(&chunks->relay, &number);
    }
    lp_bounded_queue_close(&chunks->relay);
    return NULL;
}

struct lp_chunks *lp_chunks_new(struct lp_byte_source *source)
{
    struct lp_chunks *chunks = lp_alloc(sizeof *chunks);
    chunks->maker = (struct maker){
        .source = source,
        .scratch = lp_resize(NULL, LP_CHUNK_BYTES, 1),
        .unfinished = lp_slice_of(""),
    };
    lp_bounded_queue_init(&chunks->relay, SLOTS);
    return chunks;
}

void lp_chunks_free(struct lp_chunks *chunks)
{
    lp_bounded_queue_close(&chunks->relay);
    if (chunks->slots)
        pthread_join(chunks->thread, NULL);
    lp_bounded_queue_done(&chunks->relay);
    lp_byte_source_free(chunks->maker.source);
    free(chunks->maker.scratch);
    free(chunks->slots);
    free(chunks);
}

void lp_chunks_read_ahead(struct lp_chunks *chunks)
{
    if (chunks->slots)
        return;
    chunks->slots = lp_resize(NULL, SLOTS, sizeof *chunks->slots);
    if (lp_helper_thread_start(&chunks->thread, "read-ahead", make_all, chunks) < 0)
        free(LP_TAKE(chunks->slots));
}

size_t lp_chunks_alignment(const struct lp_chunks *chunks)
{
    return chunks->slots ? 0 : alignment_of(&chunks->maker);
}

struct lp_chunk lp_chunks_next(struct lp_chunks *chunks, char *room, struct lp_error *err)
{
    if (!chunks->slots)
        return make(&chunks->maker, room, err);
    if (chunks->lent)
        lp_bounded_queue_release(&chunks->relay);
    uint32_t number;
    chunks->lent = lp_bounded_queue_pop(&chunks->relay, &number);
    assert(chunks->lent);
    const struct slot *slot = &chunks->slots[number];
    if (slot->chunk.rc < 0)
        *err = slot->err;
    return slot->chunk;
}
