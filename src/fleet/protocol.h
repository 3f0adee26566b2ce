/* What a coordinator and its agents say to each other, and where; docs/fleet.md has the
 * whole exchange. A message is a JSON object with `protocol` and `type`. Those two, and `agent` in
 * a hello and `run` in a call, mean the same in every version, so that a mismatch can be named. */
#pragma once

#include "providers/redis_acl.h"
#include "text/json/cursor.h"

#define LP_PROTOCOL 1

/* Formats for lp_redis_queue(). The first two take a fleet's name, and the rest a run's id. */
#define LP_KEY_CALL LP_REDIS_DOWN "fleet:%s:call"
#define LP_KEY_BELL LP_REDIS_DOWN "fleet:%s:bell"
#define LP_KEY_LEASE LP_REDIS_DOWN "run:%s:lease"
#define LP_KEY_ORDERS LP_REDIS_DOWN "run:%s:orders"
#define LP_KEY_SEAT LP_REDIS_DOWN "run:%s:seat:%s" /* And an agent's token. */
#define LP_KEY_NEWS LP_REDIS_UP "run:%s:news"

/* How many of its latest laps an agent keeps, to send again. */
#define LP_LAPS_KEPT 256
#define LP_MESSAGE_BYTES_MAX ((size_t)96 << 20)

enum lp_message_type {
    /* From the coordinator. */
    LP_SAY_CALL,
    LP_SAY_PLAN,
    LP_SAY_STEP,
    LP_SAY_GO,
    LP_SAY_HALT,
    LP_SAY_END,
    /* From an agent. */
    LP_SAY_HELLO,
    LP_SAY_BEAT,
    LP_SAY_PREPARED,
    LP_SAY_READY,
    LP_SAY_BEGAN,
    LP_SAY_LAP,
    LP_SAY_REPORT,
    LP_SAY_BYE,
};

/* A message that was received. It must not move, since its cursor points into it. */
struct lp_heard {
    uint64_t protocol;
    enum lp_message_type type;
    struct lp_cursor body; /* Its errors go to `error`. */
    struct lp_json_reading reading;
    struct lp_error error;
};

/* -EINVAL for garbage. -EPROTONOSUPPORT for another version, whose body can still be read. */
int lp_heard_parse(struct lp_heard *heard, const char *data, size_t size);
void lp_heard_done(struct lp_heard *heard);
uint64_t lp_heard_whole(const struct lp_heard *heard, const char *key, uint64_t max);
/* Fails the reading unless the text is fit to be part of a key. */
const char *lp_heard_name(const struct lp_heard *heard, const char *key);

json_t *lp_say(enum lp_message_type type);
void lp_say_whole(json_t *message, const char *key, uint64_t value);
/* Takes the message, and gives a new string. */
char *lp_say_text(json_t *message);
