#include "workloads/http/script/script.h"

#include <lauxlib.h>
#include <luajit.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "workloads/http/script/api.h"

#define DELAY_MS_MAX 1e9
#define INSTRUCTIONS_A_LOOK 100000
/* After a signal, done() still has time to print. */
#define INTERRUPTED_CALL_NS LP_S

/* Of the call that is being watched. A hook is given no argument of ours. */
static _Thread_local struct {
    uint64_t began_ns, limit_ns;
} watched;

/* What stays at the bottom of each environment's stack. */
enum kept {
    LOCATE = 1,
    REQUEST_KEY,
    RESPONSE_KEY,
    DELAY_KEY,
    PLAIN_REQUEST, /* wrk.format(), as it was after init(). */
    KEPT = PLAIN_REQUEST
};

/* An error's handler. Most messages have their place already, but not that of error("text", 0) or
 * of assert(). */
static int locate(lua_State *lua)
{
    if (!lua_isstring(lua, 1) && !(luaL_callmeta(lua, 1, "__tostring") && lua_isstring(lua, -1)))
        lua_pushfstring(lua, "an error whose value is a %s", luaL_typename(lua, 1));
    const char *message = lua_tostring(lua, -1);
    lua_Debug frame;
    for (int level = 0; lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "Sl", &frame);
        if (frame.currentline <= 0 || frame.source[0] != '@')
            continue;
        if (!strstr(message, frame.short_src))
            lua_pushfstring(lua, "%s:%d: %s", frame.short_src, frame.currentline, message);
        break;
    }
    return 1;
}

static int take_error(lua_State *lua, const char *name, struct lp_error *err)
{
    const char *message = lua_tostring(lua, -1);
    lp_error_write(err, 0, "%s", message ? message : "an error with no message");
    return strstr(err->text, basename(name)) ? -EINVAL : lp_error_wrap(err, -EINVAL, "%s", name);
}

static void check_time(lua_State *lua, lua_Debug *frame)
{
    (void)frame;
    uint64_t spent_ns = lp_now_ns() - watched.began_ns;
    bool is_interrupted = lp_interrupt_signal() && spent_ns > INTERRUPTED_CALL_NS;
    if (!is_interrupted && spent_ns < watched.limit_ns)
        return;
    lua_sethook(lua, check_time, LUA_MASKCOUNT, 1); /* So that no pcall() can carry on. */
    lua_pushfstring(lua, "the script %s after %s",
                    is_interrupted ? "was interrupted" : "had not returned",
                    lp_units_round((double)spent_ns, LP_UNIT_DURATION).text);
    lua_error(lua);
}

/* A compiled loop calls no hook. */
static void set_watched(struct lp_script_thread *thread, bool is_watched)
{
    thread->is_watched = is_watched;
    luaJIT_setmode(thread->lua, 0,
                   LUAJIT_MODE_ENGINE | (is_watched ? LUAJIT_MODE_OFF : LUAJIT_MODE_ON));
    lua_sethook(thread->lua, check_time, is_watched ? LUA_MASKCOUNT : 0, INSTRUCTIONS_A_LOOK);
}

static int call(struct lp_script_thread *thread, int arguments, int results, struct lp_error *err)
{
    if (thread->is_watched) {
        watched.began_ns = lp_now_ns();
        watched.limit_ns = thread->config->call_limit_ns;
    }
    if (lua_pcall(thread->lua, arguments, results, LOCATE) == 0)
        return 0;
    return take_error(thread->lua, thread->config->name, err);
}

/* Runs a function in which any call to Lua may raise an error. It gets `argument` at index 1. */
static int protect(struct lp_script_thread *thread, lua_CFunction function, void *argument,
                   int results, struct lp_error *err)
{
    lua_settop(thread->lua, KEPT);
    lua_pushcfunction(thread->lua, function);
    lua_pushlightuserdata(thread->lua, argument);
    return call(thread, 1, results, err);
}

/* Empties the stack, and pushes the global if it is a function. */
static bool push_hook(lua_State *lua, enum kept key)
{
    lua_settop(lua, KEPT);
    lua_pushvalue(lua, (int)key);
    lua_rawget(lua, LUA_GLOBALSINDEX);
    return lua_isfunction(lua, -1);
}

static bool push_function(lua_State *lua, const char *name)
{
    lua_pushstring(lua, name);
    lua_rawget(lua, LUA_GLOBALSINDEX);
    return lua_isfunction(lua, -1);
}

static lua_State *new_state(void)
{
    lua_State *lua = luaL_newstate();
    if (!lua)
        lp_out_of_memory();
    return lua;
}

/* LuaJIT does not check bytecode, so only text is taken. */
static int compile(lua_State *lua, const char *name, struct lp_slice code)
{
    const char *chunk_name = lua_pushfstring(lua, "@%s", name);
    return luaL_loadbufferx(lua, code.data, code.size, chunk_name, "t");
}

