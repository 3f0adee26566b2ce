/* wrk's Lua API on LuaJIT. A script runs in one environment for setup() and done(), and in one more
 * for each of wrk's threads, which are our shards. A thread belongs to its shard while the step
 * runs; before and after, everything belongs to the step's thread.
 *
 * An error in Lua is -EINVAL, with a message that starts "FILE:LINE". */
#pragma once

#include "base/slice.h"
#include "load/load.h"
#include "net/allow_list.h"
#include "net/url.h"

/* All is borrowed for as long as the script. */
struct lp_script_config {
    const char *name;
    struct lp_slice code;
    const struct lp_url *url;
    const char *method;
    struct lp_slice body; /* Its data is NULL for none. */
    char **headers;       /* "Name: value" */
    size_t header_count;
    char **arguments; /* The first is the URL. */
    size_t argument_count;
    struct lp_address address; /* Where threads connect unless the script says otherwise. */
    uint32_t thread_count;
    /* For one call outside the load: the script's body, setup(), init() or done(). Such a call
     * also ends with an error soon after a signal. */
    uint64_t call_limit_ns;
    /* On an agent, where load may go; the script then has no files, commands or C either. NULL
     * for the user's own plan. */
    const struct lp_ranges *allowed;
};

struct lp_script_thread {
    struct lp_address address; /* thread.addr */
    bool moved;                /* It has been assigned to; the caller may clear this. */
    bool stopped;              /* thread:stop() */
    /* Which of these functions there were after init(). */
    bool has_request, has_response, has_delay;

    /* The rest is private. */
    struct lua_State *lua;
    const struct lp_script_config *config;
    bool is_watched;
};

struct lp_script {
    struct lp_script_thread *threads;
    struct lp_script_thread main;
};

/* Compiles the code, and runs none of it. */
int lp_script_check(const char *name, struct lp_slice code, struct lp_error *err);
/* Loads the script in each environment, and calls setup() and init() for each thread. Call
 * lp_script_close() even after an error. The struct cannot be moved. */
int lp_script_open(struct lp_script *script, const struct lp_script_config *config,
                   struct lp_error *err);
/* Until this, a thread's calls are limited like init(), and are not compiled. */
void lp_script_release_threads(struct lp_script *script);
void lp_script_close(struct lp_script *script);

/* The bytes to send next, valid until the next call for the thread. */
int lp_script_request(struct lp_script_thread *thread, struct lp_slice *out, struct lp_error *err);
/* Puts the place of request() in front of a message about what it gave. */
int lp_script_blame_request(struct lp_script_thread *thread, struct lp_error *err);
int lp_script_delay(struct lp_script_thread *thread, uint64_t *out_ns, struct lp_error *err);
/* `headers` holds a name, a NUL, a value and a NUL for each. */
int lp_script_response(struct lp_script_thread *thread, uint16_t status, struct lp_slice headers,
                       struct lp_slice body, struct lp_error *err);
/* Calls done(). `rates` holds samples of a thread's replies a second. */
int lp_script_report(struct lp_script *script, const struct lp_row *row,
                     const struct lp_histogram *rates, struct lp_error *err);
