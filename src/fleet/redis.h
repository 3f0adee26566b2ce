/* A Redis client for one thread at a time: commands are queued, then sent as one batch. It connects
 * when it needs to, and every batch also reads Redis's clock. hiredis is only the codec. */
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

#include "base/clock_offset.h"
#include "base/slice.h"
#include "fleet/redis_url.h"

struct lp_redis {
    struct lp_redis_url url;
    bool interruptible; /* Waits end with -EINTR once lp_interrupt_signal() is set. */
    struct lp_offset offset;
    uint64_t connections; /* Made so far. When it moves, Redis may have forgotten everything. */
    /* The rest is private. */
    int fd; /* Negative while closed. */
    SSL_CTX *context;
    SSL *ssl;
    redisReader *reader;
    char *queue;
    size_t queue_size, queued;
};

/* One for each command of a batch. */
struct lp_batch {
    redisReply **items;
    size_t count;
};

/* Checks the URL, and makes no connection. The password may come from the environment. */
int lp_redis_new(const char *url, struct lp_redis **out, struct lp_error *err);
void lp_redis_freep(struct lp_redis **redis);

/* The format is hiredis's: each word is an argument, and %b takes a pointer and a size_t. Gives the
 * place of its reply. */
size_t lp_redis_queue(struct lp_redis *redis, const char *format, ...);
/* Empties the queue, and on success gives the replies (unless `out` is NULL). It fails if Redis is
 * silent for `timeout_ns`, or refuses any command; then some may have been carried out. -EACCES
 * (a wrong password, a certificate, no permission) is permanent; any other may be temporary. */
int lp_redis_call(struct lp_redis *redis, uint64_t timeout_ns, struct lp_batch *out,
                  struct lp_error *err);
void lp_batch_done(struct lp_batch *replies);

/* NULL unless the reply is a string. */
const char *lp_redis_text(const redisReply *reply);

struct lp_entry {
    const char *id;
    const char *data; /* The value of its first field. */
    size_t size;
    struct lp_slice packed; /* That of its second; empty if it has none. */
};
/* Of the reply to an XREAD of one stream; false past the last. */
bool lp_redis_entry(const redisReply *reply, size_t index, struct lp_entry *out);