int lp_script_check(const char *name, struct lp_slice code, struct lp_error *err)
{
    if (lp_slice_starts(code, "\xff\xfe") || lp_slice_starts(code, "\xfe\xff"))
        return lp_error_invalid(err, "%s: is UTF-16, which Lua does not read; save it as UTF-8",
                                name);
    lua_State *lua = new_state();
    int rc = compile(lua, name, code) == 0 ? 0 : take_error(lua, name, err);
    lua_close(lua);
    return rc;
}

static int load_script(lua_State *lua)
{
    struct lp_script_thread *thread = lua_touserdata(lua, 1);
    lp_script_api_open(lua, thread->config);
    set_watched(thread, true); /* Opening the libraries turned the compiler on. */
    if (compile(lua, thread->config->name, thread->config->code) != 0)
        return lua_error(lua);
    lua_call(lua, 0, 0);
    return 0;
}

static int open_environment(struct lp_script_thread *thread, const struct lp_script_config *config,
                            struct lp_error *err)
{
    *thread = (struct lp_script_thread){config->address, .lua = new_state(), .config = config,
                                        .is_watched = true};
    lua_pushcfunction(thread->lua, locate);
    lua_pushliteral(thread->lua, "request");
    lua_pushliteral(thread->lua, "response");
    lua_pushliteral(thread->lua, "delay");
    return protect(thread, load_script, thread, 0, err);
}

static int call_setup(lua_State *lua)
{
    if (push_function(lua, "setup")) {
        lp_script_api_push_thread(lua, lua_touserdata(lua, 1));
        lua_call(lua, 1, 0);
    }
    return 0;
}

static int plain_request(lua_State *lua)
{
    lua_pushvalue(lua, lua_upvalueindex(1));
    return 1;
}

/* The Host header is set after the script's body has run, which may have changed wrk.host. */
static void set_host(lua_State *lua, int wrk)
{
    lua_getfield(lua, wrk, "headers");
    int headers = lua_gettop(lua);
    lua_getfield(lua, headers, "Host");
    if (lua_toboolean(lua, -1))
        return;
    lua_getfield(lua, wrk, "host");
    lua_getfield(lua, wrk, "port");
    const char *host = lua_tostring(lua, -2);
    const char *port = lua_tostring(lua, -1);
    if (!host) {
        luaL_error(lua, "wrk.host must be a string");
        return;
    }
    lua_pushfstring(lua, strchr(host, ':') ? "[%s]%s%s" : "%s%s%s", host, port ? ":" : "",
                    port ? port : "");
    lua_setfield(lua, headers, "Host");
}

/* Gives the request that the table `wrk` then describes. */
static int call_init(lua_State *lua)
{
    struct lp_script_thread *thread = lua_touserdata(lua, 1);
    lua_getglobal(lua, "wrk");
    const int wrk = lua_gettop(lua);
    lp_script_api_push_thread(lua, thread);
    lua_setfield(lua, wrk, "thread");
    set_host(lua, wrk);
    if (push_function(lua, "init")) {
        lua_newtable(lua);
        for (size_t i = 0; i < thread->config->argument_count; i++) {
            lua_pushstring(lua, thread->config->arguments[i]);
            lua_rawseti(lua, -2, (int)i);
        }
        lua_call(lua, 1, 0);
    }
    lua_getfield(lua, wrk, "format");
    lua_call(lua, 0, 1);
    lua_pushvalue(lua, -1);
    lua_pushcclosure(lua, plain_request, 1);
    lua_setfield(lua, wrk, "request");
    return 1;
}

static int start_thread(struct lp_script *script, struct lp_script_thread *thread,
                        struct lp_error *err)
{
    int rc = open_environment(thread, script->main.config, err);
    if (rc == 0)
        rc = protect(&script->main, call_setup, thread, 0, err);
    if (rc == 0)
        rc = protect(thread, call_init, thread, 1, err);
    if (rc < 0)
        return rc;
    lua_replace(thread->lua, PLAIN_REQUEST);
    thread->has_request = push_hook(thread->lua, REQUEST_KEY);
    thread->has_response = push_hook(thread->lua, RESPONSE_KEY);
    thread->has_delay = push_hook(thread->lua, DELAY_KEY);
    return 0;
}

int lp_script_open(struct lp_script *script, const struct lp_script_config *config,
                   struct lp_error *err)
{
    script->threads = lp_alloc_array(config->thread_count, sizeof *script->threads);
    int rc = open_environment(&script->main, config, err);
    for (uint32_t i = 0; rc == 0 && i < config->thread_count; i++)
        rc = start_thread(script, &script->threads[i], err);
    return rc;
}

void lp_script_release_threads(struct lp_script *script)
{
    for (uint32_t i = 0; i < script->main.config->thread_count; i++)
        set_watched(&script->threads[i], false);
}

void lp_script_close(struct lp_script *script)
{
    if (!script->threads)
        return;
    lua_close(script->main.lua);
    for (uint32_t i = 0; i < script->main.config->thread_count && script->threads[i].lua; i++)
        lua_close(script->threads[i].lua);
    free(LP_TAKE(script->threads));
    fflush(stdout);
}

