#include "fleet/redis.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "providers/redis_acl.h"

/* Lone round trips, which are shorter than a batch's, for the offset of the clock. */
#define CLOCK_READINGS 3

static const char ask_time[] = "*1\r\n$4\r\nTIME\r\n";

int lp_redis_new(const char *url, struct lp_redis **out, struct lp_error *err)
{
    LP_AUTO(lp_redis_freep) struct lp_redis *redis = lp_alloc(sizeof *redis);
    redis->wire.fd = -1;
    int rc = lp_redis_url_parse(url, getenv(LP_REDIS_PASSWORD_VARIABLE), &redis->url, err);
    if (rc == 0)
        rc = lp_redis_connection_init(&redis->wire, &redis->url, err);
    if (rc == 0)
        *out = LP_TAKE(redis);
    return rc;
}

static void disconnect(struct lp_redis *redis)
{
    lp_redis_connection_close(&redis->wire);
    if (redis->reader)
        redisReaderFree(LP_TAKE(redis->reader));
}

void lp_redis_freep(struct lp_redis **redis)
{
    if (!*redis)
        return;
    disconnect(*redis);
    lp_redis_connection_done(&(*redis)->wire);
    lp_redis_url_done(&(*redis)->url);
    free((*redis)->queue);
    free(LP_TAKE(*redis));
}

void lp_batch_done(struct lp_batch *replies)
{
    for (size_t i = 0; i < replies->count; i++)
        freeReplyObject(replies->items[i]);
    free(replies->items);
    *replies = (struct lp_batch){0};
}

static void append(struct lp_redis *redis, const char *bytes, size_t size)
{
    redis->queue = lp_resize(redis->queue, redis->queue_size + size, 1);
    memcpy(redis->queue + redis->queue_size, bytes, size);
    redis->queue_size += size;
}

size_t lp_redis_queue(struct lp_redis *redis, const char *format, ...)
{
    if (redis->queued == 0)
        append(redis, ask_time, strlen(ask_time));
    va_list arguments;
    va_start(arguments, format);
    char *command = NULL;
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort(); /* Out of memory. */
    append(redis, command, (size_t)size);
    redisFreeCommand(command);
    return redis->queued++;
}

