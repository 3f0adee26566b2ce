/* The messages between a coordinator and its agents, and their keys in Redis; fleet/README.md
 * has the full exchange. A message is a JSON object with `protocol` and `type`. Those two, and
 * `agent` in a hello and `run` in an invitation, mean the same in every version, as do the keys
 * that carry them, so that either side can report a mismatch. */
#pragma once

#include "base/slice.h"
#include "providers/redis_acl.h"
#include "text/json/cursor.h"

#define LP_PROTOCOL 5

/* Formats for lp_redis_queue(). The first two take a fleet's name, and the rest a run's id. */
#define LP_KEY_INVITATION LP_REDIS_DOWN "fleet:%s:call"
#define LP_KEY_WAKEUP LP_REDIS_DOWN "fleet:%s:bell"
#define LP_KEY_LEASE LP_REDIS_DOWN "run:%s:lease"
#define LP_KEY_COMMANDS LP_REDIS_DOWN "run:%s:orders"
#define LP_KEY_PLAN LP_REDIS_DOWN "run:%s:plan"
#define LP_KEY_AGENT_INDEX LP_REDIS_DOWN "run:%s:seat:%s" /* And an agent's token. */

/* How the error begins of an agent that was told to stop by someone else. */
#define LP_STOPPED_BY_SIGNAL "stopped by signal"

/* How many of its latest intervals an agent keeps, to send again. */
#define LP_INTERVALS_KEPT 256
#define LP_MESSAGE_BYTES_MAX ((size_t)256 << 20)

enum lp_message_type {
    /* Commands, from the coordinator. */
    LP_MESSAGE_INVITATION,
    LP_MESSAGE_PLAN,
    LP_MESSAGE_STEP,
    LP_MESSAGE_GO,
    LP_MESSAGE_HALT,
    LP_MESSAGE_END,
    /* Events, from an agent. */
    LP_MESSAGE_HELLO,
    LP_MESSAGE_HEARTBEAT,
    LP_MESSAGE_PREPARED,
    LP_MESSAGE_READY,
    LP_MESSAGE_BEGAN,
    LP_MESSAGE_INTERVAL,
    LP_MESSAGE_REPORT,
    LP_MESSAGE_BYE,
};

/* A message that was received. It must not move, since its cursor points into it. */
struct lp_message {
    uint64_t protocol;
    enum lp_message_type type;
    struct lp_cursor body;  /* Its errors go to `error`. */
    struct lp_slice packed; /* The binary part that came with it, if any; see packing.h. */
    struct lp_json_reading reading;
    struct lp_error error;
};

/* -EINVAL if it is invalid. -EPROTONOSUPPORT for another version, whose body can still be read. */
int lp_message_parse(struct lp_message *message, const char *data, size_t size);
void lp_message_done(struct lp_message *message);
uint64_t lp_message_integer(const struct lp_message *message, const char *key, uint64_t max);
/* Fails the reading unless the text is fit to be part of a key. */
const char *lp_message_name(const struct lp_message *message, const char *key);

json_t *lp_message_new(enum lp_message_type type);
void lp_message_put_integer(json_t *message, const char *key, uint64_t value);
/* Takes the message, and gives a new string. */
char *lp_message_text(json_t *message);