static int blame(struct lp_script_thread *thread, enum kept key, struct lp_error *err)
{
    lua_Debug function;
    if (!push_hook(thread->lua, key) || !lua_getinfo(thread->lua, ">S", &function) ||
        function.linedefined <= 0)
        return lp_error_wrap(err, -EINVAL, "%s", thread->config->name);
    return lp_error_wrap(err, -EINVAL, "%s:%d", function.short_src, function.linedefined);
}

int lp_script_blame_request(struct lp_script_thread *thread, struct lp_error *err)
{
    return blame(thread, REQUEST_KEY, err);
}

int lp_script_request(struct lp_script_thread *thread, struct lp_slice *out, struct lp_error *err)
{
    lua_State *lua = thread->lua;
    int index = PLAIN_REQUEST;
    if (thread->has_request && push_hook(lua, REQUEST_KEY)) {
        int rc = call(thread, 0, 1, err);
        if (rc < 0)
            return rc;
        index = -1;
    }
    out->data = lua_tolstring(lua, index, &out->size);
    if (out->data)
        return 0;
    lp_error_write(err, 0, "request() must return a string, such as wrk.format() makes, not %s",
                   luaL_typename(lua, index));
    return blame(thread, REQUEST_KEY, err);
}

int lp_script_delay(struct lp_script_thread *thread, uint64_t *out_ns, struct lp_error *err)
{
    lua_State *lua = thread->lua;
    *out_ns = 0;
    if (!push_hook(lua, DELAY_KEY))
        return 0;
    int rc = call(thread, 0, 1, err);
    if (rc < 0)
        return rc;
    double delay_ms = lua_tonumber(lua, -1);
    if ((!lua_isnumber(lua, -1) && !lua_isnil(lua, -1)) || isnan(delay_ms)) {
        lp_error_write(err, 0, "delay() must return a number of milliseconds");
        return blame(thread, DELAY_KEY, err);
    }
    *out_ns = (uint64_t)(fmin(fmax(delay_ms, 0), DELAY_MS_MAX) * (double)LP_MS);
    return 0;
}

int lp_script_response(struct lp_script_thread *thread, uint16_t status, struct lp_slice headers,
                       struct lp_slice body, struct lp_error *err)
{
    enum {
        USUAL_HEADERS = 8
    };
    lua_State *lua = thread->lua;
    if (!push_hook(lua, RESPONSE_KEY))
        return 0;
    lua_pushinteger(lua, status);
    lua_createtable(lua, 0, USUAL_HEADERS);
    while (headers.size > 0) {
        for (int part = 0; part < 2; part++) {
            size_t size = strlen(headers.data);
            lua_pushlstring(lua, headers.data, size);
            headers = lp_slice_after(headers, size + 1);
        }
        lua_rawset(lua, -3);
    }
    lua_pushlstring(lua, body.data, body.size);
    return call(thread, 3, 0, err);
}

static void set_count(lua_State *lua, const char *key, uint64_t count)
{
    lua_pushnumber(lua, (lua_Number)count);
    lua_setfield(lua, -2, key);
}

static bool is_failure_to_connect(const char *cause)
{
    static const char *const causes[] = {"refused", "unreachable", "out_of_ports",
                                         "out_of_descriptors", "tls"};
    for (size_t i = 0; i < LP_COUNT(causes); i++)
        if (strcmp(cause, causes[i]) == 0)
            return true;
    return false;
}

static void push_summary(lua_State *lua, const struct lp_row *row)
{
    uint64_t statuses = 0;
    uint64_t connects = 0;
    for (const struct lp_cause *cause = row->causes; cause < row->causes + row->cause_count;
         cause++) {
        statuses += lp_slice_starts(lp_slice_of(cause->name), "http_") ? cause->count : 0;
        connects += is_failure_to_connect(cause->name) ? cause->count : 0;
    }
    lua_newtable(lua);
    set_count(lua, "duration", (uint64_t)llround(row->active_s * 1e6));
    set_count(lua, "requests", row->ok + statuses);
    set_count(lua, "bytes", row->bytes);
    lua_newtable(lua);
    set_count(lua, "connect", connects);
    set_count(lua, "read", row->failed - statuses - connects);
    set_count(lua, "write", 0);
    set_count(lua, "status", statuses);
    set_count(lua, "timeout", row->timed_out + row->unsent);
    lua_setfield(lua, -2, "errors");
}

int lp_script_report(struct lp_script *script, const struct lp_row *row,
                     const struct lp_histogram *rates, struct lp_error *err)
{
    lua_State *lua = script->main.lua;
    lua_settop(lua, KEPT);
    if (!push_function(lua, "done"))
        return 0;
    push_summary(lua, row);
    lp_script_api_push_stats(lua, &row->latency, LP_US);
    lp_script_api_push_stats(lua, rates, 1);
    int rc = call(&script->main, 3, 0, err);
    return rc < 0 && lp_script_api_is_clean_exit(lua) ? 0 : rc;
}