static int send_all(struct lp_redis *redis, const char *data, size_t size, uint64_t patience_ns,
                    struct lp_error *err)
{
    while (size > 0) {
        ssize_t sent =
            lp_redis_connection_send(&redis->wire, data, size, lp_now_ns() + patience_ns, err);
        if (sent < 0)
            return (int)sent;
        data += sent;
        size -= (size_t)sent;
    }
    return 0;
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* An error about AUTH may quote its arguments, so none of those is repeated. */
static int refusal(const char *text, struct lp_error *err)
{
    if (begins(text, "NOAUTH"))
        return lp_error_set(err, -EACCES, "it wants a password: put it in the URL or in %s",
                            LP_REDIS_PASSWORD_VARIABLE);
    if (begins(text, "WRONGPASS") || strstr(text, "AUTH") || strstr(text, "invalid password"))
        return lp_error_set(err, -EACCES, "it refused the user name and password");
    if (begins(text, "ERR syntax error"))
        return lp_error_set(err, -EACCES, "it is too old: longpole needs Redis 6.2 or later");
    bool is_final = begins(text, "NOPERM") || begins(text, "DENIED") || strstr(text, "DB index");
    return lp_error_set(err, is_final ? -EACCES : -EPROTO, "it answered: %.200s", text);
}

static int receive(struct lp_redis *redis, uint64_t patience_ns, struct lp_batch *replies,
                   struct lp_error *err)
{
    void *reply = NULL;
    while (redisReaderGetReply(redis->reader, &reply) == REDIS_OK && !reply) {
        char buffer[16384];
        ssize_t got = lp_redis_connection_receive(&redis->wire, buffer, sizeof buffer,
                                                  lp_now_ns() + patience_ns, err);
        if (got < 0)
            return (int)got;
        redisReaderFeed(redis->reader, buffer, (size_t)got);
    }
    if (!reply)
        return lp_error_set(err, -EPROTO, "what answered is not Redis");
    const redisReply *last = *LP_APPEND(replies->items, replies->count) = reply;
    return last->type == REDIS_REPLY_ERROR ? refusal(last->str, err) : 0;
}

/* Sends commands of which the first is TIME, and reads that one's reply. */
static int send_timed(struct lp_redis *redis, const char *data, size_t size, uint64_t patience_ns,
                      struct lp_error *err)
{
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    uint64_t sent_ns = lp_now_ns();
    int rc = send_all(redis, data, size, patience_ns, err);
    if (rc == 0)
        rc = receive(redis, patience_ns, &replies, err);
    if (rc < 0)
        return rc;
    const redisReply *time = replies.count ? replies.items[0] : NULL;
    if (!time || time->type != REDIS_REPLY_ARRAY || time->elements != 2 ||
        !lp_redis_text(time->element[0]) || !lp_redis_text(time->element[1]))
        return lp_error_set(err, -EPROTO, "what answered is not Redis");
    uint64_t redis_ns = strtoull(time->element[0]->str, NULL, 10) * LP_S +
                        strtoull(time->element[1]->str, NULL, 10) * LP_US;
    lp_offset_learn(&redis->offset, sent_ns, redis_ns, lp_now_ns());
    return 0;
}

static int say(struct lp_redis *redis, const char **words, int count, uint64_t patience_ns,
               struct lp_error *err)
{
    char *command = NULL;
    int size = (int)redisFormatCommandArgv(&command, count, words, NULL);
    if (size < 0)
        abort();
    int rc = send_all(redis, command, (size_t)size, patience_ns, err);
    redisFreeCommand(command);
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    return rc < 0 ? rc : receive(redis, patience_ns, &replies, err);
}

static int connect_anew(struct lp_redis *redis, uint64_t patience_ns, struct lp_error *err)
{
    const struct lp_redis_url *url = &redis->url;
    redis->reader = redisReaderCreate();
    int rc = lp_redis_connection_open(&redis->wire, lp_now_ns() + patience_ns, err);
    if (rc == 0 && url->password && url->user)
        rc = say(redis, (const char *[]){"AUTH", url->user, url->password}, 3, patience_ns, err);
    else if (rc == 0 && url->password)
        rc = say(redis, (const char *[]){"AUTH", url->password}, 2, patience_ns, err);
    LP_AUTO(lp_freep) char *database = lp_format("%u", url->database);
    if (rc == 0 && url->database)
        rc = say(redis, (const char *[]){"SELECT", database}, 2, patience_ns, err);
    for (int i = 0; rc == 0 && i < CLOCK_READINGS; i++)
        rc = send_timed(redis, ask_time, strlen(ask_time), patience_ns, err);
    redis->connections += rc == 0;
    return rc;
}

int lp_redis_call(struct lp_redis *redis, uint64_t patience_ns, struct lp_batch *out,
                  struct lp_error *err)
{
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    int rc = redis->reader ? 0 : connect_anew(redis, patience_ns, err);
    if (rc == 0 && redis->queued > 0)
        rc = send_timed(redis, redis->queue, redis->queue_size, patience_ns, err);
    while (rc == 0 && replies.count < redis->queued)
        rc = receive(redis, patience_ns, &replies, err);
    free(LP_TAKE(redis->queue));
    redis->queue_size = redis->queued = 0;
    if (rc < 0) {
        disconnect(redis);
        return lp_error_wrap(err, rc, "Redis at %s", redis->url.authority);
    }
    if (out)
        *out = LP_MOVE(replies);
    return 0;
}

const char *lp_redis_text(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_STRING ? reply->str : NULL;
}

static const redisReply *element(const redisReply *reply, size_t index)
{
    bool has = reply && reply->type == REDIS_REPLY_ARRAY && index < reply->elements;
    return has ? reply->element[index] : NULL;
}

bool lp_redis_entry(const redisReply *reply, size_t index, struct lp_entry *out)
{
    const redisReply *entry = element(element(element(reply, 0), 1), index);
    const redisReply *value = element(element(entry, 1), 1);
    const char *data = lp_redis_text(value);
    *out = (struct lp_entry){lp_redis_text(element(entry, 0)), data ? data : "",
                             data ? (size_t)value->len : 0};
    return out->id != NULL;
}
